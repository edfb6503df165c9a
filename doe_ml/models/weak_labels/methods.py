"""One call for every method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from doe_ml.models.settings.weak_labels import Learner, Method
from doe_ml.models.weak_labels import classical
from doe_ml.models.weak_labels.examples import Examples, Fitted, as_rows
from doe_ml.models.weak_labels.metric import fit_metric
from doe_ml.models.weak_labels.mixture import fit_mixture
from doe_ml.models.weak_labels.net import fit_net

MAX_COVARIANCE_FEATURES = 10_000


def fit(learner: Learner, examples: Examples, seed: int = 0) -> Fitted:
    """Train the learner's method. Raises `TableError` for unfit examples."""
    examples = examples.checked()
    features = examples.labelled.shape[1]
    if learner.method in ("metric", "mixture") and features > MAX_COVARIANCE_FEATURES:
        raise ValueError(
            f"{learner.method} holds a number for each pair of features, so it takes at most "
            f"{MAX_COVARIANCE_FEATURES:,} (got {features:,}). Drop columns, or use another method."
        )
    fitted = _METHODS[learner.method](learner, examples, seed)
    return replace(fitted, probabilities=lambda rows: fitted.probabilities(as_rows(rows, features)))


def _fit_teacher(learner: Learner, examples: Examples, seed: int) -> Fitted:
    """Logistic regression labels the pool once, and the net takes those labels as given."""
    taught = examples.labels[:0]
    if len(examples.pool):
        taught = classical.fit_logistic(learner, examples, seed).predict(examples.pool)
    labels = np.concatenate([examples.labels, taught])
    lesson = Examples(examples.rows, labels, examples.pool[:0], examples.classes)
    return replace(fit_net(learner, lesson, seed), pseudo_labels=taught)


_METHODS: dict[Method, Callable[[Learner, Examples, int], Fitted]] = {
    "supervised": fit_net,
    "pseudo_label": fit_net,
    "entropy": fit_net,
    "consistency": fit_net,
    "teacher": _fit_teacher,
    "logistic": classical.fit_logistic,
    "self_training": classical.fit_self_training,
    "graph": classical.fit_graph,
    "projection": classical.fit_projection,
    "metric": fit_metric,
    "mixture": fit_mixture,
}
