"""Inside a worker process: build the runner once, then run one trial after another."""

import os
import pickle
import sys
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

from doe_ml.errors import RunnerError
from doe_ml.execution.trial import error_line, failure, run_trial
from doe_ml.runners.protocol import Job, Runner
from doe_ml.runners.watch.files import TRIAL_FILES
from doe_ml.runners.watch.signals import HandledSignals, cut_short
from doe_ml.secrets import Masker
from doe_ml.study.trials import Outcome

SETTING_UP = "DOE_SETTING_UP_WORKER"  # in the environment while the user's script is imported
# After these a process is unfit for the next trial: a CUDA error, for one, never clears.
LASTING_FAULTS = ("cuda", "cudnn", "cublas", "memory", "resource_exhausted", "too many open files")
# Reading `os.environ` itself would decode every variable after every trial.
_VARIABLES: dict[bytes, bytes] = vars(os.environ)["_data"]


@dataclass(frozen=True, slots=True)
class Reply:
    outcome: Outcome
    killed: bool
    spent: bool  # this worker should be replaced


class _Environment:
    """Tells the pool of the secrets that the user's code has put into this process's variables."""

    def __init__(self, channel: "Connection[object, Any]") -> None:
        self._channel = channel
        self._known = dict(_VARIABLES)

    def tell(self) -> None:
        if self._known != _VARIABLES:
            new = {
                os.fsdecode(k): os.fsdecode(v) for k, v in _VARIABLES.items() - self._known.items()
            }
            self._known = dict(_VARIABLES)
            if secrets := Masker(new).secrets:
                self._channel.send(frozenset(secrets))


def serve(descriptor: int) -> None:
    """Takes a recipe and a metric, answers with its process id, then takes jobs until None."""
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as channel, suppress(EOFError, ConnectionError):
        try:
            recipe, metric = channel.recv()
            environment = _Environment(channel)
            runner = _build(recipe)
            environment.tell()
            channel.send(os.getpid())
            _run_jobs(channel, runner, metric, environment)
        except RunnerError as error:
            channel.send(RunnerError(str(error)))


def _build(recipe: bytes) -> Runner:
    os.environ[SETTING_UP] = "1"
    TRIAL_FILES.start(None)
    try:
        runner: Runner = pickle.loads(recipe)()
    except RunnerError:
        raise
    except Exception as error:
        traceback.print_exc()
        raise RunnerError(f"a worker could not set up the runner: {error_line(error)}") from None
    del os.environ[SETTING_UP]
    return runner


def _run_jobs(
    channel: "Connection[object, Job | None]",
    runner: Runner,
    metric: str,
    environment: _Environment,
) -> None:
    pid, signals, streams = os.getpid(), HandledSignals(), _streams()
    while (job := channel.recv()) is not None:
        with signals:
            outcome, killed = _run(runner, job, metric)
        if os.getpid() != pid:  # a child that the trial forked has returned here too
            os._exit(0)
        if number := signals.stopped_by:
            outcome = replace(outcome, status="crashed", metrics={}, error=cut_short(number))
            killed = True
        cause = (outcome.error or "").lower()
        spent = bool(number) or any(sign in cause for sign in LASTING_FAULTS)
        environment.tell()
        channel.send(Reply(outcome, killed, spent or _streams() != streams))


def _streams() -> list[object]:
    """What the standard streams lead to, which a trial may close or point elsewhere."""
    found: list[object] = [sys.stdout.closed, sys.stderr.closed]
    with suppress(OSError):
        found += [os.fstat(descriptor).st_ino for descriptor in (0, 1, 2)]
    return found


def _run(runner: Runner, job: Job, metric: str) -> tuple[Outcome, bool]:
    # The next trial must not inherit this one's working folder or its streams.
    with chdir("."), redirect_stdout(sys.stdout), redirect_stderr(sys.stderr):
        try:
            return run_trial(runner, job, metric, _log)
        except KeyboardInterrupt:  # the terminal's Ctrl-C never reaches a worker
            return failure("the trial raised KeyboardInterrupt."), False


def _log(text: str) -> None:
    with suppress(OSError), open(2, "w", errors="replace", closefd=False) as stream:
        stream.write(text)
