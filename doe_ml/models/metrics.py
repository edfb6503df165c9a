"""Scores of a binary classifier, from its logits. Importing scikit-learn's costs a second."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def auc(labels: ArrayLike, logits: ArrayLike) -> float:
    """The chance that a positive row outranks a negative one, a tie counting half.

    It is NaN where a class is absent or a logit is NaN.
    """
    positive, scores = np.asarray(labels, bool), np.asarray(logits)
    if positive.all() or not positive.any() or np.isnan(scores).any():
        return float("nan")
    negatives, positives = np.sort(scores[~positive]), np.sort(scores[positive])
    below = np.searchsorted(negatives, positives, "left").mean()
    not_above = np.searchsorted(negatives, positives, "right").mean()
    return float((below + not_above) / 2 / len(negatives))


def log_loss(labels: ArrayLike, logits: ArrayLike) -> float:
    return float(log_losses(labels, logits).mean())


def log_losses(labels: ArrayLike, logits: ArrayLike) -> NDArray[np.float64]:
    """Compute each row's log loss."""
    scores = np.asarray(logits, float)
    with np.errstate(invalid="ignore"):  # a model that diverged scores NaN
        return np.logaddexp(0, np.where(labels, -scores, scores))
