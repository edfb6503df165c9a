"""The one model behind the penalties, the ties, the figures and `Analysis.predict`."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from doe_ml.analysis.checks.zones import find_zones
from doe_ml.analysis.gaps import Gaps, Span, within
from doe_ml.analysis.observations import observations
from doe_ml.analysis.winner.winner import Arm
from doe_ml.designs.quality.allowances import OVERLAP_ALLOWANCE
from doe_ml.designs.region import Region
from doe_ml.linear.cells import collapse
from doe_ml.linear.distributions import t_critical
from doe_ml.results.candidates import Candidates, tabulate
from doe_ml.results.divergence import without_diverged
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.space import distinct_rows
from doe_ml.surrogate.feasibility import Feasibility
from doe_ml.surrogate.gp import Surrogate, fit_surrogate

MOST_CANDIDATES = 300  # of an arm: those in line with its best, and a random sample of the others
MOST_FITTED_CONTEXTS = 12  # each takes a fit of its own
DRAWS = 1000
FIT_STEPS = 60  # of the optimiser
# The surrogate takes its parameters for known, so its errors are Student's on so many df. Another
# tuner's trials say less of the settings near the best, as no factor is ever moved alone.
DF, OBSERVATIONAL_DF = 4, 2


@dataclass(frozen=True)
class Predictor:
    """The expected score, averaged over the contexts of `results`. It is fitted when first asked.

    Unlike the search's surrogate, it rests on the trials that succeeded, probes included.
    """

    results: Results
    _parts: dict[bytes, "Predictor"] = field(default_factory=dict, repr=False, compare=False)

    def predict(self, coded: Floats) -> Floats:
        """The mean and the ends of its 95% interval, in the metric's units. Shape (3, points).

        `coded` is in the space of choices. A figure that the trials cannot give is NaN.
        """
        found = np.full((3, len(coded)), np.nan)
        for arm, gaps in zip(self.arms, self.gaps, strict=True):
            rows = np.flatnonzero(arm.region.includes(coded))
            if len(rows) and arm.surrogate and gaps:
                found[:, rows] = self._interval(arm.surrogate, gaps, coded[rows])
            elif len(arm.tried.score) and arm.region.free:  # the score never varied
                found[0, rows] = arm.tried.score[0]
        found[:, self.unknown(coded)] = np.nan
        found = np.asarray(np.clip(found, *self.bounds))
        return found if self.results.maximize else -found[[0, 2, 1]]

    def _interval(self, surrogate: Surrogate, gaps: Gaps, coded: Floats) -> Floats:
        def limits(points: Floats) -> Floats:
            mean, error = surrogate.posterior(points)
            return np.asarray(mean + t_critical(self.df) * error * [[0], [-1], [1]])

        middle, low, high = surrogate.scores(gaps.widened(limits, coded))
        down, up = np.hypot([low - middle, high - middle], self.seeds_half_width)
        return np.array([middle, middle - down, middle + up])

    def draws(self, surrogate: Surrogate, coded: Floats) -> Floats:
        """A row of the expected scores at some points, then a row for each joint draw."""
        mean, covariance = surrogate.joint(coded)
        sizes, axes = np.linalg.eigh(covariance)
        draws = mean + student_draws(len(mean), self.df) * np.sqrt(np.maximum(sizes, 0)) @ axes.T
        return np.clip(surrogate.scores(np.vstack([mean, draws])), *self.bounds)

    def unknown(self, coded: Floats) -> Mask:
        """The points that have a level with no result, or lie where trials fail."""
        space, tried = self.results.space.choices, self.tried
        unknown = within(coded, self.failing_spans)
        for column, factor in enumerate(space.factors):
            if not factor.numeric:
                known = np.isin(coded[:, column], tried.coded[tried.worked, column])
                unknown |= ~known & ~np.isnan(coded[:, column])
        if not (rest := self.beyond_spans).worked.all():
            unknown |= ~rest.worked[Region(space).distances(coded, rest.coded).argmin(axis=1)]
        return unknown

    @cached_property
    def failing_spans(self) -> list[Span]:
        """The ends of numeric factors at which every trial failed."""
        zones = find_zones(self.tried.coded, ~self.tried.worked, self.results.space.choices)
        return [(zone.column, *zone.span) for zone in zones if zone.factor.numeric]

    @cached_property
    def beyond_spans(self) -> Candidates:
        """The other candidates. A failure among them has no known cause, so it marks its ground."""
        return self.tried.take(~within(self.tried.coded, self.failing_spans))

    @property
    def df(self) -> int:
        return OBSERVATIONAL_DF if self.results.observational else DF

    def within(self, rows: Mask) -> "Predictor":
        """The same for some of the trials, such as those of one context. Each is fitted once."""
        if (key := rows.tobytes()) not in self._parts:
            self._parts[key] = Predictor(self.results.take(rows))
        return self._parts[key]

    def arm_of(self, coded: Floats) -> Arm:
        """The arm that a candidate, given as one coded row, belongs to."""
        return next(arm for arm in self.arms if arm.region.includes(coded)[0])

    @cached_property
    def arms(self) -> list[Arm]:
        """One for each compared level that was tuned by itself; otherwise one for all."""
        results, space = self._results, self.results.space.choices
        done = results.take(results.succeeded)
        tables = [tabulate(done.take(rows)) for rows in _by_seeds(done)]
        arms = []
        for level in space.compared if results.searched else ({},):
            region = Region.at(space, level)
            own = [table.take(region.includes(table.coded)) for table in tables]
            own[0] = _sample(own[0])
            arms.append(Arm(level, region, own[0], self._fit(region, own)))
        return arms

    @cached_property
    def gaps(self) -> list[Gaps | None]:
        """For each arm."""
        return [Gaps.of(arm.surrogate) if arm.surrogate else None for arm in self.arms]

    @cached_property
    def tried(self) -> Candidates:
        """The candidates of the search and the probes, those that failed too."""
        return _sample(tabulate(self._results), 10 * MOST_CANDIDATES)

    @cached_property
    def feasibility(self) -> Feasibility:
        return Feasibility.fitted(Region(self.results.space.choices), _sample(self.tried))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The limits of the score: a rate stays within 0 to 1, and a loss above 0."""
        results = self.results
        values = results.response[results.succeeded]
        name, least, most = results.metric.lower(), values.min(initial=0), values.max(initial=0)
        rate = least >= 0 and (results.maximize or "err" in name)
        low, high = -np.inf, np.inf
        if rate and most <= (100 if "acc" in name else 1):
            low, high = 0, 1 if most <= 1 else 100
        elif least >= 0 and not results.maximize:
            low = 0
        elif most <= 0 and "neg" in name:
            high = 0
        return (low, high) if results.maximize else (-high, -low)

    @property
    def metric_bounds(self) -> tuple[float, float]:
        """The same in the metric's own direction."""
        low, high = self.bounds
        return (low, high) if self.results.maximize else (-high, -low)

    @cached_property
    def seeds_half_width(self) -> float:
        """What other seeds than the search's would add to any interval."""
        results = self._results
        seeded = results.overlap or "seed" in results.blocks
        if not seeded and (results.blocks or not results.observational):
            return 0.0
        # One setting's spread over seeds bounds that of their shifts, and is largest near the best.
        sd, df = _spread_over_seeds(results.take(results.succeeded)) if seeded else (0.0, 0)
        # Few seeds or none show it badly, so they are taken to shift scores as much as the noise.
        noise = max((arm.surrogate.most_noise for arm in self.arms if arm.surrogate), default=0)
        if not df:
            return noise * t_critical(DF)
        seeds = len(np.unique(results.replicate[results.succeeded & results.in_search]))
        error = sd * np.sqrt(1 / seeds + (results.overlap or 0))
        return float(max(error, np.sqrt(2) * noise * (df < DF)) * t_critical(max(df, DF)))

    @cached_property
    def sample_error(self) -> float:
        """The standard error that re-splits of one data set add to any effect."""
        overlap = OVERLAP_ALLOWANCE * (self.results.overlap or 0)
        return (
            float(self.pure_error[0] * np.sqrt(2 * overlap * self.results.seeds))
            if overlap
            else 0.0
        )

    @cached_property
    def seed_spread(self) -> tuple[float, int]:
        """The standard deviation of a searched candidate's score over sets of seeds, and its df."""
        results = self._results
        if results.overlap or not results.searched:
            return 0.0, 0
        if results.seeds > 1:
            return self.pure_error
        return _spread_over_seeds(results.take(results.succeeded))

    @cached_property
    def pure_error(self) -> tuple[float, int]:
        """The standard deviation of a good candidate's score by its replicates, and their df."""
        results = self._results
        done = results.take(results.succeeded & results.in_search)
        first, point = done.points
        if len(first) == len(point):
            return 0.0, 0
        means = np.bincount(point, done.score) / np.bincount(point)
        middles = [
            np.median(means[done.context[first] == c]) for c in range(done.context.max() + 1)
        ]
        good = (means >= np.array(middles)[done.context[first]])[point]
        pure = collapse(done.take(good) if good.sum() > 20 else done).pure_error
        trials = len(point) / len(first) * len(middles)
        return (float(np.sqrt(pure.ss / pure.df / trials)) if pure.df else 0.0), pure.df

    @cached_property
    def _results(self) -> Results:
        results = without_diverged(self.results)
        return results if results.aggregate == "mean" else replace(results, aggregate="mean")

    def _fit(self, region: Region, tables: list[Candidates]) -> Surrogate | None:
        """`tables` hold the search's candidates, then the probes' on each set of seeds."""
        if not region.free or (seen := observations(tables)) is None:
            return None
        sd, df = self.pure_error
        if sd and df >= len(tables[0].score) / 4 and df > 2:  # equal repeats leave it unknown
            seen = replace(seen, noise=(sd, min(df, 50)))
        else:
            results = self._results
            sd, df = _spread_over_seeds(
                results.take(results.succeeded & (results.stage == "confirm"))
            )
            seen = replace(seen, noise=(sd, df) if sd else None, shifted=True)
        return fit_surrogate(region, seen, steps=FIT_STEPS)


@lru_cache(maxsize=64)
def student_draws(size: int, df: int) -> Floats:
    """Fixed draws of a multivariate t, so that the same results give the same figures."""
    rng, count = np.random.default_rng(0), DRAWS // 2
    half = rng.normal(size=(count, size)) / np.sqrt(rng.chisquare(df, (count, 1)) / df)
    return np.vstack([half, -half])


def _by_seeds(results: Results) -> list[Mask]:
    """The search's trials, then the probes on each set of seeds."""
    probing = results.stage == "probe"
    groups = [~probing & (results.stage != "confirm")]
    if probing.any():
        # A set of seeds is known by the points that were run on it.
        seeds, seed = np.unique(results.replicate[probing], return_inverse=True)
        ran = np.zeros((len(seeds), len(results.points[0])))
        ran[seed, results.points[1][probing]] = 1
        sets = np.full(len(probing), -1)
        sets[probing] = distinct_rows(ran)[1][seed]
        groups += [sets == one for one in range(sets.max() + 1)]
    return groups


def _spread_over_seeds(results: Results) -> tuple[float, int]:
    """The standard deviation of the most repeated good candidate's score, and its df."""
    if not len(results.response):
        return 0.0, 0
    candidate = distinct_rows(results.coded[:, ~results.space.is_context])[1]
    first, cell = distinct_rows(np.column_stack([candidate, results.replicate]))
    counts = np.bincount(cell)
    scores, candidate = np.bincount(cell, results.score) / counts, candidate[first]
    whole = counts == counts.max() if results.space.is_context.any() else counts > 0
    scores, candidate = scores[whole], candidate[whole]
    seeds = np.bincount(candidate)
    most: Ints = np.lexsort((np.bincount(candidate, scores) / np.maximum(seeds, 1), seeds))[-1]
    own = scores[candidate == most]
    return (float(own.std(ddof=1)), len(own) - 1) if len(own) > 1 else (0.0, 0)


def _sample(tried: Candidates, most: int = MOST_CANDIDATES) -> Candidates:
    """Those that differ from the best in one factor, then others regardless of their scores."""
    if len(tried.score) <= most:
        return tried
    best = tried.coded[np.argmax(tried.score)]
    changes = np.count_nonzero(np.abs(tried.coded - best) > 0, axis=1)
    order = np.random.default_rng(0).random(len(changes)) + np.minimum(changes, 2)
    return tried.take(np.sort(np.argpartition(order, most)[:most]))
