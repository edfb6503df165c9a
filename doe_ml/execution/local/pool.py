"""Trials in worker processes on this machine, where a crash, hang or leak costs one trial."""

import math
import selectors
import signal
import socket
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait

import psutil

from doe_ml.errors import RunnerError
from doe_ml.execution.local.process import WorkerProcess
from doe_ml.execution.logs import Log, last_lines
from doe_ml.execution.protocol import Attempt, Task, Work
from doe_ml.execution.trial import FROM_OUTSIDE
from doe_ml.study.trials import Outcome

EXIT_TIMEOUT = 5  # seconds for an idle worker's exit handlers, which may upload a tracker's data
STALL = 0.5  # seconds between looks at the workers, beyond which the run was suspended
LEAK = 200 * 2**20  # growth in bytes that is always allowed, for late imports and caches
LEAK_TIME = 0.01  # seconds, too few to fill much memory; to look more often slows quick trials


@dataclass
class _Active:
    task: Task
    log: Log
    started: float | None = None  # None while the worker itself is starting
    excused: float = 0  # seconds for which nobody read its output, so that it may have had to wait


@dataclass
class _MemoryUse:
    """A worker's memory. Its first trial loads the libraries and the data, so that is no leak."""

    pid: int
    allowed: int = 0
    due: float = 0

    def leaks(self) -> bool:
        if (now := time.monotonic()) < self.due:
            return False
        self.due = now + LEAK_TIME
        try:
            memory = psutil.Process(self.pid).memory_info().rss
        except psutil.Error:
            return False
        self.allowed = self.allowed or memory + max(LEAK, memory // 2)
        return memory > self.allowed


class Pool:
    """Runs trials on one worker for each environment, started when needed and then kept."""

    def __init__(self, work: Work, environments: Sequence[Mapping[str, str]]) -> None:
        self._setup = (work.recipe, work.metric)
        self._timeout = work.timeout or math.inf
        self._unused = list(reversed(environments))  # so a successor takes over a worker's GPU
        self._memory: dict[WorkerProcess, _MemoryUse] = {}
        self._host = socket.gethostname()
        self._selector = selectors.DefaultSelector()
        self._idle: list[WorkerProcess] = []
        self._spent: set[WorkerProcess] = set()  # idle, and to be replaced
        self._busy: dict[WorkerProcess, _Active] = {}
        self._secrets = frozenset[str]()
        self._next_look = math.inf  # when `collect` is due at the latest

    def room(self, waiting: int) -> int:
        return len(self._idle) + len(self._unused)

    def submit(self, task: Task) -> None:
        active = _Active(task, Log(task.log))
        while self._idle:
            worker = self._idle.pop()
            self._busy[worker] = active
            if self._begin(worker):
                return
            self._end(worker)  # it died while idle, which is no fault of this trial
            del self._busy[worker]
        worker = WorkerProcess(self._unused.pop())
        self._busy[worker] = active
        for source in (worker.output, worker.channel, worker.lifeline):
            self._selector.register(source, selectors.EVENT_READ, worker)
        with suppress(ConnectionError):  # the lifeline tells of it
            worker.channel.send(self._setup)

    def collect(self, patience: float) -> Iterator[Attempt]:
        now = time.monotonic()  # first, so that a reply from before this time is among the events
        for active in self._busy.values():
            if active.started is not None and now > self._next_look:
                active.excused += now - max(self._next_look, active.started)
        self._next_look = now + patience + STALL
        events = self._selector.select(patience)
        # Replies come first: a worker may have answered and died since the last look.
        for key, _ in sorted(events, key=lambda event: event[0].fileobj is event[0].data.lifeline):
            if not key.data.channel.closed and (attempt := self._read(key.data, key.fileobj)):
                yield attempt
        for worker, active in list(self._busy.items()):
            if active.started is not None and now - active.started > self._timeout + active.excused:
                self._end(worker)
                cause = f"the trial ran past its timeout of {self._timeout:g} s."
                yield self._conclude(worker, Outcome("timeout", {}, cause, now - active.started))
        # Only now that their results are recorded, and before successors claim their GPU memory.
        self._dismiss(self._spent.intersection(self._idle))
        self._spent.clear()

    def close(self) -> None:
        try:
            for worker in self._busy:
                if not worker.channel.closed:
                    worker.end()
        finally:
            self._dismiss(self._idle)
            self._selector.close()
        while self._busy:
            self._busy.popitem()[1].log.close()

    def _read(self, worker: WorkerProcess, source: object) -> Attempt | None:
        if source is worker.lifeline:
            return self._reap(worker)
        if source is worker.output:
            if (output := worker.read_output()) and worker in self._busy:
                self._busy[worker].log.write(output)
            return None
        try:
            message = worker.channel.recv()
        except (EOFError, OSError):
            # It is on its way out. The lifeline will say how it ended, unless it hangs.
            self._selector.unregister(worker.channel)
            return None
        if isinstance(message, RunnerError):
            self._busy[worker].log.write(worker.read_output())
            raise message
        if isinstance(message, frozenset):
            self._secrets |= message
            return self._read(worker, source) if worker.channel.poll() else None
        if isinstance(message, int):
            self._memory[worker] = _MemoryUse(message)
            self._begin(worker)
            return None
        self._busy[worker].log.write(worker.read_output())
        attempt = self._conclude(worker, message.outcome, message.killed)
        self._idle.append(worker)
        if message.spent or self._memory[worker].leaks():
            self._spent.add(worker)
        return attempt

    def _begin(self, worker: WorkerProcess) -> bool:
        """Hand a worker its job, and start the clock. False if the worker is dead."""
        active = self._busy[worker]
        try:
            worker.channel.send(active.task.job)
        except ConnectionError:
            return False
        active.started = time.monotonic()
        return True

    def _reap(self, worker: WorkerProcess) -> Attempt | None:
        code = self._end(worker)
        if (active := self._busy.get(worker)) is None:
            return None
        if active.started is None and code not in FROM_OUTSIDE:
            raise RunnerError(
                f"a worker {_cause_of_death(code)} while it set up the runner, before any trial.\n"
                + last_lines(active.task.log)
            )
        seconds = active.started and time.monotonic() - active.started
        outcome = Outcome("crashed", {}, f"the worker {_cause_of_death(code)}.", seconds)
        return self._conclude(worker, outcome, killed=code in FROM_OUTSIDE)

    def _conclude(self, worker: WorkerProcess, outcome: Outcome, killed: bool = False) -> Attempt:
        active = self._busy.pop(worker)
        active.log.close(outcome.error and f"{outcome.status}: {outcome.error}")
        return Attempt(active.task.trial, outcome, self._host, killed, secrets=self._secrets)

    def _dismiss(self, workers: Iterable[WorkerProcess]) -> None:
        """Let idle workers exit in good order, for a while."""
        leaving = list(workers)
        try:
            for worker in leaving:
                with suppress(ConnectionError):
                    worker.channel.send(None)
            deadline = time.monotonic() + EXIT_TIMEOUT
            for worker in leaving:
                wait([worker.lifeline], deadline - time.monotonic())
        finally:
            for worker in leaving:
                self._end(worker)

    def _end(self, worker: WorkerProcess) -> int:
        for source in (worker.output, worker.channel, worker.lifeline):
            with suppress(KeyError):
                self._selector.unregister(source)
        if worker in self._idle:
            self._idle.remove(worker)
        code, output = worker.end()
        self._unused.append(worker.environment)
        self._memory.pop(worker, None)
        if worker in self._busy:
            self._busy[worker].log.write(output)
        return code


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"exited early with status {code}"
    name = {int(one): one.name for one in signal.Signals}.get(-code, f"signal {-code}")
    meaning = (
        "most often for lack of memory" if -code == signal.SIGKILL else signal.strsignal(-code)
    )
    return f"was killed by {name} ({meaning})"
