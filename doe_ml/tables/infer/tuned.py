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
STRATIFIED = 0.002  # so low, as `unevenness` takes the kinder of two scales
SHORT = 50  # a tuner's first points are drawn at random, so fewer than this need not crowd


def looks_tuned(factors: Sequence[Column], score: Floats, unless_planned: bool = False) -> bool:
    """Test whether points crowd as a tuner's do. Higher `score` is better; omit parents.

    With `unless_planned`, a short table must also be more even than random draws are.
    """
    # Beside other factors, numbers that never recur were drawn, however few they are.
    drawn = any(c.numeric and 4 < len(c.levels) == c.counts.sum() for c in factors)
    listed = all(column.listed for column in factors) and not (drawn and len(factors) > 1)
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
    if unless_planned and count < SHORT:
        return not _evener_than_draws(distinct)
    ranks = _ranks(score, points)
    return _jointly([_crowding(column, ranks) for column in distinct]) < FALSE_ALARMS


def _jointly(chances: Sequence[float]) -> float:
    """Fisher's method, since a tuner narrows several factors a little each."""
    evidence = -2 * np.log(np.maximum(chances, 1e-300)).sum()
    return float(special.chdtrc(2 * len(chances), evidence))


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


def _evener_than_draws(factors: Sequence[Column]) -> bool:
    """Whether ranges are stratified as in a hypercube, or else levels balanced as in a fraction."""
    if ranges := [c for c in factors if c.numeric and not c.repeats and len(c.levels) > 4]:
        return _jointly([1 - unevenness(column) for column in ranges]) < STRATIFIED
    statistic, df = 0.0, 0
    for column in factors:
        counts = column.counts
        # A composite or optimal design favours some numbers, but alike at both ends.
        even = (counts + counts[::-1]) / 2 if column.numeric else counts.mean()
        statistic += ((counts - even) ** 2 / even).sum()
        df += len(counts) // 2 if column.numeric else len(counts) - 1
    return bool(special.chdtr(df, statistic) < FALSE_ALARMS)


def _ranks(score: Floats, points: Ints) -> Floats:
    """The rank of each point's mean score; a point that failed comes last."""
    means = np.bincount(points, np.nan_to_num(score, nan=np.nanmin(score))) / np.bincount(points)
    return np.unique(means, return_inverse=True)[1].astype(float)


def _one_at_a_time(factors: Sequence[Column]) -> bool:
    """Whether every point is within one change of the same baseline."""
    changes = np.sum([c.filled & (c.codes != c.counts.argmax()) for c in factors], axis=0)
    return len(factors) > 1 and bool(changes.max() <= 1)
