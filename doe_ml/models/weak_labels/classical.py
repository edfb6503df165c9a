"""The methods that scikit-learn has."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import Isomap
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.weak_labels.examples import UNLABELED, Examples, Fitted, Rows

SELF_TRAINING_THRESHOLD = 0.9
MAX_ISOMAP_ROWS = 10_000  # it holds the distances of all pairs
MAX_ITERATIONS = 5000


def fit_logistic(learner: Learner, examples: Examples, seed: int) -> Fitted:
    model = _logistic(learner, examples).fit(examples.labelled, examples.labels)
    return _fitted(model, examples, _weights(model))


def fit_self_training(learner: Learner, examples: Examples, seed: int) -> Fitted:
    threshold = SELF_TRAINING_THRESHOLD if learner.threshold is None else learner.threshold
    if not len(examples.pool) or threshold == 1:  # scikit-learn takes neither
        none = np.full(len(examples.pool), UNLABELED)
        return replace(fit_logistic(learner, examples, seed), pseudo_labels=none)
    model = SelfTrainingClassifier(_logistic(learner, examples), threshold=threshold)
    model.fit(examples.rows, examples.partial_labels)
    pseudo_labels = model.transduction_[len(examples.labels) :]
    return _fitted(model, examples, _weights(model.estimator_), pseudo_labels)


def fit_graph(learner: Learner, examples: Examples, seed: int) -> Fitted:
    neighbours = min(learner.neighbours, len(examples.rows))
    model = LabelSpreading(
        "knn", n_neighbors=neighbours, alpha=learner.alpha, max_iter=MAX_ITERATIONS
    ).fit(examples.rows, examples.partial_labels)
    reached = model.label_distributions_.any(axis=1)
    pseudo_labels = np.where(reached, model.transduction_, UNLABELED)[len(examples.labels) :]
    return _fitted(model, examples, model.label_distributions_.size, pseudo_labels)


def fit_projection(learner: Learner, examples: Examples, seed: int) -> Fitted:
    count, features = examples.rows.shape
    components = min(learner.components, features, count - 1)
    if learner.projection == "pca":
        projection = PCA(components, random_state=seed)
    elif count > MAX_ISOMAP_ROWS:
        raise ValueError(
            f"isomap takes at most {MAX_ISOMAP_ROWS:,} rows (got {count:,}). "
            "Lower pool_fraction, or set projection to pca."
        )
    else:
        # The other solver starts from a vector that no seed of ours decides.
        neighbours = min(learner.neighbours, count - 1)
        projection = Isomap(n_neighbors=neighbours, n_components=components, eigen_solver="dense")
    with warnings.catch_warnings():
        # Clusters that stand apart are the hoped-for case. Isomap joins them, and warns twice.
        warnings.filterwarnings(
            "ignore", "The number of connected components|Changing the sparsity"
        )
        labelled, pool = np.split(projection.fit_transform(examples.rows), [len(examples.labels)])
    fitted = fit_logistic(learner, replace(examples, labelled=labelled, pool=pool), seed)
    return Fitted(lambda rows: fitted.probabilities(projection.transform(rows)), fitted.parameters)


def _logistic(learner: Learner, examples: Examples) -> Any:
    if np.ptp(examples.labels) == 0:  # noise can do this to a handful of labels
        return DummyClassifier()
    return LogisticRegression(C=learner.C, max_iter=MAX_ITERATIONS)


def _weights(model: Any) -> int:
    return 0 if isinstance(model, DummyClassifier) else model.coef_.size + model.intercept_.size


def _fitted(model: Any, examples: Examples, parameters: int, pseudo_labels: Any = None) -> Fitted:
    def probabilities(rows: Rows) -> Rows:
        # Where no label has spread to any of a row's neighbours, the graph gives 0 / 0.
        with np.errstate(invalid="ignore"):
            known = np.nan_to_num(model.predict_proba(rows), nan=1 / len(model.classes_))
        every_class = np.zeros((len(rows), examples.classes))
        every_class[:, model.classes_] = known
        return every_class

    return Fitted(probabilities, parameters, pseudo_labels)
