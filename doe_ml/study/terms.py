"""Model terms, and their columns. Names are data here: nothing is ever built from a formula."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement, product
from math import prod
from typing import TypeAlias

import numpy as np

from doe_ml.errors import DoeError, suggestion
from doe_ml.study.domains import Floats
from doe_ml.study.levels import spell
from doe_ml.study.space import Space

# The columns of the space that a term multiplies: (0,) is a, (0, 0) is a^2 and (0, 1) is a:b.
Term: TypeAlias = tuple[int, ...]

ALPHA = 0.05  # the significance level of tests, intervals and power
MAX_POWER = 6
FEW_LEVELS = 7


class Coding:
    """Turns coded points into model columns, and remembers how, so new points are coded alike.

    It learns from `coded` which levels occur. A categorical factor, and any column named in
    `by_level`, gets sum contrasts; a numeric one gets its powers. A conditional factor's columns
    are centred within its branch and zero outside, so that its parent's effect is an average
    over the child's levels. NaN in a point means "averaged over", for any factor.
    """

    def __init__(self, space: Space, coded: Floats, by_level: Collection[int] = ()) -> None:
        self.space = space
        self._averages: dict[tuple[int, int], float] = {}
        self._present = ~np.isnan(coded)
        self.levels = [np.unique(column[~np.isnan(column)]) for column in coded.T]
        self.by_level = frozenset(by_level) | {
            column for column, factor in enumerate(space.factors) if not factor.numeric
        }

    def terms(self, order: int, among: Iterable[int] | None = None) -> list[Term]:
        """Every term of this order that the levels and the nesting leave room for."""
        among = range(len(self.levels)) if among is None else among
        varied = [column for column in among if len(self.levels[column]) > 1]
        found = filter(self._possible, combinations_with_replacement(varied, order))
        return sorted(found, key=lambda term: -len(set(term)))

    def width(self, term: Term) -> int:
        """The number of columns of a term."""
        return prod(max(len(self.levels[column]) - 1, 0) for column in self.by_level & set(term))

    def matrix(self, terms: Sequence[Term], coded: Floats) -> Floats:
        """Build the model matrix (points, 1 + widths): an intercept, then each term."""
        needed = {part for term in terms for part in powers(term)}
        bases = {part: self._basis(*part, coded[:, part[0]]) for part in needed}
        # Built with a row for each model column, which is the layout that LAPACK wants.
        rows = [np.ones((1, len(coded)))]
        rows += [reduce(_products, [bases[part] for part in powers(term)]) for term in terms]
        return np.concatenate(rows).T

    def spans(self, terms: Sequence[Term]) -> dict[Term, range]:
        """Where each term's columns stand in `matrix`."""
        ends = np.cumsum([1, *map(self.width, terms)]).tolist()
        return {term: range(ends[index], ends[index + 1]) for index, term in enumerate(terms)}

    def _basis(self, column: int, power: int, values: Floats) -> Floats:
        levels = self.levels[column]
        if column in self.by_level:
            at_level: Floats = (values == levels[:, None]).astype(float)
            return at_level[:-1] - at_level[-1:]
        if (column, power) not in self._averages:
            # Many levels sample a range, and may crowd in one part of it.
            even = np.linspace(levels[0], levels[-1], 101) if len(levels) > FEW_LEVELS else levels
            self._averages[column, power] = float(np.sum(even**power)) / max(len(even), 1)
        average = self._averages[column, power]
        raised = np.where(np.isnan(values), average, values**power)[None]
        return raised - average if self.space.factors[column].when else raised

    def _possible(self, term: Term) -> bool:
        for column, power in powers(term):
            if power > (1 if column in self.by_level else len(self.levels[column]) - 1):
                return False
        nested = [column for column in term if self.space.factors[column].when]
        if not nested:
            return True
        # A child meets its parent only if it exists at several of the parent's levels.
        pinned = {
            condition.parent
            for child in nested
            for column in {child} | self.space.ancestors[child]
            for condition in self.space.factors[column].when
            if len(condition.levels) == 1
        }
        free = all(self.space.factors[column].name not in pinned for column in term)
        return free and bool(self._present[:, nested].all(axis=1).any())


@cache
def powers(term: Term) -> tuple[tuple[int, int], ...]:
    """Each column of a term, with its power."""
    return tuple(Counter(term).items())


def _products(left: Floats, right: Floats) -> Floats:
    return (left[:, None] * right[None]).reshape(len(left) * len(right), left.shape[1])


def column_label(space: Space, column: int) -> str:
    """A factor's name; for one of several cases, with the branch: `lr[adam]`."""
    factor = space.factors[column]
    if len(space.columns(factor.name)) == 1:
        return factor.name
    levels = (spell(level) for condition in factor.when for level in condition.levels)
    return f"{factor.name}[{'|'.join(levels)}]"


def term_label(space: Space, term: Term) -> str:
    """Spell a term as `a^2:b`."""
    return ":".join(
        column_label(space, column) + (f"^{power}" if power > 1 else "")
        for column, power in powers(term)
    )


def term_names(text: str, names: Collection[str]) -> list[str]:
    """The factors that a term multiplies, a square's twice: `a^2:b` is a, a, b."""
    found: list[str] = []
    pieces = text.split(":")
    while pieces:
        # The longest match first, since a name may itself hold a colon.
        for count in range(len(pieces), 0, -1):
            name, power = ":".join(pieces[:count]).strip(), 1
            if name not in names and (match := re.fullmatch(r"(.+?)\s*(?:\^|\*\*)\s*(\d)", name)):
                name, power = match[1], int(match[2])
            if name in names and 1 <= power <= MAX_POWER:
                break
        else:
            raise DoeError(
                f'the term "{text}" is not made of factors. {suggestion(name, names)} '
                f"Terms are spelt a, a:b and a^2, with powers up to {MAX_POWER}."
            )
        found += [name] * power
        pieces = pieces[count:]
    return found


def parse_terms(space: Space, texts: Iterable[str]) -> list[Term]:
    """Terms as users spell them, in the order given, each once."""
    terms: dict[Term, Term] = {}
    for text in texts:
        named = Counter(term_names(text, space.names))
        for columns in product(*map(space.columns, named)):
            term: Term = ()
            for column, power in zip(columns, named.values(), strict=True):
                if power > 1 and not (factor := space.factors[column]).numeric:
                    raise DoeError(
                        f'the term "{text}" takes a power of {factor.name}, which is categorical. '
                        f"The term {factor.name} already covers all its levels."
                    )
                term += (column,) * power
            terms.setdefault(tuple(sorted(term)), term)
    return list(terms.values())
