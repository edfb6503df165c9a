"""Whether a column's numbers could have been drawn by a random search, as a setting's are.

Such a search draws each setting evenly, and without regard to the others. A metric bunches up,
and follows the settings.
"""

from collections.abc import Collection, Sequence

import numpy as np
from scipy import special

from doe_ml.study.domains import Floats
from doe_ml.tables.infer.columns import Column
from doe_ml.tables.infer.tuned import looks_tuned, unevenness

# The share of random searches that each test may doubt: beside the results, and among the settings.
BESIDE, AMONG = 0.01, 0.002
WIDE = 1 / 3  # the span of a proportion that was searched
MOST_ROWS = 2000  # more add time, and show flaws that do not matter


def unlike_draws(
    suspects: Sequence[Column], settings: Sequence[Column], response: Floats, late: Collection[str]
) -> list[Column]:
    """Those `suspects` that stand out from the other `settings`. A tuner's history has none.

    The `late` columns stand where a metric would: just before the response, or after it.
    """
    stems = [column.name.rstrip("0123456789") for column in settings]
    # Names such as x1 and x2 number the settings.
    suspects = [c for c in suspects if stems.count(c.name.rstrip("0123456789")) == 1]
    if not suspects or len(settings) < 2:
        return []
    rows = np.arange(len(response)) % (len(response) // MOST_ROWS + 1) == 0
    sample = {column: column.take(rows) for column in settings}
    odd = [
        column
        for column in suspects
        if len(sample[column].levels) > 3
        and min(
            _bunches(sample[column], response[rows], column.name in late),
            _follows(sample[column], [sample[c] for c in settings if c is not column]),
        )
        * len(suspects)
        < (BESIDE if column.name in late else AMONG)
    ]
    rest = [column for column in settings if column not in odd]
    if not odd or not rest or looks_tuned(rest, response) or looks_tuned(rest, -response):
        return []
    return odd


def _bunches(column: Column, response: Floats, late: bool) -> float:
    """The chance that a setting's draws would be as uneven.

    A proportion is often drawn from a beta distribution. So among the settings, one that spreads
    widely is suspect only if it also moves with the response, as a metric would.
    """
    chance, least, most = unevenness(column), column.levels[0], column.levels[-1]
    if late or least < 0 or most > 1 or most - least < WIDE:
        return chance
    scored = np.isfinite(response)
    scores, codes = np.unique(response[scored], return_inverse=True)
    moves = _follows(column.take(scored), [Column("", codes, scores.tolist(), numeric=True)])
    return chance if moves < BESIDE else 1.0


def _follows(column: Column, others: Sequence[Column]) -> float:
    """The chance that independent draws would differ as much over the levels of another column."""
    least = 1.0
    for other in others:
        both = column.filled & other.filled
        ranks, groups = column.codes[both].astype(float), other.codes[both]
        if len(ranks) < 4 or not np.ptp(ranks):
            continue
        if len(other.levels) > 4 and other.numeric:
            groups = groups * 4 // len(other.levels)
        sizes, ranks = np.bincount(groups), ranks - ranks.mean()
        # The test of Kruskal and Wallis.
        between = (np.bincount(groups, ranks)[sizes > 0] ** 2 / sizes[sizes > 0]).sum()
        if df := np.count_nonzero(sizes) - 1:
            least = min(least, float(special.chdtrc(df, between / ranks.var(ddof=1))))
    return least * len(others)
