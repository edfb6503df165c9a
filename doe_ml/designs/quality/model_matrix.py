"""The models by which plans are chosen and judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.errors import StudyError
from doe_ml.study.domains import Floats
from doe_ml.study.space import Space
from doe_ml.study.terms import Coding, Term, term_label

CHUNK_CELLS = 2_000_000
ERROR_DF = 10  # with fewer degrees of freedom for error, a test has little power
MOST_EXAMINED = 600  # model columns
MOST_PRODUCTS = 2e10  # in forming X'X


@dataclass(frozen=True)
class Examined:
    """A design with its second-order model, or as much of that model as is quick to examine."""

    coding: Coding
    coded: Floats
    mains: list[Term]
    squares: list[Term]
    interactions: list[Term]
    whole: bool  # false where terms were left out for their number

    @property
    def terms(self) -> list[Term]:
        return self.mains + self.squares + self.interactions

    def columns(self, terms: Iterable[Term]) -> list[int]:
        """Where the terms' columns stand in `gram`."""
        return [column for term in terms for column in self._spans[term]]

    def information(self, terms: Sequence[Term]) -> Floats:
        """X'X of the model with an intercept and these terms."""
        columns = [0, *self.columns(terms)]
        return self.gram[np.ix_(columns, columns)]

    def inestimable(self, terms: Sequence[Term]) -> list[Term]:
        return inestimable(self.coding, terms, self.information(terms))

    def label(self, term: Term) -> str:
        return term_label(self.coding.space, term)

    @cached_property
    def gram(self) -> Floats:
        return information(self.coding, self.terms, self.coded)

    @cached_property
    def correlations(self) -> Floats:
        """Correlate the columns of `gram`; a constant one gets 0."""
        centred = self.gram - np.outer(self.gram[0], self.gram[0]) / len(self.coded)
        spread = np.diag(centred)
        scale = np.sqrt(np.where(spread > 1e-10 * len(self.coded), spread, np.inf))
        return np.asarray(centred / np.outer(scale, scale))

    @cached_property
    def _spans(self) -> dict[Term, range]:
        return self.coding.spans(self.terms)


def examine(space: Space, coded: Floats) -> Examined:
    """Pair coded points with their second-order model."""
    coding = Coding(space, coded)
    most = min(MOST_EXAMINED, (MOST_PRODUCTS / len(coded)) ** 0.5)
    parts = second_order_terms(coding)
    sizes = np.cumsum([parameters(coding, part) for part in parts])
    mains, squares, interactions = (
        part if size <= most else [] for part, size in zip(parts, sizes, strict=True)
    )
    return Examined(coding, coded, mains, squares, interactions, whole=bool(sizes[-1] <= most))


def covers_every_combination(space: Space, points: Floats) -> bool:
    """Whether the distinct points hold every legal combination of the levels that occur."""
    levels = [np.unique(column[~np.isnan(column)]) for column in points.T]
    try:
        most = len(points) * (20 if space.constraints else 1)
        return len(space.combinations(levels, most)) <= len(points)
    except StudyError:
        return False


def second_order_terms(coding: Coding) -> tuple[list[Term], list[Term], list[Term]]:
    """The main effects, the squares and the two-factor interactions."""
    second = coding.terms(2)
    return (
        coding.terms(1),
        [term for term in second if term[0] == term[1]],
        [term for term in second if term[0] != term[1]],
    )


def parameters(coding: Coding, terms: Iterable[Term]) -> int:
    """Count a model's columns, its intercept included."""
    return 1 + sum(map(coding.width, terms))


def information(coding: Coding, terms: Sequence[Term], coded: Floats) -> Floats:
    """Compute X'X, in chunks so that a million points need little memory."""
    size = parameters(coding, terms)
    total, step = np.zeros((size, size)), max(CHUNK_CELLS // size, 1)
    for first in range(0, len(coded), step):
        model = coding.matrix(terms, coded[first : first + step])
        total += model.T @ model
    return total


def inestimable(coding: Coding, terms: Sequence[Term], gram: Floats) -> list[Term]:
    """Find the terms that take part in a linear dependence among the columns of `gram`."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    involved = np.linalg.norm(vectors[:, values < 1e-11 * values[-1]], axis=1) > 1e-5
    return [term for term, span in coding.spans(terms).items() if involved[span].any()]
