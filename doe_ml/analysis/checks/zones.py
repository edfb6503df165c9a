"""The ends and levels of factors at which every trial met the same fate, such as failing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doe_ml.linear.distributions import ALPHA
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.levels import spell
from doe_ml.study.space import Factor, Space

BEYOND = 99.0  # any coded value of a range


@dataclass(frozen=True)
class Zone:
    factor: Factor
    values: Floats  # coded, distinct and rising
    above: bool  # the upper end of a numeric factor
    size: int  # in points
    column: int
    spared: Floats  # the coded values of the points that were not hit

    @property
    def listed(self) -> bool:
        return not self.factor.numeric or len(self.values) == 1

    @property
    def last_spared(self) -> float:
        """Of a numeric factor, as are the next three."""
        return float(self.spared.max() if self.above else self.spared.min())

    @property
    def first_hit(self) -> float:
        return float(self.values[0 if self.above else -1])

    @property
    def beyond(self) -> float:
        return BEYOND if self.above else -BEYOND

    @property
    def span(self) -> tuple[float, float]:
        """Its coded ends, from halfway to the last spared value."""
        return (self.last_spared + self.first_hit) / 2, self.beyond

    def __str__(self) -> str:
        levels = [spell(self.factor.domain.level(x)) for x in self.values]
        if self.listed:
            return " or ".join(f"{self.factor.name}={level}" for level in levels)
        return f"{levels[0]} or more" if self.above else f"{levels[-1]} or less"


def find_zones(coded: Floats, hit: Mask, space: Space, by_chance: bool = False) -> Iterator[Zone]:
    """The zones in which all points were `hit`: more than chance would, unless `by_chance`.

    A search varies its factors together, so the best explanation goes first, and takes its
    points with it.
    """
    while 0 < hit.sum() < len(hit):
        zones: list[tuple[int, Mask, bool]] = []
        for column, values in enumerate(coded.T):
            spared = values[~hit & ~np.isnan(values)]
            if not space.factors[column].numeric:
                zones.append((column, ~np.isin(values, spared) & ~np.isnan(values), False))
            elif len(spared):
                zones += [
                    (column, values < spared.min(), False),
                    (column, values > spared.max(), True),
                ]
        column, zone, above = max(zones, key=lambda one: one[1].sum(), default=(0, hit[:0], False))
        chance = math.comb(hit.sum(), zone.sum()) / math.comb(len(hit), zone.sum())
        if not zone.any() or (chance * len(zones) > ALPHA / 2 and not by_chance):
            break
        values = coded[:, column]
        own, spared = np.unique(values[zone]), values[~hit & ~np.isnan(values)]
        yield Zone(space.factors[column], own, above, int(zone.sum()), column, spared)
        coded, hit = coded[~zone], hit[~zone]
