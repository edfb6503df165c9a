"""The values that a factor can take, and their coding.

In coded units a numeric factor runs from -1 to 1, evenly on its own scale, and a categorical
factor is the index of its level. Every domain has the same methods:

- `code(levels)`: levels to coded units; `level(coded)`: one coded value back to a typed level
- `snap(coded)`: the nearest values that the factor can really take
- `from_unit(unit)`: uniform numbers in [0, 1] to evenly spread coded values
- `grid(count)`: the coded levels of a factorial; only a range heeds `count`
- `holds(level)`: whether the factor can take this level
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doe_ml.study.levels import Level, identity, is_number

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

EXACT_DIGITS = 12  # all that matters of a float, without the fuzz of 0.30000000000000004


@dataclass(frozen=True)
class Range:
    """Any value from `low` to `high`."""

    low: float
    high: float
    log: bool = False
    integer: bool = False

    def code(self, levels: ArrayLike) -> Floats:
        low, high = self._ends
        values = np.asarray(levels, dtype=float)
        return np.asarray(2 * ((np.log(values) if self.log else values) - low) / (high - low) - 1)

    def natural(self, coded: ArrayLike) -> Floats:
        """Natural units, neither rounded nor kept within the range."""
        low, high = self._ends
        values: Floats = low + (np.asarray(coded, dtype=float) + 1) / 2 * (high - low)
        return np.exp(np.minimum(values, 700)) if self.log else values

    def level(self, coded: float, digits: int = EXACT_DIGITS) -> Level:
        """The value at `coded`, rounded to `digits` digits of the range's width."""
        if abs(coded) >= 1:
            value = self.high if coded > 0 else self.low
            return int(value) if self.integer else float(value)
        value = float(self.natural(coded))
        if self.integer:
            return round(value)
        width = min(self.high - self.low, value if self.log else math.inf)
        value = round(value, digits - 1 - math.floor(math.log10(width))) + 0.0  # never -0.0
        return float(min(max(value, self.low), self.high))

    def snap(self, coded: Floats) -> Floats:
        inside = np.clip(coded, -1, 1)
        return self.code(np.round(self.natural(inside))) if self.integer else inside

    def from_unit(self, unit: Floats) -> Floats:
        if not self.integer:
            return 2 * unit - 1
        # Half a step beyond each end, or the ends would be drawn half as often as their neighbours.
        low, high = self.code([self.low - 0.5, self.high + 0.5])
        return self.snap(low + unit * (high - low))

    def grid(self, count: int = 3) -> Floats:
        return np.unique(self.snap(np.linspace(-1, 1, count)))

    def holds(self, level: Level) -> bool:
        right_type = is_number(level) and isinstance(level, int) == self.integer
        return right_type and bool(self.low <= level <= self.high)

    @cached_property
    def _ends(self) -> tuple[float, float]:
        low, high = np.log([self.low, self.high]) if self.log else (self.low, self.high)
        return float(low), float(high)


@dataclass(frozen=True)
class Ordered:
    """Two or more listed numbers, in rising order."""

    levels: tuple[Level, ...]
    log: bool = False

    def code(self, levels: ArrayLike) -> Floats:
        return self._span.code(levels)

    def natural(self, coded: ArrayLike) -> Floats:
        return self._span.natural(coded)

    def level(self, coded: float, digits: int = EXACT_DIGITS) -> Level:
        return self.levels[int(np.searchsorted(self._borders, coded))]

    def snap(self, coded: Floats) -> Floats:
        return self._coded[np.searchsorted(self._borders, coded)]

    def from_unit(self, unit: Floats) -> Floats:
        return self._coded[_slot(unit, len(self.levels))]

    def grid(self, count: int = 3) -> Floats:
        return self._coded

    def holds(self, level: Level) -> bool:
        return identity(level) in self._identities

    @cached_property
    def _span(self) -> Range:
        return Range(float(self.levels[0]), float(self.levels[-1]), self.log)

    @cached_property
    def _coded(self) -> Floats:
        return self.code(self.levels)

    @cached_property
    def _borders(self) -> Floats:
        return (self._coded[1:] + self._coded[:-1]) / 2

    @cached_property
    def _identities(self) -> frozenset[str]:
        return frozenset(map(identity, self.levels))


@dataclass(frozen=True)
class Categories:
    """Listed levels of any type, with no order."""

    levels: tuple[Level, ...]

    def code(self, levels: Sequence[Level]) -> Floats:
        return np.array([self._index[identity(level)] for level in levels], dtype=float)

    def level(self, coded: float, digits: int = EXACT_DIGITS) -> Level:
        return self.levels[round(coded)]

    def snap(self, coded: Floats) -> Floats:
        return np.clip(np.round(coded), 0, len(self.levels) - 1)

    def from_unit(self, unit: Floats) -> Floats:
        return _slot(unit, len(self.levels)).astype(float)

    def grid(self, count: int = 3) -> Floats:
        return np.arange(len(self.levels), dtype=float)

    def holds(self, level: Level) -> bool:
        return identity(level) in self._index

    @cached_property
    def _index(self) -> dict[str, int]:
        return {identity(level): index for index, level in enumerate(self.levels)}


Domain: TypeAlias = Range | Ordered | Categories


def looks_logarithmic(values: ArrayLike) -> bool:
    """Whether numbers span a decade and lie more evenly on a log scale than on a linear one."""
    distinct = np.unique(np.asarray(values, dtype=float))
    if len(distinct) < 3 or distinct[0] <= 0 or distinct[-1] < 10 * distinct[0]:
        return False
    even = np.linspace(-1, 1, len(distinct))
    linear, log = (
        np.abs(Range(distinct[0], distinct[-1], log).code(distinct) - even).mean()
        for log in (False, True)
    )
    return bool(log < linear)


def _slot(unit: Floats, slots: int) -> Ints:
    return np.clip((unit * slots).astype(np.intp), 0, slots - 1)
