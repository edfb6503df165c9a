"""Rows collapsed to cells: one for each combination of settings and blocks.

Least squares on the cell means, weighted by their counts, equals least squares on the rows, and
costs far less where settings repeat.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from doe_ml.results.results import Results
from doe_ml.study.domains import Categories, Floats, Ints
from doe_ml.study.space import Factor, Space
from doe_ml.study.terms import Term

MAX_BLOCK_LEVELS = 500  # a larger block is not fitted, which costs only precision


@dataclass(frozen=True)
class PureError:
    """The variation among repeats of the same settings."""

    ss: float
    df: int


@dataclass(frozen=True)
class Cells:
    """The rows that succeeded, in an order that does not depend on the order they came in."""

    space: Space  # the factors, then each block as a categorical factor
    factors: int  # how many of its columns are factors
    coded: Floats  # (cells, columns)
    point: Ints  # each cell's design point
    replicate: Ints  # each cell's combination of blocks
    cell: Ints  # each row's cell
    response: Floats  # each row's response
    overlap: float | None

    @property
    def rows(self) -> int:
        return len(self.response)

    @cached_property
    def blocks(self) -> list[Term]:
        return [(column,) for column in range(self.factors, len(self.space.factors))]

    @cached_property
    def points(self) -> Floats:
        """The distinct design points, with the blocks averaged over."""
        points = self.coded[np.unique(self.point, return_index=True)[1]]
        points[:, self.factors :] = np.nan
        return points

    @cached_property
    def replicates(self) -> int:
        return int(self.replicate.max()) + 1

    @cached_property
    def centre(self) -> float:
        return float(self.response.mean())

    @cached_property
    def centred(self) -> Floats:
        """Centring first keeps the digits of a response such as 1000000000000.4."""
        return self.response - self.centre

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.cell)

    @cached_property
    def means(self) -> Floats:
        """Each cell's mean of the centred response."""
        return np.bincount(self.cell, self.centred) / self.counts

    @cached_property
    def within(self) -> Floats:
        """The sum of squares about each cell's mean."""
        return np.bincount(self.cell, (self.centred - self.means[self.cell]) ** 2).astype(float)

    @cached_property
    def total_ss(self) -> float:
        total = self.rows * float(self.centred.var())
        return total if total > self.rounding else 0.0

    @cached_property
    def rounding(self) -> float:
        """A sum of squares below this is floating-point rounding, and counts as zero."""
        digits_lost = 4 * np.finfo(float).eps * np.abs(self.response).max()
        return self.rows * float(digits_lost**2 + 1e-23 * self.centred.var())

    @cached_property
    def pure_error(self) -> PureError:
        """The error within blocks, as in R, and across them too where they share the points."""
        ss, df = float(self.within.sum()), self.rows - len(self.coded)
        departures, across_df = self.departures
        if across_df > df or self.paired:
            ss, df = ss + float(self.counts @ departures**2), df + across_df
        return PureError(ss if ss > self.rounding else 0.0, df)

    @property
    def paired(self) -> bool:
        """Whether the blocks share enough design points to show how effects vary over them."""
        return 2 * self.departures[1] >= max(len(self.points) - 1, 1)

    @property
    def repeats_are_identical(self) -> bool:
        """Whether repeats always tie, and are too many to do so by chance."""
        return self.pure_error.ss == 0 and 2 * self.pure_error.df >= len(self.points)

    @cached_property
    def departures(self) -> tuple[Floats, int]:
        """What is left of each cell mean after its point and its blocks, and the df of that."""
        df = len(self.coded) - len(self.points)
        if df == 0:
            return np.zeros(len(self.coded)), 0
        left = self._without_points(self.means)
        if not self.blocks:
            return left, df
        from scipy import sparse

        cells = np.arange(len(self.coded))
        labels = self.coded[:, self.factors :].T.astype(np.intp)
        ones = np.ones(len(cells))
        dummies = sparse.hstack([sparse.csr_array((ones, (cells, one))) for one in labels]).tocsr()
        weighted = sparse.diags_array(self.counts.astype(float)) @ dummies
        totals = sparse.csr_array((ones, (self.point, cells))) @ weighted
        per_point = sparse.diags_array(1 / np.bincount(self.point, self.counts))
        normal = (dummies.T @ weighted - totals.T @ per_point @ totals).toarray()
        sizes, axes = np.linalg.eigh(normal)
        axes, sizes = axes[:, sizes > 1e-7], sizes[sizes > 1e-7]
        effects = axes @ (axes.T @ (weighted.T @ left) / sizes)
        return left - self._without_points(dummies @ effects), df - len(sizes)

    def with_response(self, response: Floats) -> "Cells":
        return replace(self, response=response)

    def _without_points(self, values: Floats) -> Floats:
        totals = np.bincount(self.point, self.counts * values)
        return values - (totals / np.bincount(self.point, self.counts))[self.point]


def collapse(results: Results) -> Cells:
    """Group the rows that succeeded into cells. There must be at least one."""
    results = results.take(results.succeeded)
    first, point = results.points
    replicate = np.zeros(len(point), dtype=np.intp)
    blocks: dict[Factor, Ints] = {}
    for name, labels in results.blocks.items():
        kinds, labels = np.unique(labels, return_inverse=True)
        replicate = np.unique(replicate * len(kinds) + labels, return_inverse=True)[1]
        if 1 < len(kinds) <= MAX_BLOCK_LEVELS:
            blocks[Factor(name, Categories(tuple(range(len(kinds)))), role="context")] = labels

    key = point * (replicate.max() + 1) + replicate
    order = np.argsort(results.response)
    # Packed into one integer, a plain sort does the work of a slow stable one.
    key = np.unique(key, return_inverse=True)[1] if replicate.any() else key
    cell, position = np.divmod(np.sort(key[order] * len(key) + np.arange(len(key))), len(key))
    order = order[position]
    rows = order[np.flatnonzero(np.diff(cell, prepend=-1))]
    return Cells(
        space=replace(results.space, factors=(*results.space.factors, *blocks)),
        factors=len(results.space.factors),
        coded=np.column_stack(
            [results.coded[first[point[rows]]], *(labels[rows] for labels in blocks.values())]
        ),
        point=point[rows],
        replicate=replicate[rows],
        cell=cell,
        response=results.response[order],
        overlap=results.overlap,
    )
