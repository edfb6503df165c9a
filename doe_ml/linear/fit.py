"""The linear-model core.

One QR decomposition squeezes the data into as many *coordinates* as the model has rank. They are
orthonormal, so each has the variance of one trial, and a hypothesis is a set of *directions* among
them: its df is their number, and its sum of squares is the response's squared length along them.
Empty cells, aliases and nesting need no special case, as they only remove directions.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from doe_ml.errors import DoeError
from doe_ml.linear.cells import Cells
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.terms import Coding, Term, powers, term_label

MAX_COLUMNS = 2000
RANK_TOLERANCE = 1e-7  # as in R, on columns of unit length
NULL_TOLERANCE = 1e-4  # a combination with more in the null space is not estimable
_CHUNK_VALUES = 2_000_000  # so that memory does not grow with rows times columns


class LinearModel:
    """The data, reduced for an intercept and any subset of `terms`."""

    def __init__(self, cells: Cells, coding: Coding, terms: Sequence[Term]) -> None:
        self.cells, self.coding, self.terms = cells, coding, list(terms)
        self._parts = _with_missing_margins(self.terms, coding.by_level)
        self.width = 1 + sum(coding.width(p) for parts in self._parts.values() for p in parts)
        if self.width > MAX_COLUMNS:
            widest = term_label(cells.space, max(self.terms, key=coding.width))
            raise DoeError(
                f"the model needs {self.width:,} columns, and the limit is {MAX_COLUMNS:,}. "
                f"Its widest term is {widest}; leave that out with --factors or --terms."
            )
        spans = coding.spans([part for parts in self._parts.values() for part in parts])
        self._spans = {
            term: [column for part in parts for column in spans[part]]
            for term, parts in self._parts.items()
        }

        triangle = self._triangle()
        lengths = np.linalg.norm(triangle[:, :-1], axis=0)
        self.lengths = np.where(lengths > 1e-9, lengths, 1.0)
        left, sizes, right = _decompose(triangle[:, :-1] / self.lengths)
        self.design: Floats = sizes[:, None] * right  # (coordinates, columns), of unit length
        self.response: Floats = left.T @ triangle[:, -1]
        self.to_coordinates: Floats = (right / self.lengths).T / sizes  # (columns, coordinates)
        beyond = triangle[:, -1] - left @ self.response
        self.beyond_ss = float(beyond @ beyond + cells.within.sum())

    def fit(self, terms: Iterable[Term] | None = None) -> "Fit":
        return Fit(self, tuple(self.terms if terms is None else terms))

    def columns(self, terms: Iterable[Term]) -> list[int]:
        return [column for term in terms for column in self._spans[term]]

    def matrix(self, terms: Iterable[Term], coded: Floats) -> Floats:
        """An intercept and the columns of `terms`, at any points."""
        return self.coding.matrix(self.parts(terms), coded)

    def parts(self, terms: Iterable[Term]) -> list[Term]:
        """The terms, each followed by the margins that it stands in for."""
        return [part for term in terms for part in self._parts[term]]

    def chunks(self) -> Iterator[tuple[slice, Floats]]:
        """The model matrix of the cells, a bounded piece at a time."""
        step = max(_CHUNK_VALUES // self.width, 2 * self.width)
        if len(self.cells.coded) <= step:
            yield slice(None), self._whole
            return
        for start in range(0, len(self.cells.coded), step):
            cells = slice(start, start + step)
            yield cells, self.matrix(self.terms, self.cells.coded[cells])

    @cached_property
    def _whole(self) -> Floats:
        return self.matrix(self.terms, self.cells.coded)

    def directions(self, terms: Iterable[Term], beyond: Floats) -> Floats:
        """The directions that the terms add to an orthonormal basis."""
        columns = self.design[:, self.columns(terms)]
        return _decompose(columns - beyond @ (beyond.T @ columns))[0]

    def ss(self, directions: Floats) -> float:
        ss = float(np.sum((self.response @ directions) ** 2))
        return ss if ss > self.cells.rounding else 0.0

    def _triangle(self) -> Floats:
        triangle = np.empty((0, self.width + 1))
        for cells, matrix in self.chunks():
            done, weights = len(triangle), np.sqrt(self.cells.counts[cells])
            stacked = np.empty((done + len(matrix), self.width + 1), order="F")
            stacked[:done] = triangle
            np.multiply(matrix, weights[:, None], out=stacked[done:, :-1])
            stacked[done:, -1] = weights * self.cells.means[cells]
            # LAPACK's recursive QR is several times faster on tall matrices than NumPy's.
            packed = lapack.dgeqrt(min(32, *stacked.shape), stacked, overwrite_a=True)[0]
            triangle = np.triu(packed[: self.width + 1])
        return triangle


@dataclass(frozen=True)
class Residuals:
    """The fitted value and leverage of each cell."""

    fitted: Floats  # centred, like the cell means
    leverage: Floats  # of one row of the cell


class Fit:
    """Least squares on an intercept and some of a model's terms."""

    def __init__(self, model: LinearModel, terms: tuple[Term, ...]) -> None:
        self.model, self.cells, self.terms = model, model.cells, terms
        self._columns = [0, *model.columns(terms)]
        self._position = {column: index for index, column in enumerate(self._columns)}
        self.basis, sizes, self._row_space = _decompose(model.design[:, self._columns])
        self.rank = len(sizes)
        self.df = self.cells.rows - self.rank
        self._lengths = model.lengths[self._columns]
        self._estimators: Floats = (self._row_space / self._lengths).T / sizes @ self.basis.T
        self.coefficients: Floats = self._estimators @ model.response
        self.unexplained: Floats = self.remainder(model.response)
        rss = model.beyond_ss + float(self.unexplained @ self.unexplained)
        self.rss = rss if rss > self.cells.rounding else 0.0

    @property
    def full_rank(self) -> bool:
        return self.rank == len(self._columns)

    def remainder(self, vectors: Floats) -> Floats:
        """Return the part of the vectors that is orthogonal to this fit's columns."""
        return vectors - self.basis @ (self.basis.T @ vectors)

    def explained_by(self, terms: Collection[Term], ignoring: Collection[Term] = ()) -> Floats:
        """The directions that `terms` add to the fit's other terms, apart from `ignoring`."""
        if not self.full_rank:
            left_out = {*terms, *ignoring}
            return self.model.fit(t for t in self.terms if t not in left_out).added_by(terms)
        ignored = self.positions(ignoring)
        return np.linalg.qr(self._estimators[ignored + self.positions(terms)].T).Q[
            :, len(ignored) :
        ]

    def added_by(self, terms: Iterable[Term]) -> Floats:
        """The directions that further terms of the model would add."""
        return self.model.directions(terms, beyond=self.basis)

    def positions(self, terms: Iterable[Term]) -> list[int]:
        """Where the terms stand among the coefficients."""
        return [self._position[column] for column in self.model.columns(terms)]

    def estimators(self, positions: Sequence[int] | slice = slice(None)) -> Floats:
        """Return the weights that give each coefficient. Shape (coordinates, coefficients)."""
        return self._estimators[positions].T

    def matrix(self, coded: Floats) -> Floats:
        return self.model.matrix(self.terms, coded)

    def predict(self, coded: Floats) -> Floats:
        """Predict the response. NaN in a point averages over that factor or block."""
        return self.matrix(coded) @ self.coefficients + self.cells.centre

    def estimable(self, rows: Floats, positions: Sequence[int] | slice = slice(None)) -> Mask:
        """Mark the combinations of the coefficients that are estimable."""
        if self.full_rank:
            return np.ones(len(rows), dtype=bool)
        return np.asarray(np.linalg.norm(self.null_part(rows, positions), axis=1) < NULL_TOLERANCE)

    def null_part(self, rows: Floats, positions: Sequence[int] | slice = slice(None)) -> Floats:
        """Project each combination on the design's null space, in units of one trial."""
        scaled = np.zeros((len(rows), len(self._columns)))
        scaled[:, positions] = rows / self._lengths[positions] * self._lengths[0]
        return scaled - scaled @ self._row_space.T @ self._row_space

    @cached_property
    def residuals(self) -> Residuals:
        fitted, leverage = np.empty((2, len(self.cells.coded)))
        to_basis = self.model.to_coordinates @ self.basis
        for cells, matrix in self.model.chunks():
            rows = matrix @ to_basis
            fitted[cells] = rows @ (self.model.response @ self.basis)
            leverage[cells] = np.einsum("ij,ij->i", rows, rows)
        return Residuals(fitted, leverage)

    @cached_property
    def row_residuals(self) -> Floats:
        return self.cells.centred - self.residuals.fitted[self.cells.cell]


def _decompose(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """The singular value decomposition, without the directions that are only rounding."""
    left, sizes, right = np.linalg.svd(matrix, full_matrices=False)
    rank = int(np.sum(sizes > RANK_TOLERANCE))
    return left[:, :rank], sizes[:rank], right[:rank]


def _with_missing_margins(terms: list[Term], by_level: Collection[int]) -> dict[Term, list[Term]]:
    """Each term, with the margins that it stands in for.

    Without a term `cask`, `batch:cask` means cask within batch, so it takes that term's columns.
    """
    covered = {frozenset(powers(term)) for term in terms}
    parts = {term: [term] for term in terms}
    for term in sorted(terms, key=len):
        removable = [column for column in term if column in by_level]
        for size in range(1, min(len(removable), len(set(term)) - 1) + 1):
            for removed in combinations(removable, size):
                margin = tuple(column for column in term if column not in removed)
                if (key := frozenset(powers(margin))) not in covered:
                    covered.add(key)
                    parts[term].append(margin)
    return parts
