"""The surrogate along one factor through the winner, and the trials that lie on that line."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from doe_ml.analysis.effects.penalties import Trace, in_line
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.views.curves import MOST_LINES, Curve
from doe_ml.results.divergence import without_diverged
from doe_ml.study.domains import Floats
from doe_ml.study.space import distinct_rows


@dataclass(frozen=True)
class Runs:
    """An entry for each level and replicate that was run, averaged over the contexts."""

    coded: Floats
    response: Floats  # NaN where a trial failed
    stage: NDArray[np.str_]


def slice_along(predictor: Predictor, trace: Trace) -> Curve:
    mean, low, high = predictor.predict(trace.points)
    return Curve(trace.levels, mean, low, high, predicted=np.isfinite(mean))


def slices_by_context(predictor: Predictor, trace: Trace, column: int) -> dict[float, Curve]:
    """A slice for each level of a context's column; none where there are too many to draw."""
    results = predictor.results
    levels = np.unique(results.coded[results.succeeded, column])
    if not 1 < len(levels := levels[~np.isnan(levels)]) <= MOST_LINES:
        return {}
    return {
        level: slice_along(predictor.within(results.coded[:, column] == level), trace)
        for level in levels.tolist()
    }


def runs_along(predictor: Predictor, trace: Trace) -> Runs:
    """The trials whose other factors are as they are in the trace."""
    results = without_diverged(predictor.results)
    coded = results.coded[:, ~results.space.is_context]
    own = coded[:, trace.column]
    nearest = np.searchsorted((trace.levels[1:] + trace.levels[:-1]) / 2, own)
    lined = in_line(coded, trace.points[nearest], [trace.column])
    # A context in which nothing has worked is no part of the average.
    alive = np.bincount(results.context, results.succeeded) > 0
    rows = np.flatnonzero(lined & ~np.isnan(own) & alive[results.context] & ~results.pruned)
    stage = np.unique(results.stage[rows], return_inverse=True)[1]
    first, run = distinct_rows(np.column_stack([own[rows], results.replicate[rows], stage]))
    cells, cell = distinct_rows(np.column_stack([run, results.context[rows]]))
    means = np.bincount(cell, results.response[rows]) / np.bincount(cell)
    whole = np.bincount(run[cells]) == alive.sum()
    response = np.bincount(run[cells], means)[whole] / alive.sum()
    return Runs(own[rows[first[whole]]], response, results.stage[rows[first[whole]]])
