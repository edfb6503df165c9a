"""How many folds a cross-validation had, when only the scores of its splits are on record.

15 splits may be 5 folds three times over, or 3 folds five times, and the intervals depend on it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from doe_ml.study.domains import Floats

MAX_USUAL_FOLDS = 10  # more splits than this are nearly always repeats of fewer folds
MOST_TEST_ROWS = 5000
MOST_CANDIDATES = 12
COMPONENTS = 3
LIKELY, SURE = 0.3, 0.95
# How much of the usual variation is left in the mean of a whole repeat, and how often.
_LEFT, _LEFT_PRIOR = np.array([0.02, 0.06, 0.2, 0.5, 1]), np.array([0.15, 0.25, 0.3, 0.2, 0.1])
_FOLDS_PRIOR = {2: 0.05, 3: 0.3, 4: 0.1, 5: 1.0, 10: 1.0}  # and 0.02 for any other number
_UNRELATED_PRIOR = 0.3  # of many splits being drawn at random
_REPEATED_PRIOR = 0.1  # of a few splits being repeats of 5 folds, against plain folds


@dataclass(frozen=True)
class Folds:
    count: int
    sure: bool


def count_folds(scores: Floats) -> Folds:
    """`scores` has a row for each candidate, and a column for each split in the order they ran."""
    splits = scores.shape[1]
    scores = np.unique(scores[np.isfinite(scores).all(axis=1)], axis=0)
    scores = scores[:: len(scores) // MOST_CANDIDATES + 1]
    counts = [count for count in range(2, splits + 1) if splits % count == 0]
    if len(scores) and (found := _by_sizes(scores, counts)):
        return Folds(found, sure=True)
    odds = np.array([_log_prior(count, splits) + _log_evidence(scores, count) for count in counts])
    chances = special.softmax(odds)
    # In doubt the fewer folds are taken, as they give the wider intervals.
    at = int(np.argmax(chances >= min(LIKELY, chances.max())))
    if counts[at] > MAX_USUAL_FOLDS:  # no repeats show, as with random splits
        return Folds(5 if splits % 10 == 5 else MAX_USUAL_FOLDS, sure=False)
    return Folds(counts[at], sure=counts[at] == splits or bool(chances[at] > SURE))


def _by_sizes(scores: Floats, counts: list[int]) -> int | None:
    """An accuracy shows the size of its fold, and each repeat starts with the larger folds."""
    sizes = np.arange(2, MOST_TEST_ROWS + 1)[:, None]
    fits = np.ones((len(sizes), scores.shape[1]), dtype=bool)
    for row in scores:
        fits &= np.abs(sizes * row - np.round(sizes * row)) < 1e-5
    either = (fits[1:] | fits[:-1]).all(axis=1)
    if not either.any() or fits[: (at := int(either.argmax())) + 2].all(axis=1).any():
        return None
    larger, smaller = fits[at + 1] & ~fits[at], fits[at] & ~fits[at + 1]
    for count in counts:
        first, last = (
            np.flatnonzero(one.reshape(-1, count).any(axis=0)) for one in (larger, smaller)
        )
        if first.max() < last.min():
            return count
    return None


def _log_prior(count: int, splits: int) -> float:
    if splits <= MAX_USUAL_FOLDS:
        repeated = _REPEATED_PRIOR * max(_FOLDS_PRIOR.get(count, 0), _FOLDS_PRIOR[3])
        return 0.0 if count == splits else float(np.log(repeated))
    return float(np.log(_UNRELATED_PRIOR if count == splits else _FOLDS_PRIOR.get(count, 0.02)))


def _log_evidence(scores: Floats, count: int) -> float:
    """Each repeat tests on all the data, so repeats agree better than their folds would suggest.

    This is the likelihood ratio of that against unrelated splits, from the F statistic between
    repeats of the scores' leading principal components.
    """
    repeats = scores.shape[1] // count
    if repeats == 1 or not len(scores):
        return 0.0
    _, sizes, components = np.linalg.svd(scores - scores.mean(axis=1, keepdims=True), False)
    components = components[sizes > 1e-9][:COMPONENTS].reshape(-1, repeats, count)
    between = count * (components.mean(axis=2) ** 2).sum(axis=1, keepdims=True)  # of a total of 1
    ratios = -(repeats - 1) * np.log(_LEFT) - (scores.shape[1] - 1) * np.log(
        between / _LEFT + 1 - between
    )
    return float(special.logsumexp(ratios / 2, b=_LEFT_PRIOR, axis=1).sum())
