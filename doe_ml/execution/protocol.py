"""What an executor is. The run loop knows no more than this about where trials run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from doe_ml.runners.protocol import Job
from doe_ml.study.trials import Outcome


@dataclass(frozen=True, slots=True)
class Task:
    trial: str
    job: Job
    log: Path  # the trial's output is added to this file


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a trial."""

    trial: str
    outcome: Outcome
    host: str
    killed: bool = False  # ended from outside, as by pre-emption, so another try may go better


class Executor(Protocol):
    """Runs tasks, and answers each with exactly one attempt. It neither retries nor records."""

    @property
    def capacity(self) -> int:
        """How many tasks may be under way at once."""

    def submit(self, task: Task) -> None:
        """Start a task without waiting for it."""

    def collect(self, patience: float) -> Iterator[Attempt]:
        """What has ended, after waiting up to `patience` seconds for something to happen.

        Raises `RunnerError` for a fault of the set-up.
        """

    def close(self) -> None:
        """End the tasks under way, and leave no process behind."""
