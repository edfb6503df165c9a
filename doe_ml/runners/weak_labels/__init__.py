"""`type: weak_labels`: learns from few, wrong or missing labels."""

from doe_ml.runners.weak_labels.runner import WeakLabelsRunner

__all__ = ["WeakLabelsRunner"]
