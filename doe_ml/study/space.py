"""Factors, and the space of settings that they span.

Numerical code works on *coded matrices*: a row for each point, a column for each factor of the
space, in the coded units of `domains`, with NaN where a factor is absent.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from doe_ml.errors import StudyError
from doe_ml.study.constraints import Constraint
from doe_ml.study.domains import EXACT_DIGITS, Categories, Domain, Floats, Ints, Mask, Range
from doe_ml.study.levels import Level, Settings, identity

Role: TypeAlias = Literal["tune", "context", "compare"]

MAX_TRIALS = 1_000_000


@dataclass(frozen=True)
class Condition:
    """Met where the factor `parent`, which lists its levels, is at one of `levels`."""

    parent: str
    levels: tuple[Level, ...]

    def met(self, settings: Settings) -> bool:
        wanted = map(identity, self.levels)
        return self.parent in settings and identity(settings[self.parent]) in wanted


@dataclass(frozen=True)
class Factor:
    """One column of a space. It exists only where every condition in `when` is met.

    A factor written with `cases` becomes several of these, which share a name and never
    exist together.
    """

    name: str
    domain: Domain
    when: tuple[Condition, ...] = ()
    role: Role = "tune"

    @property
    def numeric(self) -> bool:
        return not isinstance(self.domain, Categories)


@dataclass(frozen=True)
class Space:
    """Factors, each parent before its children, and the constraints among them."""

    factors: tuple[Factor, ...]
    constraints: tuple[Constraint, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(factor.name for factor in self.factors))

    def columns(self, name: str) -> list[int]:
        """The columns of a factor: one, or one for each of its cases."""
        return [column for column, factor in enumerate(self.factors) if factor.name == name]

    @cached_property
    def ancestors(self) -> tuple[frozenset[int], ...]:
        """For each column, the columns that decide whether it exists."""
        found: list[frozenset[int]] = []
        for conditions in self._conditions:
            found.append(frozenset().union(*({parent} | found[parent] for parent, _ in conditions)))
        return tuple(found)

    def descendants(self, column: int) -> list[int]:
        """The columns whose existence this one decides."""
        return [child for child, above in enumerate(self.ancestors) if column in above]

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """The columns that split the space into branches."""
        return tuple(sorted(frozenset().union(*self.ancestors)))

    @cached_property
    def is_context(self) -> Mask:
        """For each column, whether it is a context, which is analysed but never chosen."""
        return np.array([factor.role == "context" for factor in self.factors], dtype=bool)

    @cached_property
    def context_names(self) -> list[str]:
        return list(dict.fromkeys(f.name for f in self.factors if f.role == "context"))

    def exists(self, column: int, coded: Floats) -> Mask:
        """The rows in which a column's conditions are met."""
        met = np.ones(len(coded), dtype=bool)
        for parent, levels in self._conditions[column]:
            met &= np.isin(coded[:, parent], levels)
        return met

    def mask(self, coded: Floats) -> Floats:
        """A copy with NaN wherever a factor's conditions are not met."""
        masked = np.array(coded, dtype=float)
        for column, factor in enumerate(self.factors):
            if factor.when:
                masked[~self.exists(column, masked), column] = np.nan
        return masked

    def snap(self, coded: Floats) -> Floats:
        """The nearest points that can be run. A factor that exists but is NaN takes its default."""
        filled = np.where(np.isnan(coded), 0.0, coded)
        for column, factor in enumerate(self.factors):
            filled[:, column] = factor.domain.snap(filled[:, column])
        return self.mask(filled)

    def from_unit(self, unit: Floats) -> Floats:
        """Points of the unit cube as coded points. Branches are equally likely."""
        coded = np.empty(unit.shape)
        for column, factor in enumerate(self.factors):
            coded[:, column] = factor.domain.from_unit(unit[:, column])
        return self.mask(coded)

    def legal(self, coded: Floats) -> Mask:
        """The rows that meet every constraint."""
        allowed = np.ones(len(coded), dtype=bool)
        for constraint in self.constraints:
            # Each distinct combination of the named factors is decided once.
            named = [factor.name in constraint.names for factor in self.factors]
            relevant = np.where(named, coded[allowed], np.nan)
            first, group = distinct_rows(relevant)
            answers = constraint.allows(self.decode(relevant[first]))
            allowed[allowed] = np.array(answers, dtype=bool)[group]
        return allowed

    def grid(self, levels: int = 3) -> Floats:
        """Every legal combination of levels, with conditional factors nested in their branches."""
        return self.combinations([factor.domain.grid(levels) for factor in self.factors])

    def combinations(self, levels: Sequence[Floats], limit: int = MAX_TRIALS) -> Floats:
        """List every legal combination of the given coded levels of each column."""
        coded = np.full((1, len(self.factors)), np.nan)
        for column, values in enumerate(levels):
            exists = self.exists(column, coded)
            copies = np.where(exists, len(values), 1)
            if copies.sum() > limit:
                raise StudyError(f"the factors have more than {limit:,} combinations")
            coded = np.repeat(coded, copies, axis=0)
            coded[np.repeat(exists, copies), column] = np.tile(values, exists.sum())
        return coded[self.legal(coded)]

    def encode(self, many: Sequence[Settings]) -> Floats:
        """Turn settings into a coded matrix, ignoring names that are not factors."""
        coded = np.full((len(many), len(self.factors)), np.nan)
        for column, factor in enumerate(self.factors):
            exists = np.flatnonzero(self.exists(column, coded)).tolist()
            rows = [row for row in exists if factor.name in many[row]]
            coded[rows, column] = factor.domain.code([many[row][factor.name] for row in rows])
        return coded

    def decode(self, coded: Floats, digits: int = EXACT_DIGITS) -> list[dict[str, Level]]:
        """Turn a coded matrix into typed settings, without the absent factors."""
        many: list[dict[str, Level]] = [{} for _ in coded]
        for column, factor in enumerate(self.factors):
            rows = np.flatnonzero(~np.isnan(coded[:, column]))
            values, which = np.unique(coded[rows, column], return_inverse=True)
            levels = [factor.domain.level(value, digits) for value in values.tolist()]
            for row, index in zip(rows.tolist(), which.tolist(), strict=True):
                many[row][factor.name] = levels[index]
        return many

    def existing(self, settings: Settings) -> list[Factor]:
        """The factors whose conditions these settings meet."""
        found: dict[str, Factor] = {}
        for factor in self.factors:
            if all(one.parent in found and one.met(settings) for one in factor.when):
                found[factor.name] = factor
        return list(found.values())

    def contains(self, settings: Settings) -> bool:
        """Whether these are the complete settings of a legal point, and nothing more."""
        factors = self.existing(settings)
        return (
            {factor.name for factor in factors} == settings.keys()
            and all(factor.domain.holds(settings[factor.name]) for factor in factors)
            and all(constraint.allows([settings])[0] for constraint in self.constraints)
        )

    def complete(self, settings: Settings) -> Settings | None:
        """The legal point that these settings name, if they leave no factor open."""
        point = {f.name: settings[f.name] for f in self.existing(settings) if f.name in settings}
        return point if point and self.contains(point) else None

    @cached_property
    def contexts(self) -> tuple[Settings, ...]:
        """Every combination of the context factors; one empty one where there are none."""
        space = Space(tuple(factor for factor in self.factors if factor.role == "context"))
        return tuple(space.decode(space.grid()))

    @cached_property
    def compared(self) -> tuple[Settings, ...]:
        """Every combination of the `compare` factors; one empty one where there are none."""
        space = Space(tuple(f for f in self.choices.factors if f.role == "compare"))
        return tuple(space.decode(space.grid()))

    @cached_property
    def choices(self) -> "Space":
        """The space of candidates: no context factors, and legal only if legal in every context."""
        context = set(self.context_names)
        factors = tuple(
            replace(factor, when=tuple(c for c in factor.when if c.parent not in context))
            for factor in self.factors
            if factor.name not in context
        )
        constraints = tuple(
            replace(rule, given=tuple({**a, **b} for a in rule.given for b in self.contexts))
            if rule.names & context
            else rule
            for rule in self.constraints
        )
        return Space(factors, constraints)

    def cross(self, candidates: Iterable[Settings]) -> list[Settings]:
        """Pair each candidate with each context."""
        merged = [{**context, **one} for one in candidates for context in self.contexts]
        return [
            {f.name: one[f.name] for f in self.existing(one) if f.name in one} for one in merged
        ]

    @cached_property
    def _conditions(self) -> list[list[tuple[int, Floats]]]:
        def coded(condition: Condition) -> tuple[int, Floats]:
            parent = self.columns(condition.parent)[0]
            domain = self.factors[parent].domain
            assert not isinstance(domain, Range), "a parent lists its levels"
            return parent, domain.code(condition.levels)

        return [[coded(condition) for condition in factor.when] for factor in self.factors]


def distinct_rows(matrix: Floats | Ints) -> tuple[Ints, Ints]:
    """One row of each distinct kind, and the kind of every row. NaN equals NaN.

    Kinds are numbered in sorted order, so the order of the rows changes nothing.
    """
    key, span = np.zeros(len(matrix), dtype=np.intp), 1
    for column in matrix.T:
        values = np.unique(column)
        if span * len(values) >= 2**62:
            kinds, key = np.unique(key, return_inverse=True)
            span = len(kinds)
        # Searching is quicker than sorting again only among a few values.
        few = len(values) < 1000
        place = (
            np.searchsorted(values, column) if few else np.unique(column, return_inverse=True)[1]
        )
        key, span = key * len(values) + place, span * len(values)
        if len(values) == len(matrix):
            break  # every row is already apart from the others
    kinds, group = np.unique(key, return_inverse=True)
    first = np.empty(len(kinds), dtype=np.intp)
    first[group[::-1]] = np.arange(len(group))[::-1]
    return first, group
