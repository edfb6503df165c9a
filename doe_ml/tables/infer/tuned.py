"""Whether a table's points look planned, or chosen by a tuner that saw the results.

A plan, a grid and a random search spread each factor evenly, whatever the response. A tuner
crowds into the ground that scores well. Nothing here depends on the order of the rows.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from doe_ml.study.domains import Floats, Ints
from doe_ml.tables.infer.columns import Column, combinations_of

FALSE_ALARMS = 0.05  # the share of random searches that may be taken for a tuner's


def looks_tuned(factors: Sequence[Column], score: Floats) -> bool:
    """Test whether points crowd as a tuner's do. Higher `score` is better; omit parents."""
    listed = all(column.listed for column in factors)
    grid = math.prod(len(column.levels) for column in factors)
    # Where each combination was tried often, or most were tried at all, none was passed over.
    if listed and 3 * grid <= len(score):
        return False
    points, count = combinations_of(factors, len(score))
    if listed and (3 * count <= len(score) or 2 * count >= grid):
        return False
    one_each = np.empty(count, dtype=np.intp)
    one_each[points] = np.arange(len(points))
    distinct = [column.recoded(column.codes[one_each]) for column in factors]
    if _one_at_a_time(distinct):
        return False
    ranks = _ranks(score, points)
    chances = [_crowding(column, ranks) for column in distinct]
    # Fisher's method, since a tuner narrows several factors a little each.
    evidence = -2 * np.log(np.maximum(chances, 1e-300)).sum()
    return bool(special.chdtrc(2 * len(chances), evidence) < FALSE_ALARMS)


def unevenness(column: Column) -> float:
    """The chance of numbers this far from uniform, on the linear or log scale that suits them.

    Kuiper's test, which sees a crowd in mid-range as well as one at an end, in the small-sample
    form of Stephens (1970).
    """
    values, rows = np.array(column.levels, dtype=float), column.counts.sum()
    share = (np.cumsum(column.counts) - column.counts / 2) / rows
    distance = min(
        np.ptp(np.interp(scale, scale[[0, -1]], share[[0, -1]]) - share)
        for scale in ([values, np.log(values)] if values[0] > 0 else [values])
    )
    root = math.sqrt(rows)
    statistic = (distance + 1 / rows) * (root + 0.155 + 0.24 / root)
    if statistic < 0.5:  # where the series converges slowly, to 1
        return 1.0
    squares = (statistic * np.arange(1, 11)) ** 2
    return float(2 * np.sum((4 * squares - 1) * np.exp(-2 * squares)))


def _crowding(column: Column, ranks: Floats) -> float:
    """The chance that a plan or a random search would favour some values as much."""
    counts = column.counts
    symmetric = column.numeric and counts.max() > 1 and np.array_equal(counts, counts[::-1])
    if len(counts) < 2 or symmetric:  # as a grid is, and a composite design
        return 1.0
    if not column.listed:
        return unevenness(column)
    excess, ranks = counts - counts.mean(), ranks[column.filled]
    if excess[column.codes[column.filled]] @ (ranks - ranks.mean()) <= 0:
        return 1.0  # the favoured levels are not the better ones
    return float(special.chdtrc(len(counts) - 1, excess @ excess / counts.mean()))


def _ranks(score: Floats, points: Ints) -> Floats:
    """The rank of each point's mean score; a point that failed comes last."""
    means = np.bincount(points, np.nan_to_num(score, nan=np.nanmin(score))) / np.bincount(points)
    return np.unique(means, return_inverse=True)[1].astype(float)


def _one_at_a_time(factors: Sequence[Column]) -> bool:
    """Whether every point is within one change of the same baseline."""
    changes = np.sum([c.filled & (c.codes != c.counts.argmax()) for c in factors], axis=0)
    return len(factors) > 1 and bool(changes.max() <= 1)
