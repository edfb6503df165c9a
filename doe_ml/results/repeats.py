"""Whether trials ignore their seed, so that a repeat can tell nothing new."""

from fractions import Fraction

import numpy as np

from doe_ml.results.results import Results

ENOUGH_REPEATS = 4  # of scores that may tie by chance
MOST_ROWS, MOST_ROUNDED_ROWS = 20_000, 1000  # above these, a share of test rows rarely ties


def ignores_seed(results: Results) -> bool:
    """Whether every repeat of a point gave the same score, and chance does not explain that.

    An accuracy often ties on two seeds, and on a plateau it always does. It therefore takes several
    repeats at different scores, while one repeat of a score with all its digits is enough.
    """
    done = results.succeeded
    scores, point = results.response[done], results.points[1][done]
    _, first, group, counts = np.unique(
        point, return_index=True, return_inverse=True, return_counts=True
    )
    if (scores != scores[first][group]).any():
        return False
    repeated = set(scores[first[counts > 1]].tolist())
    if len(repeated) > 1 and (counts - 1).sum() >= ENOUGH_REPEATS:
        return True
    return not all(map(_may_be_a_share, repeated))


def one_repeat_would_tell(results: Results) -> bool:
    """Whether no point has been repeated yet, and the best score could not tie by chance."""
    done = results.succeeded
    if len(np.unique(results.points[1][done])) < done.sum():
        return False
    return not _may_be_a_share(float(results.score[done].max()))


def _may_be_a_share(score: float) -> bool:
    """Whether a score is a ratio of counts, perhaps rounded by single precision or a print."""

    def near(rows: int, tolerance: float) -> bool:
        return abs(Fraction(score).limit_denominator(rows) - Fraction(score)) <= tolerance

    if abs(score) < 1 / MOST_ROWS or abs(score) > MOST_ROWS:
        return score == round(score)
    rounded = score in (round(score, 6), float(np.float32(score)))
    return near(MOST_ROWS, 4e-16 * abs(score)) or (rounded and near(MOST_ROUNDED_ROWS, 6e-7))
