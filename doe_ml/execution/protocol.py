"""What an executor is. The run loop knows no more than this about where trials run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from doe_ml.runners.protocol import Job
from doe_ml.study.trials import Outcome


@dataclass(frozen=True, slots=True)
class Work:
    """What all of a run's tasks have in common."""

    recipe: bytes  # a pickled function of no arguments that builds the runner
    metric: str
    timeout: float | None = None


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
    host: str | None
    killed: bool = False  # ended from outside, as by pre-emption, so another try may go better
    packages: Mapping[str, str] | None = None  # the host's versions, if it is not this one
    secrets: frozenset[str] = frozenset()  # in the worker's environment, for masking the log


class Executor(Protocol):
    """Runs tasks, and answers each with exactly one attempt. It neither retries nor records."""

    def room(self, waiting: int) -> int:
        """How many more tasks can start now. A cluster may grow to serve those `waiting`."""

    def submit(self, task: Task) -> None:
        """Start a task without waiting for it."""

    def collect(self, patience: float) -> Iterator[Attempt]:
        """What has ended, after waiting up to `patience` seconds for something to happen.

        Raises `RunnerError` for a fault of the set-up.
        """

    def close(self) -> None:
        """End the tasks under way, and leave no process behind."""
