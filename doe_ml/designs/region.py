"""The part of a space that is being tuned: some factors are held, and the others are free."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from doe_ml.designs.optimal.lattice import distinct
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.levels import Settings
from doe_ml.study.space import Space

DIGITS = 4  # of a range's width: finer than any trial can tell apart, and easy to read


@dataclass(frozen=True)
class Region:
    """A space in which `held` fixes the coded value of some columns, wherever they exist."""

    space: Space
    held: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def at(cls, space: Space, settings: Settings) -> "Region":
        """The region in which these settings hold."""
        coded = space.encode([settings])[0]
        return cls(space, {c: float(value) for c, value in enumerate(coded) if not np.isnan(value)})

    @cached_property
    def free(self) -> list[int]:
        """The columns that are not held, and that can exist here."""
        possible: list[int] = []
        for column, factor in enumerate(self.space.factors):
            parents = [(self.space.columns(c.parent)[0], c.levels) for c in factor.when]
            if all(
                parent in possible
                and (
                    parent not in self.held
                    or self.held[parent] in self.space.factors[parent].domain.code(list(levels))
                )
                for parent, levels in parents
            ):
                possible.append(column)
        return [column for column in possible if column not in self.held]

    @cached_property
    def numeric(self) -> Mask:
        return np.array([factor.numeric for factor in self.space.factors])

    def includes(self, coded: Floats) -> Mask:
        values = coded[:, list(self.held)]
        return np.asarray(((values == list(self.held.values())) | np.isnan(values)).all(axis=1))

    def spread(self, unit: Floats) -> Floats:
        """Map points of the unit cube to coded values of every column, present or not."""
        factors = self.space.factors
        return np.column_stack([f.domain.from_unit(unit[:, c]) for c, f in enumerate(factors)])

    def settle(self, coded: Floats) -> Floats:
        """Snap points to the region, whether or not they meet the constraints."""
        coded = coded.copy()
        coded[:, list(self.held)] = list(self.held.values())
        return self.space.snap(coded)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Up to `count` random legal points. Narrow constraints often hold only at the edges."""
        unit = rng.random((count, len(self.space.factors)))
        if self.space.constraints:
            edges = (rng.random(unit.shape) < 0.8) & (rng.random((count, 1)) < 0.2)
            unit = np.where(edges, np.round(2 * unit) / 2, unit)
        coded = self.settle(self.spread(unit))
        return coded[self.space.legal(coded)]

    def runnable(self, coded: Floats) -> Floats:
        """Round the points as they would be run, and drop the illegal and the repeated."""
        rounded = self.space.encode(self.space.decode(coded, DIGITS))
        return distinct(rounded[self.space.legal(rounded)])

    def distances(self, left: Floats, right: Floats) -> Floats:
        """Squared distances in coded units. Another level, or another branch, counts as 1."""
        total = np.zeros((len(left), len(right)))
        for column in self.free:
            gaps = np.nan_to_num(left[:, column, None] - right[None, :, column])
            total += gaps**2 if self.numeric[column] else gaps != 0
        return total
