"""The metrics of a fitted estimator: plain names, and every scorer name of scikit-learn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from doe_ml.study.domains import Floats

TIMINGS = ("fit_seconds", "predict_seconds")
TWO_CLASSES_ONLY = ("f1", "precision", "recall", "jaccard")


class NoProbabilities(Exception):
    pass


@dataclass(frozen=True)
class Predictions:
    """A model's cached predictions. Classes are coded 0, 1, ...; 1 is the positive one."""

    model: Any
    features: Floats
    truth: NDArray[Any]
    classes: int  # 0 in regression

    @cached_property
    def values(self) -> NDArray[Any]:
        return np.ravel(self.model.predict(self.features))

    @cached_property
    def probabilities(self) -> Floats:
        """A column for every class, even one so rare that training never met it."""
        if not hasattr(self.model, "predict_proba"):
            raise NoProbabilities(
                f"{type(self.model).__name__} gives no probabilities with these settings. Use a "
                "metric that needs none, such as accuracy or auc, or a model that gives them."
            )
        filled = np.zeros((len(self.truth), self.classes))
        filled[:, self.model.classes_] = self.model.predict_proba(self.features)
        return filled

    @cached_property
    def confusion(self) -> Floats:
        """Counts, with a row for each true class and a column for each predicted one."""
        cells = self.truth * self.classes + self.values.astype(int)
        counts = np.bincount(cells, minlength=self.classes**2)
        return counts.reshape(self.classes, self.classes).astype(float)


def _balanced_accuracy(p: Predictions) -> float:
    actual = p.confusion.sum(axis=1)
    return float(np.mean(p.confusion.diagonal()[actual > 0] / actual[actual > 0]))


def _f1_macro(p: Predictions) -> float:
    both = p.confusion.sum(axis=0) + p.confusion.sum(axis=1)
    return float(np.mean(2 * p.confusion.diagonal()[both > 0] / both[both > 0]))


def _log_loss(p: Predictions) -> float:
    given_to_truth = p.probabilities[np.arange(len(p.truth)), p.truth]
    return float(-np.log(np.maximum(given_to_truth, np.finfo(float).eps)).mean())


def _auc(p: Predictions) -> float:
    """With more than two classes, the mean of each against the rest."""
    if len(tested := np.unique(p.truth)) < 2:
        raise ValueError("the test rows hold one class, so there is no AUC. Test on more rows.")
    # With two classes the margin is the finer ranking, as probabilities round to 0 and 1.
    if hasattr(p.model, "decision_function") and (
        p.classes == 2 or not hasattr(p.model, "predict_proba")
    ):
        margins = p.model.decision_function(p.features)
        scores = np.zeros((len(p.truth), p.classes))
        scores[:, p.model.classes_] = margins if margins.ndim > 1 else np.c_[-margins, margins]
    else:
        scores = p.probabilities
    tested = tested[1:] if p.classes == 2 else tested
    return float(np.mean([metrics.roc_auc_score(p.truth == c, scores[:, c]) for c in tested]))


# The usual ones are computed here: scikit-learn's input checks cost more than a small fit.
_CLASSIFICATION: Mapping[str, Callable[[Predictions], float]] = {
    "accuracy": lambda p: np.mean(p.values == p.truth),
    "error_rate": lambda p: np.mean(p.values != p.truth),
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
    "log_loss": _log_loss,
    "neg_log_loss": lambda p: -_log_loss(p),
    "auc": _auc,
    "roc_auc": _auc,
}
_REGRESSION: Mapping[str, Callable[[Predictions], float]] = {
    "mse": lambda p: np.mean((p.values - p.truth) ** 2),
    "rmse": lambda p: np.sqrt(np.mean((p.values - p.truth) ** 2)),
    "mae": lambda p: np.mean(np.abs(p.values - p.truth)),
    "r2": lambda p: metrics.r2_score(p.truth, p.values),
}


def metric_names(classify: bool) -> list[str]:
    """List the known metrics. A loss goes with and without scikit-learn's `neg_`."""
    scorers = [name for name in metrics.get_scorer_names() if _is_for_regression(name) != classify]
    own = _CLASSIFICATION if classify else _REGRESSION
    return list(
        dict.fromkeys([*own, *TIMINGS, *(n.removeprefix("neg_") for n in scorers), *scorers])
    )


def usual_metrics(p: Predictions) -> list[str]:
    """What every trial reports beside the objective, as far as its model and rows allow."""
    if not p.classes:
        return list(_REGRESSION)
    names = ["accuracy", "balanced_accuracy", "f1_macro"]
    if hasattr(p.model, "predict_proba"):
        names.append("log_loss")
    ranks = hasattr(p.model, "predict_proba") or hasattr(p.model, "decision_function")
    if ranks and p.classes == len(np.unique(p.truth)) == 2:
        names.append("auc")
    return names


def measure(name: str, p: Predictions) -> float:
    if own := (_CLASSIFICATION if p.classes else _REGRESSION).get(name):
        return float(own(p))
    if name in metrics.get_scorer_names():
        return float(metrics.get_scorer(name)(p.model, p.features, p.truth))
    return -measure(f"neg_{name}", p)


def _is_for_regression(scorer: str) -> bool:
    words = ("r2", "explained_variance", "_error", "_deviance", "pinball", "tweedie")
    return any(word in scorer for word in words)
