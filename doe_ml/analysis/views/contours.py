"""The surrogate on a grid over pairs of numeric factors, with the others as in the winner."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from doe_ml.analysis.findings import Findings
from doe_ml.study.domains import Floats

GRID_POINTS = 41
MOST_AXES = 3


@dataclass(frozen=True)
class Contour:
    """In coded units, with an entry or a column for each of its one or two axes."""

    columns: tuple[int, ...]  # in the space of choices
    grid: tuple[Floats, ...]
    predictions: Floats  # indexed by the first axis, then the second; NaN where unknown or illegal
    trials: Floats  # those of the winner's branch and compared level
    responses: Floats  # NaN where they failed
    winner: Floats
    optimum: Floats | None  # the quadratic surface's, where it has one within the ranges


def contours(findings: Findings) -> list[Contour]:
    """For each pair of the leading numeric factors that are active, or in the quadratic surface."""
    near, results, surface = (
        findings.workings.near_best,
        findings.workings.results,
        findings.surface,
    )
    if near is None:
        return []
    space, winner = results.space.choices, near.winner[0]
    traces = [
        near.traces[one.name]
        for one in findings.factors
        if one.name in near.traces
        and (one.verdict == "active" or (surface and one.name in surface.factors))
    ]
    traces = [one for one in traces if one.factor.numeric and len(one.levels) > 2]
    columns = [one.column for one in traces if not one.nested][:MOST_AXES]
    if len(columns) < (1 if surface else 2):
        return []
    coded = results.coded[:, ~results.space.is_context]
    fixed = [*space.parents, *near.predictor.arm_of(near.winner).region.held]
    shown = ~(np.abs(coded[:, fixed] - winner[fixed]) > 0).any(axis=1)
    shown &= (results.stage != "confirm") & ~np.isnan(coded[:, columns]).any(axis=1)
    shown &= ~results.pruned

    optimum, wanted = np.full(len(winner), np.nan), "maximum" if results.maximize else "minimum"
    if surface and surface.nature == wanted and surface.inside and not surface.near_ridge:
        for column in columns:
            if (factor := space.factors[column]).name in surface.stationary:
                optimum[column] = factor.domain.code([surface.stationary[factor.name]])[0]

    found = []
    for axes in map(list, combinations(columns, min(len(columns), 2))):
        grid = (np.linspace(-1, 1, GRID_POINTS),) * len(axes)
        points = np.tile(winner, (GRID_POINTS ** len(axes), 1))
        points[:, axes] = np.stack(np.meshgrid(*grid, indexing="ij"), -1).reshape(-1, len(axes))
        predictions = np.where(space.legal(points), near.predictor.predict(points)[0], np.nan)
        if np.isfinite(predictions).any():
            found.append(
                Contour(
                    columns=tuple(axes),
                    grid=grid,
                    predictions=predictions.reshape([GRID_POINTS] * len(axes)),
                    trials=coded[shown][:, axes],
                    responses=results.response[shown],
                    winner=winner[axes],
                    optimum=None if np.isnan(optimum[axes]).any() else optimum[axes],
                )
            )
    return found
