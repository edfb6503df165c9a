"""A study under way: the run loop, ask and tell, and its status."""

from doe_ml.errors import TrialsFailedError

__all__ = ["TrialsFailedError"]
