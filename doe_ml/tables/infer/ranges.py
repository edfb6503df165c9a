"""Whether a factor of a study's export was a range, by the values that doe gave it."""

import numpy as np

from doe_ml.study.domains import Mask, Range
from doe_ml.tables.infer.columns import Column
from doe_ml.tables.infer.tuned import unevenness

MOST_LISTED = 7  # a list is seldom longer, and also just as long as the design
_OPENINGS = ([-1, 0, 0.5, 1], [-1, -0.5, 0, 1])  # of four points, whose values are all round


def was_range(column: Column, designed: Mask, points: int, log: bool) -> bool:
    """Whether doe chose its values, and not from a list. The design has so many `points`.

    A range whose values all came out round, such as 0, 0.5 and 1, has the same export as that list.
    """
    if not column.numeric or len(column.levels) < 3 or (log and column.levels[0] <= 0):
        return False
    planned = column.take(designed).levels
    hypercube = len(planned) == points > 3
    if hypercube and len(planned) == 4:
        coded = Range(planned[0], planned[-1], log).code(planned)
        if any(np.allclose(coded, opening) for opening in _OPENINGS):
            return True
    if len(planned) > 2 and not all(map(_is_round, planned[1:-1])):
        span = Range(planned[0], planned[-1], log, set(map(type, planned)) == {int})
        if planned == [span.level(x) for x in np.linspace(-1, 1, len(planned))]:
            return True  # a classical design's even steps, to the last digit
    chosen = column.levels if hypercube else [x for x in column.levels if x not in planned]
    return (hypercube and points > MOST_LISTED) or not all(map(_is_round, chosen))


def was_sampled(column: Column) -> bool:
    """Whether it holds a space-filling design's values, which are as many as a metric's.

    They are rounded to about twelve digits, as no metric is, or else spread all but evenly.
    """
    if not column.numeric or len(column.levels) < 5:
        return False
    return 10 < _most_digits(column) < 15 or (not column.repeats and unevenness(column) > 0.9999)


def is_unrounded(column: Column) -> bool:
    """Whether its numbers have a float's full digits, as a metric's do and a design's seldom."""
    return column.numeric and not column.repeats and _most_digits(column) == 15


def _most_digits(column: Column) -> int:
    return max((len(_digits(level, 15)) for level in column.levels), default=0)


def _digits(number: float, most: int) -> str:
    return f"{abs(number):.{most - 1}e}".partition("e")[0].replace(".", "").rstrip("0")


def _is_round(number: float) -> bool:
    """Whether a person would list it: 3, 48, 0.25, 3e-4 or 0.999, but not 21 or 0.667."""
    digits = _digits(number, 9)
    usual = len(digits) < 2 or digits[1:] == "5" or set(digits[:-1]) == {"9"}
    return usual or (number % 1 == 0 and (abs(number) <= 12 or number % 8 == 0))
