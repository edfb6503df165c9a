"""`type: function`: calls the user's own function."""

from doe_ml.runners.function.runner import FunctionRunner

__all__ = ["FunctionRunner"]
