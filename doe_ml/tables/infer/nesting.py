"""What the blanks in factors mean: a factor that exists only in some branches, or a level."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from doe_ml.study.domains import Mask
from doe_ml.study.space import Condition
from doe_ml.tables.infer.columns import BLANK, Column
from doe_ml.tables.read.numbers import NO_NUMBER

CHANCE = 1e-3  # blanks that line up with a parent less often than this by luck are nesting


@dataclass(frozen=True)
class Nested:
    """A column that is blank wherever its conditions are not met."""

    column: Column
    when: tuple[Condition, ...] = ()
    exists: Mask = field(default_factory=lambda: np.array(True))

    @property
    def unexplained(self) -> Mask:
        return self.exists & ~self.column.filled


def find_nesting(columns: Sequence[Column], succeeded: Mask, placeholders: bool) -> list[Nested]:
    """The columns in their order, except that a parent comes before its children.

    Failed trials are no evidence, since one can end before all its settings are drawn. With
    `placeholders`, cells such as `NA` or `None` count as blank if a parent explains them all.
    """
    readings = {column: _readings(column, placeholders) for column in columns}
    found: dict[str, Nested] = {}
    # A parent is set in more rows than its child.
    for column in sorted(columns, key=lambda c: -np.count_nonzero(readings[c][0].filled)):
        parents = [nested for nested in found.values() if not nested.column.continuous]
        for reading in readings[column]:
            nested = _nest(reading, parents, succeeded)
            if nested.when and not (nested.unexplained & succeeded).any():
                break
        found[column.name] = nested

    ordered: dict[str, Nested] = {}

    def place(name: str) -> None:
        for condition in found[name].when:
            place(condition.parent)
        ordered.setdefault(name, found[name])

    for column in columns:
        place(column.name)
    return list(ordered.values())


def _readings(column: Column, placeholders: bool) -> list[Column]:
    """The column with its placeholders as blanks, if it has any, and then as it is."""
    if not placeholders or column.numeric or not column.filled.all():
        return [column]
    blank = [
        level is None or (isinstance(level, str) and bool(re.fullmatch(NO_NUMBER, level)))
        for level in column.levels
    ]
    if not any(blank) or sum(blank) > len(blank) - 2:
        return [column]
    return [column.recoded(np.where(np.array(blank)[column.codes], BLANK, column.codes)), column]


def _nest(child: Column, parents: Sequence[Nested], succeeded: Mask) -> Nested:
    """Add the condition that explains the most blanks, for as long as that is beyond luck."""
    nested = Nested(child)
    if child.filled.all():
        return nested
    options = [_condition(child, parent) for parent in parents if _can_hold(parent.column, child)]
    while options and (blanks := nested.unexplained & succeeded).any():
        options.sort(key=lambda o: (np.sum(blanks & o[1]), len(o[0].levels), o[0].parent))
        condition, met = options.pop(0)
        remaining = blanks & met
        # What it leaves must be nothing, or just what a second parent explains.
        complete = not remaining.any() or any(not (remaining & other).any() for _, other in options)
        drawn = np.arange(np.sum(blanks & ~met))
        luck = np.prod((blanks.sum() - drawn) / (np.sum(nested.exists & succeeded) - drawn))
        if not complete and luck > CHANCE:
            break
        nested = Nested(child, (*nested.when, condition), nested.exists & met)
    return nested


def _can_hold(parent: Column, child: Column) -> bool:
    # A column with a new level in each row would explain any blanks at all.
    repeats = len(parent.levels) < 0.8 * parent.counts.sum()
    return repeats and len(parent.levels) > 1 and bool(parent.filled[child.filled].all())


def _condition(child: Column, parent: Nested) -> tuple[Condition, Mask]:
    """The parent's levels at which the child is ever set, and the rows that have them."""
    codes = np.unique(parent.column.codes[child.filled])
    levels = tuple(parent.column.levels[code] for code in codes)
    met = np.isin(parent.column.codes, codes)
    if None in levels:  # which the parent's own stray blanks will become
        met |= parent.unexplained
    return Condition(parent.column.name, levels), met
