"""`type: sklearn`: fits a scikit-learn estimator."""

from doe_ml.runners.sklearn.runner import SklearnRunner

__all__ = ["SklearnRunner"]
