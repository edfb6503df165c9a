"""The models by which plans are chosen and judged."""

from collections.abc import Iterable, Sequence

import numpy as np

from doe_ml.study.domains import Floats
from doe_ml.study.terms import Coding, Term

CHUNK_CELLS = 2_000_000


def second_order_terms(coding: Coding) -> tuple[list[Term], list[Term], list[Term]]:
    """The main effects, the squares and the two-factor interactions."""
    second = coding.terms(2)
    return (
        coding.terms(1),
        [term for term in second if term[0] == term[1]],
        [term for term in second if term[0] != term[1]],
    )


def parameters(coding: Coding, terms: Iterable[Term]) -> int:
    """The columns of a model, its intercept included."""
    return 1 + sum(map(coding.width, terms))


def information(coding: Coding, terms: Sequence[Term], coded: Floats) -> Floats:
    """X'X, summed in chunks so that a million points need little memory."""
    size = parameters(coding, terms)
    total, step = np.zeros((size, size)), max(CHUNK_CELLS // size, 1)
    for first in range(0, len(coded), step):
        model = coding.matrix(terms, coded[first : first + step])
        total += model.T @ model
    return total


def inestimable(coding: Coding, terms: Sequence[Term], gram: Floats) -> list[Term]:
    """The terms that take part in a linear dependence among the columns behind `gram`."""
    scale = np.sqrt(np.diag(gram))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    involved = np.linalg.norm(vectors[:, values < 1e-11 * values[-1]], axis=1) > 1e-5
    return [term for term, span in coding.spans(terms).items() if involved[span].any()]
