"""`type: command`: starts a program, and reads the metrics that it prints."""

from doe_ml.runners.command.runner import CommandRunner

__all__ = ["CommandRunner"]
