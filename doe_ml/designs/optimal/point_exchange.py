"""The search for a D-optimal design: exchange one run at a time while the determinant grows.

On a small lattice a run may become any other point (the modified Fedorov algorithm of Cook and
Nachtsheim 1980). On a large one it changes one factor at a time (the coordinate exchange of
Meyer and Nachtsheim 1995). A prior precision on some terms makes the criterion the Bayesian one
of DuMouchel and Jones (1994), which also serves where there are more terms than runs.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.optimal.lattice import Lattice
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.space import distinct_rows
from doe_ml.study.terms import Coding, Term

FLAT = 1e-3  # the precision of a term without a prior; it lets a singular start recover
LEAST_GAIN = 1e-4
CENTRE_PULL = 2.0  # holds a factor to within a run or two of its share at the centre
MOST_SWEEPS = 30
MOST_STARTS = 200
MOST_COLUMNS = 1_000
MOST_CELLS = 2_000_000  # of model matrix held at once

# Effort is counted in multiplications rather than seconds, so that every machine finds the same
# design. Visiting a run costs about this many besides, in NumPy's overhead.
VISIT = 400_000
FIRST_START = 6e9  # the first start may go on this long, whatever the effort allowed


@dataclass(frozen=True)
class PointExchange:
    """What to look for. `priors` gives each term of the model its prior precision.

    The levels of the `even` columns share the runs equally. The `centred` columns keep about a
    third of their runs between their ends, although interactions draw every run to a corner.
    """

    lattice: Lattice
    coding: Coding
    priors: Mapping[Term, float]
    even: Sequence[int] = ()
    centred: Sequence[int] = ()

    def best(self, runs: int, effort: float, rng: np.random.Generator) -> Floats:
        """The best distinct points found from as many random starts as the effort allows."""
        if runs >= len(self.lattice.points):
            return self.lattice.points
        if len(self._precision) > MOST_COLUMNS:
            return self._start(runs, rng)
        found: list[tuple[float, Floats]] = []
        spent = 0.0
        while spent < effort and len(found) < MOST_STARTS:
            design = self._start(runs, rng)
            spent += self._improve(design, rng)
            # Rounded, so that equally good designs are not told apart by a machine's last digit.
            score = np.linalg.slogdet(self._information(self._matrix(design)))[1]
            score -= CENTRE_PULL / runs * np.sum(self._inwardness(design).sum(axis=0) ** 2)
            found.append((round(float(score), 6), design))
        return max(found, key=lambda scored: scored[0])[1]

    def _start(self, runs: int, rng: np.random.Generator) -> Floats:
        """Random points, taken from each of the even groups in turn."""
        order = rng.permutation(len(self._groups))
        turn = np.empty(len(order), dtype=np.intp)
        for group in range(self._groups.max() + 1):
            members = self._groups[order] == group
            turn[members] = np.arange(members.sum())
        return self.lattice.points[order[np.argsort(turn, kind="stable")[:runs]]]

    def _improve(self, design: Floats, rng: np.random.Generator) -> float:
        """Exchange the design's runs in place until none gains. Returns the effort spent."""
        model = np.ascontiguousarray(self._matrix(design))
        taken = {point.tobytes() for point in design}
        surplus = self._inwardness(design).sum(axis=0)
        spent = 0.0
        for _ in range(MOST_SWEEPS):
            moved = False
            spent += VISIT * (4 + len(self.priors) / 4)  # for building the model's columns
            # Inverted afresh for each sweep, as updates drift.
            inverse = np.asarray(np.linalg.inv(self._information(model)), dtype=float)
            for run, (points, rows) in enumerate(self._moves(design, rng)):
                spent += VISIT + rows.size * (len(inverse) + 50)
                if spent > FIRST_START:
                    return spent
                gains = _gains(inverse, model[run], rows)
                if self.centred:
                    after = surplus + self._inwardness(points) - self._inwardness(design[run])
                    strain = np.einsum("ij,ij->i", after, after) - surplus @ surplus
                    gains -= CENTRE_PULL / len(design) * strain
                gains = gains.round(7)  # ties then go to the first, on every machine
                while len(gains) and gains[move := gains.argmax()] > LEAST_GAIN:
                    if points[move].tobytes() in taken:
                        gains[move] = 0
                        spent += VISIT / 20
                        continue
                    _update(inverse, rows[move], +1)
                    _update(inverse, model[run], -1)
                    taken ^= {design[run].tobytes(), points[move].tobytes()}
                    design[run], model[run], moved = points[move], rows[move], True
                    surplus = after[move] if self.centred else surplus
                    break
            if not moved:
                break
        return spent

    def _moves(self, design: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        """For each run, the points that it may become, and their rows of the model matrix."""
        space, points = self.lattice.space, self.lattice.points
        if self._all_rows is not None:
            for run in design:
                if self.even:
                    mine = np.isclose(points[:, self.even], run[self.even], equal_nan=True).all(1)
                    yield points[mine], self._all_rows[mine]
                else:
                    yield points, self._all_rows
            return
        columns, levels = self._steps
        batch = max(MOST_CELLS // (len(columns) * len(self._precision)), 1)
        for first in range(0, len(design), batch):
            runs = design[first : first + batch]
            # A factor that a move brings into being starts at a random level.
            drawn = np.column_stack([rng.choice(f.domain.grid(), len(runs)) for f in space.factors])
            near = np.repeat(np.where(np.isnan(runs), drawn, runs)[:, None], len(columns), axis=1)
            near[:, np.arange(len(columns)), columns] = levels
            near = space.mask(near.reshape(-1, len(space.factors)))
            legal = space.legal(near)
            near = near[legal]
            ends = np.cumsum(legal.reshape(len(runs), -1).sum(axis=1))[:-1]
            rows = np.ascontiguousarray(self._matrix(near))
            yield from zip(np.split(near, ends), np.split(rows, ends), strict=True)

    def _inwardness(self, coded: Floats) -> Floats:
        """Sums to 0 when a third of the runs that have the factor are between its ends."""
        size = np.abs(coded[..., self.centred])
        return (size < 1) * (2 / 3) - (size >= 1) / 3

    def _matrix(self, coded: Floats) -> Floats:
        return self.coding.matrix(list(self.priors), coded)

    def _information(self, model: Floats) -> Floats:
        return np.asarray(model.T @ model + np.diag(self._precision))

    @cached_property
    def _precision(self) -> Floats:
        widths = [1, *map(self.coding.width, self.priors)]
        return np.repeat([FLAT, *self.priors.values()], widths)

    @cached_property
    def _groups(self) -> Ints:
        return distinct_rows(self.lattice.points[:, self.even])[1]

    @cached_property
    def _all_rows(self) -> Floats | None:
        """The model matrix of the whole lattice, where trying all of it for each run is cheap."""
        work = len(self.lattice.points) * len(self._precision) ** 2
        if self.lattice.complete and (work <= 2 * VISIT or not len(self._steps[0])):
            return np.ascontiguousarray(self._matrix(self.lattice.points))
        return None

    @cached_property
    def _steps(self) -> tuple[Ints, Floats]:
        """Each column that may change, once for each level that it may change to."""
        steps = [
            (column, level)
            for column, factor in enumerate(self.lattice.space.factors)
            if column not in self.even
            for level in factor.domain.grid().tolist()
        ]
        return np.array([s[0] for s in steps], dtype=np.intp), np.array([s[1] for s in steps])


def _gains(inverse: Floats, old: Floats, rows: Floats) -> Floats:
    """The growth of the log determinant when each of `rows` takes the place of `old`."""
    weighted = inverse @ old
    added = np.einsum("ij,ij->i", rows @ inverse, rows)
    ratio = (1 + added) * (1 - old @ weighted) + (rows @ weighted) ** 2
    return np.asarray(np.log(np.maximum(ratio, 1e-12)))


def _update(inverse: Floats, row: Floats, sign: int) -> None:
    """Add or remove a run, by the Sherman-Morrison formula."""
    weighted = inverse @ row
    inverse -= weighted[:, None] * (weighted / (sign + row @ weighted))
