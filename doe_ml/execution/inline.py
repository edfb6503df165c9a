"""Trials in the calling process, where a debugger and a notebook's variables reach them."""

import os
import socket
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from doe_ml.execution.logs import Log
from doe_ml.execution.protocol import Attempt, Task
from doe_ml.execution.trial import run_trial
from doe_ml.runners.protocol import Runner
from doe_ml.runners.watch.files import TRIAL_FILES
from doe_ml.runners.watch.signals import HandledSignals
from doe_ml.secrets import Masker


class InlineExecutor:
    """Runs trials here. They print where the caller does, so a log holds only a failure."""

    def __init__(self, runner: Runner, metric: str) -> None:
        self._runner = runner
        self._metric = metric
        self._host = socket.gethostname()
        self._tasks: list[Task] = []
        self._signals = HandledSignals()

    def room(self, waiting: int) -> int:
        return 1 - len(self._tasks)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def collect(self, patience: float) -> Iterator[Attempt]:
        task = self._tasks.pop()
        tracebacks: list[str] = []
        # A copy, or a trial that changes a list would change that level for all the others.
        job = replace(task.job, settings=deepcopy(task.job.settings))
        with self._signals:
            outcome, killed = run_trial(self._runner, job, self._metric, tracebacks.append)
        if self._signals.stopped_by:  # the trial swallowed it
            raise KeyboardInterrupt
        if outcome.error:
            log = Log(task.log)
            log.write(Masker(os.environ)("".join(tracebacks)).encode(errors="replace"))
            log.close(f"{outcome.status}: {outcome.error}")
        yield Attempt(task.trial, outcome, self._host, killed)

    def close(self) -> None:
        self._tasks.clear()
        self._signals.close()
        TRIAL_FILES.close()
