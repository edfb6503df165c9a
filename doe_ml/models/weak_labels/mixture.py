"""A Gaussian for each class, with one shared covariance, fitted by EM on labels and pool."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.weak_labels.examples import Examples, Fitted, Rows


def fit_mixture(learner: Learner, examples: Examples, seed: int) -> Fitted:
    """Fit the mixture. With no rounds or no pool, it is shrunken linear discriminant analysis."""
    given = np.eye(examples.classes)[examples.labels]
    probabilities = _gaussians(examples.labelled, given, learner.shrinkage)
    for _ in range(learner.rounds if len(examples.pool) else 0):
        shares = np.concatenate([given, probabilities(examples.pool)])
        probabilities = _gaussians(examples.rows, shares, learner.shrinkage)
    features = examples.labelled.shape[1]
    parameters = examples.classes * (features + 1) - 1 + features * (features + 1) // 2
    return Fitted(probabilities, parameters, probabilities(examples.pool).argmax(axis=1))


def _gaussians(rows: Rows, shares: Rows, shrinkage: float) -> Callable[[Rows], Rows]:
    """The posterior of the classes, where each row belongs to each class by its share."""
    centre, sizes = rows.mean(axis=0), shares.sum(axis=0)
    rows = rows - centre
    means = shares.T @ rows / np.where(sizes > 0, sizes, 1)[:, None]
    covariance = (rows.T @ rows - (means.T * sizes) @ means) / len(rows)
    # One row a class has no spread within classes, so that of all rows sets a floor.
    variance = max(covariance.diagonal().mean(), 1e-6 * rows.var(axis=0).mean()) or 1
    slopes = np.linalg.solve(covariance + shrinkage * variance * np.eye(len(centre)), means.T)
    with np.errstate(divide="ignore"):  # a class with no rows is never predicted
        intercepts = np.log(sizes) - (means.T * slopes).sum(axis=0) / 2
    return lambda new: softmax((new - centre) @ slopes + intercepts, axis=1)
