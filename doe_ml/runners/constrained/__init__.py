"""`type: constrained`: trains a monotone, smooth or non-negative network."""

from doe_ml.runners.constrained.runner import ConstrainedRunner

__all__ = ["ConstrainedRunner"]
