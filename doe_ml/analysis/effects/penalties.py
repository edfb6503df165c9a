"""What the score loses when one factor leaves its best value, and all the others stay."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from doe_ml.analysis.effects.effects import Interval
from doe_ml.analysis.effects.luck import Luck
from doe_ml.analysis.gaps import cliff_ends
from doe_ml.analysis.predictor import Predictor, student_draws
from doe_ml.analysis.winner.winner import Arm
from doe_ml.designs.region import DIGITS
from doe_ml.study.domains import Floats, Ints, Mask, Range
from doe_ml.study.levels import Level
from doe_ml.study.space import Factor, distinct_rows
from doe_ml.surrogate.gp import Surrogate

STOPS = 21  # along a range
FEW_LEVELS = 6  # so few are each tested, as the score may jump between them
TAIL = 0.025
SAFE = 0.9  # the chance with which a safe level's loss is within the margin
END = 0.2  # in coded units: a trial this near an end of a range stands for that end

Safe: TypeAlias = dict[str, Level] | list[Level]  # `low` and `high` of a range, or some levels


@dataclass(frozen=True)
class Penalty:
    """The most that the score worsens along a factor, with its 95% interval, and at which level."""

    estimate: float
    low: float
    high: float | None  # None where trials fail at some of its levels
    level: Level


@dataclass(frozen=True)
class Trace:
    """The surrogate along one factor through a centre, at the levels that are legal there.

    A place is an index into `levels`.
    """

    predictor: Predictor
    surrogate: Surrogate
    column: int
    points: Floats  # (levels, factors), by rising level
    centre: int  # its place
    margin: float

    @property
    def factor(self) -> Factor:
        return self.predictor.results.space.choices.factors[self.column]

    @property
    def nested(self) -> list[int]:
        """The columns that exist in only some of its branches."""
        return self.predictor.results.space.choices.descendants(self.column)

    @property
    def levels(self) -> Floats:
        return self.points[:, self.column]

    @property
    def loss(self) -> Floats:
        """At each level, against the centre."""
        return np.asarray(self._losses[0])

    @cached_property
    def draws(self) -> Floats:
        """Of the loss on any seed. Shape (draws, levels)."""
        if self.luck is None:
            return self._losses[1:]
        luck = self.surrogate.noise_near_top * self.luck.draws(len(self._losses) - 1)[:, None]
        whole = np.abs(self.loss)  # luck adds no more than that
        return np.asarray(self._losses[1:] + np.clip(luck, -whole, whole))

    @cached_property
    def worst(self) -> int:
        """The place, other than the centre, that loses most."""
        return int(np.argmax(np.where(self._away, self.loss, -np.inf)))

    @cached_property
    def baseline(self) -> int | None:
        """The place of the baseline's value, unless that is the centre's."""
        results = self.predictor.results
        coded = results.space.choices.encode([results.baseline])[0, self.column]
        return next(
            iter(np.flatnonzero((np.abs(self.levels - coded) < 1e-9) & self._away).tolist()), None
        )

    @cached_property
    def high(self) -> float:
        """The upper limit of the largest loss."""
        return float(np.quantile(self.draws.max(axis=1), 1 - TAIL))

    @cached_property
    def change_bound(self) -> float:
        """The upper limit of the largest change, either way. Luck would not have hidden one."""
        return float(np.quantile(np.abs(self._losses[1:]).max(axis=1), 1 - 2 * TAIL))

    @cached_property
    def failing(self) -> Mask:
        return np.asarray(self.predictor.unknown(self.points) & self._away)

    @cached_property
    def tested(self) -> Floats:
        """The coded levels at which some trial shows what the factor does near the best.

        Such a trial is a probe of this factor, or scored about as well as the centre, or differs
        in this factor alone from one that did.
        """
        seen = self.surrogate.seen
        others = np.delete(seen.coded, [self.column, *self.nested], axis=1)
        line = distinct_rows(np.column_stack([others.round(9), seen.block]))[1]
        good = seen.scores >= self._best - self.margin
        paired = np.isin(line, line[good | (seen.block > 0)]) & (np.bincount(line)[line] > 1)
        levels = np.append(seen.coded[paired | good, self.column], self.levels[self.centre])
        return np.compress(~np.isnan(levels), levels)

    @cached_property
    def untested(self) -> Ints:
        """The places that must be tested and are not: each of a few levels, or else both ends."""
        listed = len(self.factor.domain.grid(STOPS)) <= FEW_LEVELS or not self.factor.numeric
        places = np.arange(len(self.levels))[slice(None) if listed else [0, -1]]
        apart = np.abs(self.levels[places, None] - self.tested).min(axis=1)
        return np.compress(apart > (1e-9 if listed else END), places)

    @property
    def is_whole(self) -> bool:
        """Whether it reaches every category, or most of a range, in spite of constraints."""
        if self.factor.numeric:
            return bool(np.ptp(self.levels) > 1)
        return len(self.levels) == len(self.factor.domain.grid())

    @property
    def is_flat(self) -> bool:
        """Whether the surrogate bounds every change below the margin, and trials bear it out."""
        unknown = self.nested or len(self.untested) or self.failing.any()
        return self.is_whole and not unknown and self.change_bound < self.margin

    @property
    def is_clear(self) -> bool:
        """Whether the interval of its largest change excludes 0."""
        low, high = self.limits(int(np.abs(self.loss).argmax()))
        return not low <= 0 <= high

    @property
    def largest_effect(self) -> float:
        """The most that it changes the fitted score, at the centre or at any tried setting."""
        scores = self.surrogate.scores(self._warped_ends)
        return float(max(np.ptp(scores, axis=1).max(), np.abs(self.loss).max()))

    @cached_property
    def luck(self) -> Luck | None:
        """None where no other seed has changed a score, or re-splits have their own error."""
        surrogate, (spread, df) = self.surrogate, self.predictor.seed_spread
        if not spread:
            return None
        # Each is divided by the noise on its own scale: the warped one, and the metric's.
        misses, errors = np.array(surrogate.departures(self._probes)) / surrogate.noise**0.5
        return Luck.of(self.factor.numeric, misses, errors, spread / surrogate.noise_near_top, df)

    @property
    def chance_of_luck(self) -> float:
        """That the seeds alone make its effect, at the centre or at a usual tried setting.

        It is measured on the warped scale, where the noise is even.
        """
        if self.luck is None:
            return 0.0
        along = self.surrogate.posterior(self.points)[0]
        size = max(np.median(np.ptp(self._warped_ends, axis=1)), np.ptp(along))
        return self.luck.reaches(size / self.surrogate.noise**0.5)

    def limits(self, place: int) -> tuple[float, float]:
        """The 95% interval of the loss at one place."""
        low, high = np.quantile(self.draws[:, place], [TAIL, 1 - TAIL]).tolist()
        return low, high

    def penalty(self) -> Penalty:
        """The largest loss. At an untested end, its upper limit reaches the best trial there."""
        seen, estimate = self.surrogate.seen, max(float(self.loss[self.worst]), 0.0)
        near = np.abs(self.levels[self.untested, None] - seen.coded[:, self.column]) <= END / 2
        untested = seen.unit * np.where(near, seen.gaps, seen.gaps.max()).min(axis=1).max(initial=0)
        low = min(max(self.limits(self.worst)[0], 0.0), estimate)
        return Penalty(
            estimate, low, max(self.high, float(untested), estimate), self._level(self.worst)
        )

    def failure_penalty(self) -> Penalty:
        """The same where trials fail at some levels, which count as the worst score."""
        penalty, apart = self.penalty(), np.abs(self.levels - self.levels[self.centre])
        worst = max(float(np.ptp(self.surrogate.seen.scores)), penalty.estimate)
        nearest = int(np.where(self.failing, apart, np.inf).argmin())
        return Penalty(worst, penalty.low, None, self._level(nearest))

    def gain(self) -> Interval | None:
        """What the score loses if this factor alone goes back to the baseline's value."""
        place = self.baseline
        return None if place is None else Interval(float(self.loss[place]), *self.limits(place))

    def safe(self) -> Safe:
        """The levels, or the unbroken range about the centre, that lose less than the margin.

        It reaches no further than the trials have tested, nor toward a failure or a fall beyond the
        last run that did well.
        """
        within = (np.quantile(self.draws, SAFE, axis=0) <= self.margin) & ~self.failing
        within &= (self.tested.min() - END <= self.levels) & (
            self.levels <= self.tested.max() + END
        )
        if not isinstance(self.factor.domain, Range):
            within[self.untested] = False
        return self._spelt(within & ~self._toward_a_fall())

    def _toward_a_fall(self) -> Mask:
        """The places beyond the last run that did well, on a side where runs fail or fall."""
        tried, seen, centre = self.predictor.tried, self.surrogate.seen, self.points[[self.centre]]
        beyond = np.zeros(len(self.levels), dtype=bool)
        lined, middle = in_line(tried.coded, centre, [self.column]), np.ptp(seen.scores) / 2
        stood = tried.worked & (tried.score >= seen.top - middle)
        good = tried.worked & (tried.score >= self._best - self.margin)
        cliffs = {end.above for end in cliff_ends(self.surrogate) if end.column == self.column}
        for side in (-1, 1) if self.factor.numeric else ():
            levels, runs = side * self.levels, side * tried.coded[:, self.column]
            own = levels[self.centre]
            if self.failing[levels > own].any() or (lined & ~tried.worked & (runs > own)).any():
                beyond |= levels > runs[lined & stood].max(initial=own) + 1e-9
            elif (side > 0) in cliffs or (self.loss[levels > own] > middle).any():
                beyond |= levels > np.nanmax(runs[lined & stood | good], initial=own) + 1e-9
        return beyond

    def whole(self) -> Safe:
        return self._spelt(np.ones(len(self.levels), dtype=bool))

    def tried_levels(self) -> Safe:
        """As a list where the design has only a few of them, and otherwise the whole range."""
        results = self.predictor.results
        designed = results.coded[results.stage == "design"][:, ~results.space.is_context]
        tried = np.unique(np.append(designed[:, self.column], self.levels[self.centre]).round(12))
        few = len(tried := tried[~np.isnan(tried)]) < STOPS // 3
        if not few or self.predictor.results.require:
            return self.whole()
        return [self.factor.domain.level(x) for x in tried.tolist()]

    def _spelt(self, within: Mask) -> Safe:
        """No level is safe at which a requirement may well be missed."""
        within = within & (self.predictor.feasibility.chance(self.points) >= SAFE) | ~self._away
        if not isinstance(self.factor.domain, Range):
            return [self._level(place) for place in np.flatnonzero(within).tolist()]
        breaks = np.cumsum(~within)
        first, *_, last = 2 * np.flatnonzero(within & (breaks == breaks[self.centre])).tolist()
        return {"low": self._level(first), "high": self._level(last)}

    def _level(self, place: int) -> Level:
        domain, coded = self.factor.domain, self.levels[place]
        return domain.level(coded) if place == self.centre else domain.level(coded, DIGITS)

    @property
    def _away(self) -> Mask:
        return np.asarray(np.arange(len(self.points)) != self.centre)

    @cached_property
    def _best(self) -> float:
        """The centre's fitted score."""
        return self.surrogate.scores(self.surrogate.posterior(self.points[[self.centre]])[0]).item()

    @cached_property
    def _losses(self) -> Floats:
        scores = self.predictor.draws(self.surrogate, self.points)
        losses = scores[:, [self.centre]] - scores
        # The sample's error is the same at all levels but the centre.
        shared = student_draws(len(self.points) + 1, self.predictor.df)[:, [-1]]
        losses[1:] += self.predictor.sample_error * shared * self._away
        return losses

    @property
    def _probes(self) -> Floats:
        """A column for each thing that luck may do to this factor's probes, with a row a score.

        A seed may lift any one category, or tilt a range: its probes then all miss together.
        """
        seen, centre = self.surrogate.seen, self.points[[self.centre]]
        probes = in_line(seen.coded, centre, [self.column, *self.nested]) & (seen.block > 0)
        probes &= ~in_line(seen.coded, centre, [])
        if not self.factor.numeric:
            return np.eye(len(probes))[:, probes]
        moves = (seen.coded[:, self.column] - self.levels[self.centre]) / np.ptp(self.levels)
        blocks = seen.block[:, None] == np.unique(seen.block[probes & (np.abs(moves) > 0)])
        return np.where(blocks & probes[:, None], np.nan_to_num(moves)[:, None], 0)

    @cached_property
    def _warped_ends(self) -> Floats:
        """The fit at each tried setting, with this factor at its two extremes."""
        tried = self.surrogate.seen.coded
        points = np.repeat(tried[~np.isnan(tried[:, self.column])], 2, axis=0)
        ends = [0, -1] if self.factor.numeric else [self.centre, self.worst]
        points[:, self.column] = np.resize(self.levels[ends], len(points))
        return self.surrogate.posterior(points)[0].reshape(-1, 2)


def trace(predictor: Predictor, centre: Floats, column: int, margin: float) -> Trace | None:
    """Move one column of a candidate. None where it has no other legal level with a result."""
    arm, space = predictor.arm_of(centre), predictor.results.space.choices
    factor, own = space.factors[column], centre[0, column]
    if arm.surrogate is None or np.isnan(own) or column not in arm.region.free:
        return None
    seen, levels = arm.surrogate.seen.coded, factor.domain.grid(STOPS)
    if factor.numeric:
        lined = in_line(seen, centre, [column])
        baseline = space.encode([predictor.results.baseline])[0, column]
        levels = np.concatenate([levels, seen[lined, column][:STOPS], [baseline]])
    else:
        levels = levels[np.isin(levels, seen[:, column])]
    levels = levels[np.abs(levels - own) > 1e-9]
    levels = np.sort(np.append(levels[np.unique(levels.round(9), return_index=True)[1]], own))
    points = moved(arm, centre, column, levels)
    if (legal := space.legal(points) | (levels == own)).sum() < 2:
        return None
    place = int(np.searchsorted(levels[legal], own))
    return Trace(predictor, arm.surrogate, column, points[legal], place, margin)


def in_line(coded: Floats, centre: Floats, columns: list[int]) -> Mask:
    """The points that differ from the centre in no other columns than these."""
    return np.asarray(~(np.abs(np.delete(coded - centre, columns, axis=1)) > 1e-9).any(axis=1))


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
