"""`type: karsein`: trains KarSein or one of its baselines."""

from doe_ml.runners.karsein.runner import KarseinRunner

__all__ = ["KarseinRunner"]
