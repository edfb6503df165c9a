"""Telling other metrics from factors. A random search's settings differ in every row too."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from doe_ml.study.domains import Floats
from doe_ml.tables.infer.columns import Column, combinations_of, count_combinations
from doe_ml.tables.infer.names import hint
from doe_ml.tables.infer.tuned import unevenness

MAX_USUAL_REPEATS = 5  # more rows at each point of a grid suggest a search within it


def find_measurements(
    columns: Sequence[Column],
    factors: Sequence[Column],
    blocks: Sequence[Column],
    response: Floats,
    after_response: Collection[str],
) -> set[str]:
    """The names of those `columns` that were measured. `factors` are known to have been set."""
    numbers = [column for column in columns if column.mostly_numbers]
    named = [column for column in numbers if hint(column.name) == "measurement"]
    scattered = [column for column in numbers if not column.repeats and len(column.levels) > 3]
    unnamed = [column for column in columns if column not in named]
    plan = [*factors, *(column for column in unnamed if column not in scattered)]
    # Settings are usually written before results. That counts only if this table does so.
    surely_set = [*plan, *(column for column in unnamed if hint(column.name) == "setting")]
    settings_first = any(column.name not in after_response for column in (*factors, *unnamed))
    settings_first &= not any(column.name in after_response for column in surely_set)

    def measured(column: Column) -> bool:
        if column in named:
            return column in scattered or not _varied_by_plan(column, plan, blocks)
        if hint(column.name) == "setting" or len(column.levels) <= 3:
            return False
        others = [other for other in (*plan, *blocks) if other is not column]
        copies = _copies_of_full_grid(others)
        if column not in scattered:
            # A full grid leaves room for one more factor only if that is balanced within it.
            return copies == 1 and bool(np.ptp(column.counts))
        return (
            (settings_first and column.name in after_response)
            or (len(others) > 1 and 0 < copies <= MAX_USUAL_REPEATS)
            or _tracks(column, response)
        )

    return {column.name for column in numbers if measured(column)}


def _varied_by_plan(column: Column, plan: Sequence[Column], blocks: Sequence[Column]) -> bool:
    """Whether a column that is named like a result, such as `time`, was in fact set."""
    others = [*plan, *blocks]
    if not others:
        return column.repeats
    # It takes most of its levels at each combination of the others ...
    room = len(column.levels) * count_combinations(*others)
    crossed = count_combinations(column, *others) >= 0.75 * room
    if crossed or not plan or not column.numeric or not column.filled.all():
        return crossed
    # ... or, as in a fraction or a composite design, is balanced against each of them.
    values = column.spread(np.array(column.levels, dtype=float))
    values -= values.mean()
    slack = 1e-6 * np.abs(values).max()
    return all(np.abs(np.bincount(other.codes + 1, values)).max() <= slack for other in plan)


def _copies_of_full_grid(columns: Sequence[Column]) -> int:
    """How often each combination of levels occurs, if nearly all do and equally often; else 0."""
    if not columns:
        return 0
    cells, count = combinations_of(columns, len(columns[0].codes))
    copies = np.bincount(cells)
    # A column with blanks is nested, and does not multiply the grid.
    grid = math.prod(len(column.levels) for column in columns if column.filled.all())
    usual = int(np.median(copies))
    return usual if 10 * count >= 9 * grid and (copies == usual).mean() >= 0.9 else 0


def _tracks(column: Column, response: Floats) -> bool:
    """Whether a column moves with the response, and was not drawn evenly as settings are."""
    both = column.filled & np.isfinite(response)
    distinct, ranks = np.unique(response[both], return_inverse=True)
    if not column.numeric or len(distinct) < 4 or np.ptp(column.codes[both]) == 0:
        return False
    closeness = abs(np.corrcoef(column.codes[both], ranks)[0, 1])
    return bool(closeness > 0.98 and unevenness(column) < 0.05)
