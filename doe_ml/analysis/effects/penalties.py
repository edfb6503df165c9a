"""What the score loses when one factor leaves its best value, and all the others stay."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from doe_ml.analysis.predictor import DF, Predictor
from doe_ml.analysis.verdicts.largest_change import descendants
from doe_ml.analysis.winner.winner import Arm
from doe_ml.designs.quality.allowances import OVERLAP_ALLOWANCE
from doe_ml.designs.region import DIGITS
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask, Range
from doe_ml.study.levels import Level
from doe_ml.study.space import Factor
from doe_ml.surrogate.gp import Surrogate

STOPS = 21  # along a range
DRAWS = 1000
TAIL = 0.025
SAFE = 0.9  # the chance with which a safe level's loss is within the margin


@dataclass(frozen=True)
class Penalty:
    """The most that the score worsens along a factor, with its 95% interval, and at which level."""

    estimate: float
    low: float
    high: float | None  # None where trials fail at some of its levels
    level: Level


@dataclass(frozen=True)
class Trace:
    """The surrogate along one factor through a centre, at the levels that are legal there."""

    factor: Factor
    column: int
    nested: list[int]  # the columns that exist in only some of its branches
    levels: Floats  # coded, rising
    points: Floats  # (levels, factors)
    centre: int  # its place among them
    loss: Floats  # at each level, against the centre
    draws: Floats  # of the loss from the posterior; (draws, levels)

    @cached_property
    def worst(self) -> int:
        """The place of the level, other than the centre's, that loses most."""
        return int(
            np.argmax(np.where(np.arange(len(self.loss)) == self.centre, -np.inf, self.loss))
        )

    @cached_property
    def change_bound(self) -> float:
        """The 97.5% upper limit of the largest change, for the better or the worse."""
        return float(np.quantile(np.abs(self.draws).max(axis=1), 1 - TAIL))

    def limits(self, place: int) -> tuple[float, float]:
        low, high = np.quantile(self.draws[:, place], [TAIL, 1 - TAIL]).tolist()
        return low, high

    def penalty(self) -> Penalty:
        estimate = max(float(self.loss[self.worst]), 0.0)
        high = max(float(np.quantile(self.draws.max(axis=1), 1 - TAIL)), estimate)
        low = min(max(self.limits(self.worst)[0], 0.0), estimate)
        return Penalty(estimate, low, high, self.level(self.worst))

    def safe(self, margin: float, failing: Mask) -> dict[str, Level] | list[Level]:
        """The levels, or the unbroken range about the centre, that lose less than `margin`."""
        within = (np.quantile(self.draws, SAFE, axis=0) <= margin) & ~failing
        within[self.centre] = True
        if not isinstance(self.factor.domain, Range):
            return [self.level(place) for place in np.flatnonzero(within).tolist()]
        run = np.flatnonzero(np.cumsum(~within) == np.cumsum(~within)[self.centre])
        run = run[within[run]]
        return {"low": self.level(run[0]), "high": self.level(run[-1])}

    def baseline(self, results: Results) -> float:
        """The baseline's coded value of this factor; NaN if it has none."""
        return float(results.space.choices.encode([results.baseline])[0, self.column])

    def level(self, place: int) -> Level:
        digits = {} if place == self.centre else {"digits": DIGITS}
        return self.factor.domain.level(self.levels[place], **digits)


def trace(predictor: Predictor, centre: Floats, column: int) -> Trace | None:
    """Move one column of a candidate. None where it has no other legal level with a result."""
    arm, space = predictor.arm_of(centre), predictor.results.space.choices
    factor, own = space.factors[column], centre[0, column]
    if arm.surrogate is None or np.isnan(own) or column not in arm.region.free:
        return None
    seen = arm.surrogate.seen.coded
    levels = factor.domain.grid(STOPS)
    if factor.numeric:
        in_line = (np.abs(np.delete(seen - centre, column, axis=1)) > 1e-9).any(axis=1) == 0
        baseline = space.encode([predictor.results.baseline])[0, column]
        levels = np.concatenate([levels, seen[in_line, column][:STOPS], [baseline]])
    else:
        levels = levels[np.isin(levels, seen[:, column])]
    levels = levels[np.abs(levels - own) > 1e-9]
    levels = np.sort(np.append(levels[np.unique(levels.round(9), return_index=True)[1]], own))
    points = moved(arm, centre, column, levels)
    legal = space.legal(points) | (levels == own)
    if legal.sum() < 2:
        return None
    levels, points = levels[legal], points[legal]
    place = int(np.searchsorted(levels, own))

    scores = score_draws(predictor, arm.surrogate, points)
    losses = scores[:, [place]] - scores
    # An effect that is peculiar to the search's seeds or splits does not average out over trials.
    overlap = OVERLAP_ALLOWANCE * (predictor.results.overlap or 0) * predictor.results.seeds
    peculiar = predictor.pure_error[0] * np.sqrt(2 * overlap)
    losses[1:] += peculiar * _student(len(levels) + 1)[:, [-1]] * (levels != own)
    return Trace(
        factor, column, descendants(space, column), levels, points, place, losses[0], losses[1:]
    )


def score_draws(predictor: Predictor, surrogate: Surrogate, points: Floats) -> Floats:
    """The expected scores at some points, then joint draws of them. Shape (1 + draws, points)."""
    mean, covariance = surrogate.joint(points)
    sizes, axes = np.linalg.eigh(covariance)
    draws = mean + _student(len(mean)) * np.sqrt(np.maximum(sizes, 0)) @ axes.T
    return np.clip(surrogate.scores(np.vstack([mean, draws])), *predictor.bounds)


def moved(arm: Arm, centre: Floats, column: int, levels: Floats) -> Floats:
    """The centre at each level. In another branch, the nested factors take their best values."""
    space, points = arm.region.space, np.repeat(centre, len(levels), axis=0)
    points[:, column] = levels
    if column in space.parents:
        ranked = arm.tried.coded[arm.ranked]
        for point in points:
            best = ranked[ranked[:, column] == point[column]][:1]
            point[:] = np.where(np.isnan(point), best[0], point) if len(best) else point
        points = space.snap(points)
    return points


@cache
def _student(size: int) -> Floats:
    """Fixed draws of a multivariate t, so that the same results give the same figures."""
    rng = np.random.default_rng(0)
    half = rng.normal(size=(DRAWS // 2, size)) / np.sqrt(rng.chisquare(DF, (DRAWS // 2, 1)) / DF)
    return np.vstack([half, -half])
