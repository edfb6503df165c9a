"""A verdict for each factor from all the trials, by the surrogate, and its penalty at the winner.

A factor is active if the surrogate explains the scores far better with it than without. It is
negligible if the surrogate bounds its change below the margin, and trials back that up.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from doe_ml.analysis.checks.failures import failure_causes
from doe_ml.analysis.effects.effects import Interval
from doe_ml.analysis.effects.penalties import Trace, trace
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.verdicts.margin import default_margin
from doe_ml.analysis.verdicts.verdicts import Screening, Verdict, screen
from doe_ml.linear.cells import collapse
from doe_ml.linear.distributions import ALPHA, f_tail
from doe_ml.linear.model import is_crossed
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.space import distinct_rows

END = 0.2  # in coded units: a trial this near an end of a range stands for that end


@dataclass(frozen=True)
class NearBest:
    """`screening` is the ANOVA of the design, where it has one; the trials since add to it."""

    predictor: Predictor
    winner: Floats  # one coded row in the space of choices
    screening: Screening | None = None
    _evidence: dict[str, float] = field(default_factory=dict, repr=False)

    @cached_property
    def margin(self) -> float:
        results, arm = self.predictor.results, self.predictor.arm_of(self.winner)
        if results.margin or (self.screening and not results.searched):
            return results.margin or (self.screening.margin if self.screening else 0.0)
        noise = arm.surrogate.noise_near_top if arm.surrogate else 0.0
        return default_margin(arm.tried.score, noise) if len(arm.tried.score) else 0.0

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """For each factor that the winner has, and that can be moved."""
        columns = range(self.winner.shape[1])
        found = (trace(self.predictor, self.winner, column) for column in columns)
        return {one.factor.name: one for one in found if one}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        names = self.predictor.results.space.names
        return {name: self._with_penalty(self._judged(name)) for name in names}

    def evidence(self, name: str) -> float:
        """The log likelihood ratio for a factor, less what it takes to call it active.

        That threshold is the log of the number of tests over their joint error rate.
        """
        if name not in self._evidence:
            space, ratios = self.predictor.results.space.choices, []
            for arm in self.predictor.arms:
                columns = [column for column in space.columns(name) if column in arm.region.free]
                if columns and arm.surrogate:
                    ratios.append(arm.surrogate.evidence_for(columns))
            tests = len(space.names) * max(len(ratios), 1)
            self._evidence[name] = max(ratios, default=-np.inf) - math.log(tests / ALPHA)
        return self._evidence[name]

    def untested(self, one: Trace) -> Ints:
        """The ends of a trace, or its categories, at which no trial shows what the factor does.

        A trial shows it if another on the same seeds differs from it in this factor alone, or if
        it scored about as well as the winner.
        """
        surrogate = self.predictor.arm_of(self.winner).surrogate
        assert surrogate, "a trace comes from one"
        seen, column = surrogate.seen, one.column
        others = np.delete(seen.coded, [column, *one.nested], axis=1)
        line = distinct_rows(np.column_stack([others.round(9), seen.block]))[1]
        best = surrogate.scores(surrogate.posterior(self.winner)[0])[0]
        good = seen.top - seen.unit * seen.gaps >= best - self.margin
        near = np.isin(line, line[good | (seen.block > 0)]) & (np.bincount(line)[line] > 1)
        shown = np.append(seen.coded[near | good, column], self.winner[0, column])
        ends = np.array([0, len(one.levels) - 1] if one.factor.numeric else range(len(one.levels)))
        return np.compress(~(np.abs(one.levels[ends, None] - shown) <= END).any(axis=1), ends)

    def _judged(self, name: str) -> Verdict:
        results, one = self.predictor.results, self.traces.get(name)
        found = Verdict(name, "undecided")
        if self.screening:
            found = next(verdict for verdict in self.screening.verdicts if verdict.name == name)
            if not results.searched:
                return found
        elif results.observational:
            found = replace(found, guarantee="observational")
        if name not in results.space.choices.names:
            return found if self.screening else self._context(found)

        designed = found.verdict
        if not self.screening and one:
            found = replace(
                found, change=float(np.abs(one.loss).max()), change_bound=one.change_bound
            )
        if name in self._failure_causes:
            return _decided(found, "active", "trials fail at some of its levels")
        if one and self._is_small(one) and not (designed == "active" and self._large(found)):
            if designed == "negligible":
                return found
            found = replace(
                found, change=float(np.abs(one.loss).max()), change_bound=one.change_bound
            )
            return _decided(found, "negligible", "near the best settings")
        # The design's levels may have missed where it acts.
        overturned = one is not None and one.limits(one.worst)[0] > self.margin
        if designed == "active" or (designed == "negligible" and not overturned):
            return found
        if self.evidence(name) > 0 and not self._peculiar(one):
            return _decided(found, "active", None)
        return replace(
            found, verdict="undecided", trials_to_settle=None, reason=self._why_open(name)
        )

    def _large(self, found: Verdict) -> bool:
        return (found.change_bound or np.inf) >= self.margin

    def _is_small(self, one: Trace) -> bool:
        if one.nested or one.change_bound >= self.margin or len(self.untested(one)):
            return False
        whole = one.factor.numeric or len(one.levels) == len(one.factor.domain.grid())
        return (
            whole and not self.predictor.unknown(one.points).any() and not self._acts_elsewhere(one)
        )

    def _acts_elsewhere(self, one: Trace) -> bool:
        """Whether it is shown to act, and by more than the margin at some other tried setting."""
        arm = self.predictor.arm_of(self.winner)
        assert arm.surrogate, "a trace comes from one"
        points = np.repeat(arm.tried.coded[~np.isnan(arm.tried.coded[:, one.column])], 2, axis=0)
        ends = one.levels[[0, -1]] if one.factor.numeric else one.levels[[one.centre, one.worst]]
        points[:, one.column] = np.resize(ends, len(points))
        scores = arm.surrogate.scores(arm.surrogate.posterior(points)[0]).reshape(-1, 2)
        return (
            bool(np.ptp(scores, axis=1).max() > self.margin) and self.evidence(one.factor.name) > 0
        )

    def _peculiar(self, one: Trace | None) -> bool:
        """Whether an effect may belong to these splits of the data alone."""
        if not (one and self.predictor.results.overlap and self.predictor.pure_error[1]):
            return False
        place = int(np.abs(one.loss).argmax())
        low, high = one.limits(place)
        return low <= 0 <= high

    def _why_open(self, name: str) -> str:
        results = self.predictor.results
        if results.observational:
            return "a designed study would settle it"
        if np.isnan(self.winner[0, results.space.choices.columns(name)]).all():
            return "it is not among the best settings, so it was not probed"
        if name not in self.traces:
            return "it has results at only one level, or the response never varied"
        if not (results.stage == "probe").any():
            return "probes would settle it, which take `probe: true` and some budget"
        return "a larger `budget` would give it more probes, and a larger `margin` would need fewer"

    def _context(self, found: Verdict) -> Verdict:
        """Every candidate runs in every context, so the candidates are blocks of an F test."""
        results = self.predictor.results
        done, columns = results.take(results.succeeded), results.space.columns(found.name)
        others = np.column_stack([np.delete(done.coded, columns, axis=1), done.replicate])
        block, level = distinct_rows(others)[1], distinct_rows(done.coded[:, columns])[1]
        table = np.full((block.max() + 1, level.max() + 1), np.nan)
        table[block, level] = done.response
        table = table[~np.isnan(table).any(axis=1)]
        (blocks, levels), why = (
            table.shape,
            "the trials show no clear difference between its levels",
        )
        if blocks > 1 and levels > 1:
            table = table - table.mean(axis=1, keepdims=True)
            between, within = blocks * table.mean(axis=0).var(), table.var(axis=0, ddof=1).mean()
            p = f_tail(between / max(within, 1e-300), levels - 1, (levels - 1) * (blocks - 1))
            if p * len(results.space.names) < ALPHA:
                return replace(found, verdict="active")
        return replace(found, reason=why)

    def _with_penalty(self, found: Verdict) -> Verdict:
        if (one := self.traces.get(found.name)) is None:
            return found
        predictor, penalty = self.predictor, one.penalty()
        failing = predictor.unknown(one.points)
        failing[one.centre] = False
        safe = one.safe(self.margin, failing)
        if found.verdict != "active":
            penalty = replace(penalty, low=0.0)
        if found.verdict == "negligible":
            bound, safe = found.change_bound or 0.0, one.safe(np.inf, failing)
            penalty = replace(
                penalty, estimate=min(penalty.estimate, bound), high=min(penalty.high or 0, bound)
            )
        elif failing.any() and found.name in self._failure_causes:
            tried = predictor.arm_of(self.winner).tried  # a failure counts as the worst score
            nearest = np.abs(
                np.where(failing, one.levels, np.inf) - one.levels[one.centre]
            ).argmin()
            worst = max(float(np.ptp(tried.score)), penalty.estimate)
            penalty = replace(penalty, estimate=worst, high=None, level=one.level(int(nearest)))
        return replace(found, penalty=penalty, safe=safe, gain=self._gain(one))

    def _gain(self, one: Trace) -> Interval | None:
        """What the score loses if this factor alone goes back to the baseline's value."""
        results = self.predictor.results
        places = np.flatnonzero(np.abs(one.levels - one.baseline(results)) < 1e-9)
        if not len(places) or places[0] == one.centre:
            return None
        return Interval(float(one.loss[places[0]]), *one.limits(places[0]))

    @cached_property
    def _failure_causes(self) -> set[str]:
        return failure_causes(self.predictor.tried, self.predictor.results.space.choices)


def near_best(results: Results, winner: Floats) -> NearBest:
    """Judge the factors at a coded winner, starting from the design's ANOVA if there is one."""
    return NearBest(Predictor(results), winner, screen(results) if has_anova(results) else None)


def has_anova(results: Results) -> bool:
    """Whether some trials were planned to test the factors, and not just to find the best."""
    if results.observational and results.succeeded.any():
        return is_crossed(collapse(results))
    return not results.opening


def _decided(found: Verdict, verdict: str, reason: str | None) -> Verdict:
    """The design's test, if there was one, is not what decided."""
    if found.verdict == verdict:
        return found
    guarantee = "observational" if found.guarantee == "observational" else "approximate"
    changes = {"verdict": verdict, "guarantee": guarantee, "reason": reason}
    return replace(found, p=None, trials_to_settle=None, **changes)  # type: ignore[arg-type]
