"""Where the surrogate is too sure: it is smooth, and a cliff may lie between any two trials."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from doe_ml.analysis.checks.zones import Zone, find_zones
from doe_ml.study.domains import Floats, Mask
from doe_ml.surrogate.gp import Surrogate

WIDE = 0.45  # in coded units, so five even levels leave such gaps and six do not
RISE = 0.1  # of the difference between a gap's sides, for each coded unit of its width
# The lower half of the scores is a floor if it spans so many s.d. of noise, or this part of all.
FLOOR_NOISES, FLOOR_PART = 4, 1 / 3
UNDER_CLIFF = 0.1  # on the warped scale: how far below the worst score another may lie

Span: TypeAlias = tuple[int, float, float]  # a column, and the coded values that it lies between


@dataclass(frozen=True)
class Gaps:
    """The stretches of each range in which a surrogate's intervals must be wider."""

    wide: list[Span]  # in which no trial lies
    brinks: list[Span]  # from the last good trial to the middle one of those that all fell
    cliffs: list[Span]  # from that good trial to the end of the range
    at_floor: bool  # most runs learnt nothing, so a wide gap may hide the values that work
    lowest: float  # the warped score at the foot of a cliff

    @classmethod
    def of(cls, surrogate: Surrogate) -> "Gaps":
        seen, ends = surrogate.seen, cliff_ends(surrogate)
        # The first to fall may have done so for another reason, so a brink reaches the middle one.
        brinks = [(end.column, end.last_spared, float(np.median(end.values))) for end in ends]
        cliffs = [(end.column, end.last_spared, end.beyond) for end in ends]
        worst, middle, top = np.quantile(seen.scores, [0.05, 0.5, 1])
        floor = max(FLOOR_NOISES * surrogate.noise_near_top, FLOOR_PART * (top - worst))
        lowest = float(surrogate.warp.warped.min()) - UNDER_CLIFF
        return cls([*_wide(surrogate)], brinks, cliffs, bool(middle - worst <= floor), lowest)

    def widened(self, limits: Callable[[Floats], Floats], coded: Floats) -> Floats:
        """`limits` gives the warped means at some points, and the two ends of their intervals."""
        warped, columns = limits(coded), np.arange(coded.shape[1])

        def at(rows: Mask, column: int, *values: float) -> Floats:
            return np.array([limits(np.where(columns == column, x, coded[rows])) for x in values])

        # A cliff may lie anywhere in a gap, and the score may go on rising until its edge.
        for column, start, end in self.wide:
            if (rows := within(coded, [(column, start, end)])).any():
                sides = at(rows, column, start, end)
                rise = RISE * (end - start) * np.ptp(sides[:, 0], axis=0)
                warped[1, rows] = np.minimum(warped[1, rows], sides[:, 1].min(axis=0))
                warped[2, rows] = np.maximum(warped[2, rows], sides[:, 2].max(axis=0) + rise)
        for column, last, far in self.brinks:
            if (rows := within(coded, [(column, last, far)])).any():
                edge, behind = at(rows, column, last, np.clip(2 * last - far, -1, 1))
                rise = np.maximum(edge[0] - behind[0], 0)
                warped[2, rows] = np.maximum(warped[2, rows], edge[2] + rise)
        over = within(coded, self.cliffs)
        warped[1, over] = np.minimum(warped[1, over], self.lowest)
        if self.at_floor:
            warped[1:, within(coded, self.wide)] = np.nan
        return warped


def cliff_ends(surrogate: Surrogate) -> list[Zone]:
    """The ends of ranges at which every score fell.

    So few trials lie there that the surrogate may blame their fall on other factors.
    """
    seen, space = surrogate.seen, surrogate.likelihood.region.space
    zones = find_zones(seen.coded, seen.fallen, space, by_chance=True)
    return [zone for zone in zones if zone.factor.numeric]


def brink_gains(surrogate: Surrogate, best: Floats) -> Iterator[tuple[float, Floats]]:
    """What a coded point may gain at each cliff's edge, if the score goes on rising as before it.

    With it comes the point halfway to the first trial that fell.
    """
    for end in cliff_ends(surrogate):
        if not np.isnan(best[0, end.column]):
            last, width = end.last_spared, end.first_hit - end.last_spared
            points = np.repeat(best, 4, axis=0)
            points[1:, end.column] = last, np.clip(last - width, -1, 1), last + width / 2
            own, edge, behind = surrogate.scores(surrogate.posterior(points[:3])[0])
            yield max(2 * edge - behind - max(own, edge), 0.0), points[3:]


def within(coded: Floats, spans: list[Span]) -> Mask:
    inside = np.zeros(len(coded), dtype=bool)
    for column, *ends in spans:
        inside |= (min(ends) + 1e-6 < coded[:, column]) & (coded[:, column] < max(ends) - 1e-6)
    return inside


def _wide(surrogate: Surrogate) -> Iterator[Span]:
    region = surrogate.likelihood.region
    for column in np.intersect1d(region.free, np.flatnonzero(region.numeric)).tolist():
        tried = np.unique(surrogate.seen.coded[:, column])
        for place in np.flatnonzero(np.diff(tried) > WIDE):
            yield column, float(tried[place]), float(tried[place + 1])
