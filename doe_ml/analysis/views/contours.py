"""The reported surface on a grid, in slices through the winner."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.winner.surface import Surface
from doe_ml.study.domains import Floats

GRID_POINTS = 41
MOST_AXES = 3


@dataclass(frozen=True)
class Slice:
    """In coded units, with an entry or a column for each of its one or two axes."""

    columns: tuple[int, ...]
    grid: tuple[Floats, ...]
    heights: Floats  # indexed by the first axis, then the second
    trials: Floats  # those of the winner's branch that lie within the grid
    responses: Floats
    winner: Floats
    optimum: Floats | None  # the surface's own, where it has one within the grid


def slices(findings: Findings) -> list[Slice]:
    """For each pair of the surface's leading factors, over the region that it was fitted to."""
    surface, results = findings.surface, findings.workings.results
    if surface is None or len(set(surface.factors)) < len(surface.factors):
        return []
    space = results.space
    winner = space.encode(space.cross([findings.workings.winner])[:1])[0]
    columns = [min(space.columns(n), key=lambda c: np.isnan(winner[c])) for n in surface.factors]
    parents = [column for column in space.parents if space.factors[column].role != "context"]
    in_branch = ((results.coded[:, parents] == winner[parents]) | np.isnan(winner[parents])).all(1)
    low, high = np.array(surface.extent).T
    coded = results.coded[:, columns]
    shown = in_branch & results.succeeded & ((low <= coded) & (coded <= high)).all(axis=1)
    shown &= results.stage != "confirm"  # on other seeds, and no part of the fit
    centre = np.nan_to_num(winner[columns])

    optimum = None
    wanted = "maximum" if results.maximize else "minimum"
    if surface.nature == wanted and surface.inside and not surface.near_ridge:
        point = np.linalg.solve(-2 * _curvature(surface), surface.slope).astype(float)
        optimum = point if ((low <= point) & (point <= high)).all() else None

    order = [factor.name for factor in findings.factors]
    leading = sorted(range(len(columns)), key=lambda axis: order.index(surface.factors[axis]))
    found = []
    for axes in map(list, combinations(leading[:MOST_AXES], min(len(leading), 2))):
        grid = tuple(np.linspace(low[axis], high[axis], GRID_POINTS) for axis in axes)
        points = np.tile(centre, (*map(len, grid), 1))
        points[..., axes] = np.stack(np.meshgrid(*grid, indexing="ij"), axis=-1)
        bend = np.sum(points @ _curvature(surface) * points, axis=-1)
        found.append(
            Slice(
                columns=tuple(columns[axis] for axis in axes),
                grid=grid,
                heights=surface.height + points @ surface.slope + bend,
                trials=coded[shown][:, axes],
                responses=results.response[shown],
                winner=centre[axes],
                optimum=None if optimum is None else optimum[axes],
            )
        )
    return found


def _curvature(surface: Surface) -> Floats:
    vectors = np.array(surface.eigenvectors)
    return np.asarray(vectors.T * surface.eigenvalues @ vectors)
