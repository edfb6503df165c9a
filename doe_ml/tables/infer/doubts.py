"""The last check of inferred factors: a column that may or may not be one needs `--factors`."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from doe_ml.results.results import Note
from doe_ml.study.domains import Floats
from doe_ml.study.levels import spell
from doe_ml.tables.infer import roles
from doe_ml.tables.infer.columns import Column, count_combinations
from doe_ml.tables.infer.dates import is_dated
from doe_ml.tables.infer.draws import unlike_draws
from doe_ml.tables.infer.measured import Layout, in_doubt
from doe_ml.tables.infer.names import hint
from doe_ml.tables.infer.notes import date_notes

WIDEST = 10_000  # larger numbers are more often those of jobs than the widths of layers


def check_roles(
    factors: Sequence[Column],
    inferred: Sequence[Column],
    blocks: Sequence[Column],
    left_out: Mapping[str, str],
    response: tuple[str, Floats],
    layout: Layout,
) -> list[Note]:
    """Raise `TableError` if any of the `inferred` columns is in doubt, or else note the dates."""
    labels = [c for c in inferred if left_out.get(c.name) == roles.LABEL and not hint(c.name)]
    dated = [column for column in labels if column.repeats and column.listed and is_dated(column)]
    doubtful = [column for column in dated if factors and _crossed(column, [*factors, *blocks])]
    if len(factors) > 1 and not layout.fixed:
        unnamed = [column for column in factors if column in inferred and not hint(column.name)]
        # A plain table's text is among the factors only if its name says that it is a setting.
        suspects = [column for column in unnamed if layout.exported or column.mostly_numbers]
        doubtful += [c for c in suspects if _may_label_runs(c, c is factors[0])]
        ranges = [c for c in unnamed if c.numeric and not c.repeats and c not in doubtful]
        if not layout.exported:  # a sweep may be a tuner's, and has its settings together anyway
            order = [n for n in layout.order if n == response[0] or n not in left_out]
            late = order[max(order.index(response[0]) - 1, 0) :]
            doubtful += unlike_draws(ranges, factors, response[1], late)
    if doubtful:
        candidates = dict.fromkeys(column.name for column in (*factors, *doubtful))
        raise in_doubt([column.name for column in doubtful], list(candidates))
    return date_notes([column.name for column in dated])


def _crossed(column: Column, others: Sequence[Column]) -> bool:
    """Whether every setting was run at each of its levels, as at each dated version of a model."""
    return count_combinations(column, *others) == len(column.levels) * count_combinations(*others)


def _may_label_runs(column: Column, first: bool) -> bool:
    """Whether each row has a word of its own, or an unround number that is large or only rises.

    A column that is not the `first` may well be a width, drawn from one power of two to the next.
    """
    if not column.mostly_numbers:
        prose = all(re.search(r"\w \w", spell(level)) for level in column.levels)
        return roles.names_rows(column) and not prose
    if not roles.numbers_rows(column) or not any(n % 5 and n % 8 and n > 20 for n in column.levels):
        return False
    least, most = column.levels[0], column.levels[-1]
    large = least > max(1000, most / (2 if first or least > WIDEST else 1.5))
    return large or len(set(np.diff(column.codes))) == 1
