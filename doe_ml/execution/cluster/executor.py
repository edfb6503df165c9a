"""Trials on a Dask cluster, one for each thread of its workers.

Each task is tied to one worker. Dask then never moves or repeats it unasked, and never blames it
for a neighbour's crash: when a worker goes, the run loop decides what becomes of its trials.
"""

import asyncio
import logging
import math
import os
import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future as Pending
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from urllib.parse import urlsplit
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from doe_ml.errors import DoeError, RunnerError
from doe_ml.execution.cluster import on_worker
from doe_ml.execution.cluster.connect import Cluster
from doe_ml.execution.logs import Log
from doe_ml.execution.protocol import Attempt, Task, Work
from doe_ml.execution.trial import error_line
from doe_ml.study.trials import Outcome

WORKER_POLL = 0.5  # seconds between looks at which workers there are
QUARANTINE = 3  # seconds without new trials for a worker that saw a kill, as it may be next
CLOSE_TIMEOUT = 20  # seconds for the workers to end a run's processes


@dataclass
class _SentTask:
    task: Task
    worker: str
    future: "Future[bytes]"  # Dask forgets a task when this is dropped
    answer: "Pending[bytes]"
    log: Log
    received: int = 0
    since: float = field(default_factory=time.monotonic)

    def append_log(self, start: int, output: bytes) -> None:
        if start <= self.received:
            fresh = output[self.received - start :]
            self.log.write(fresh)
            self.received += len(fresh)


class DaskExecutor:
    """Runs trials on Dask. It connects at the first, so a finished study needs no cluster."""

    def __init__(
        self,
        work: Work,
        cluster: Cluster,
        workers: int | None = None,
        folder: Path | None = None,
        files: Mapping[Path, str | None] | None = None,
    ) -> None:
        hash_seed = os.environ.get("PYTHONHASHSEED", "0")  # Dask's nanny sets another
        self._spec = pickle.dumps(on_worker.RunSpec(work, hash_seed, folder, files or {}))
        self._cluster = cluster
        self._limit = workers or sys.maxsize
        self._name = f"doe-{uuid4().hex}"
        self._numbers = count()
        self._threads: dict[str, int] = {}  # by the worker's address
        self._specs: dict[str, Future[bytes]] = {}
        self._quarantined: dict[str, float] = {}  # until when
        self._sent: dict[str, _SentTask] = {}
        self._events: SimpleQueue[tuple[str, int, bytes] | str] = SimpleQueue()
        self._waiting = 0
        self._polled = -math.inf
        self._stack = ExitStack()

    def room(self, waiting: int) -> int:
        self._waiting = waiting
        return min(self._free().total(), self._limit - len(self._sent))

    def submit(self, task: Task) -> None:
        client, name = self._client, f"doe_trial-{task.trial}-{uuid4().hex}"
        free = self._free()
        # A worker that has run a trial is warm. `room` has said that there is a free one.
        worker = max(free, key=lambda worker: (free[worker], worker in self._specs))
        with self._connected():
            if worker not in self._specs:
                key = f"{self._name}-{next(self._numbers)}"
                self._specs[worker] = client.submit(bytes, self._spec, key=key, workers=[worker])
            spec = self._specs[worker]
            # Keys go as bytes: Dask would put a task's result in the place of text that names it.
            keys = (str(spec.key).encode(), name.encode())
            future = client.submit(
                _task_function(), *keys, spec, pickle.dumps(task), key=name, workers=[worker]
            )
        # Awaited in Dask's own loop, since fetching from a worker that has just died never ends.
        answer = asyncio.run_coroutine_threadsafe(_result(future), client.loop.asyncio_loop)
        answer.add_done_callback(lambda _: self._events.put(name))
        self._sent[name] = _SentTask(task, worker, future, answer, Log(task.log, whole=True))
        self._waiting -= 1

    def collect(self, patience: float) -> Iterator[Attempt]:
        with suppress(Empty):
            event = self._events.get(timeout=patience if self._polled > 0 else 0)
            while True:
                if isinstance(event, str):
                    if event in self._sent:
                        yield self._conclude(event)
                elif sent := self._sent.get(event[0]):
                    sent.append_log(*event[1:])
                event = self._events.get_nowait()
        if time.monotonic() - self._polled > WORKER_POLL:
            self._poll_workers()
            for name, sent in list(self._sent.items()):
                if sent.worker not in self._threads:
                    yield self._conclude(name)

    def close(self) -> None:
        with self._stack:
            for sent in self._sent.values():
                sent.answer.cancel()
            if self._specs and self._client.status == "running":
                with suppress(OSError, TimeoutError):
                    self._client.sync(self._dismiss, callback_timeout=CLOSE_TIMEOUT)
            self._sent.clear()

    async def _dismiss(self) -> None:
        here = list(self._specs)
        await self._client.run(on_worker.dismiss, self._name, workers=here, on_error="ignore")

    @cached_property
    def _client(self) -> Client:
        self._stack.callback(self._cluster.close)
        client = self._cluster.connect()
        self._stack.enter_context(_quietly_closing(client))
        client.subscribe_topic(on_worker.OUTPUT, lambda event: self._events.put(tuple(event[1])))
        return client

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not isinstance(error, OSError) and self._client.status == "running":
                raise
            raise DoeError(
                "the connection to the Dask scheduler was lost. Finished trials are kept: "
                "run the study again once it is back."
            ) from None

    def _poll_workers(self) -> None:
        client = self._client
        with self._connected():
            self._threads = client.nthreads()
            self._specs = {w: spec for w, spec in self._specs.items() if w in self._threads}
            busy = {one.worker for one in self._sent.values()}
            self._cluster.adapt(client, self._waiting + len(self._sent), busy)
        self._polled = time.monotonic()

    def _free(self) -> Counter[str]:
        now = time.monotonic()
        healthy = {
            w: n
            for w, n in self._threads.items()
            if self._quarantined.get(w, 0) < now and self._cluster.has_time(w)
        }
        return Counter(healthy) - Counter(one.worker for one in self._sent.values())

    def _conclude(self, name: str) -> Attempt:
        sent = self._sent.pop(name)
        attempt = None if sent.answer.cancel() else self._read_answer(sent)
        self._cluster.note(time.monotonic() - sent.since)
        expiry = self._cluster.expiry(sent.worker)
        if attempt is None or (attempt.killed and expiry):
            outcome = Outcome(
                "crashed", {}, expiry or f"the Dask worker at {sent.worker} was lost."
            )
            sent.log.close(f"{outcome.status}: {outcome.error}")
            host = attempt.host if attempt else urlsplit(sent.worker).hostname
            attempt = Attempt(sent.task.trial, outcome, host, True)
        if attempt.killed:
            self._quarantined[sent.worker] = time.monotonic() + QUARANTINE
        return attempt

    def _read_answer(self, sent: _SentTask) -> Attempt | None:
        if (error := sent.answer.exception()) is None:
            reply: tuple[Attempt | RunnerError | None, bytes] = pickle.loads(sent.answer.result())
            answer, output = reply
            sent.append_log(0, output)
            if isinstance(answer, RunnerError):
                raise answer
            return answer
        self._poll_workers()  # the scheduler's own death fails every task, and is no trial's fault
        if isinstance(error, KilledWorker) or sent.future.cancelled():
            self._specs.pop(sent.worker, None)
            return None
        raise RunnerError(
            f"the Dask worker at {sent.worker} cannot run trials: {error_line(error)}\n"
            "Workers need this machine's versions of Python and doe-ml, and the runner's packages."
        )


@contextmanager
def _quietly_closing(client: Client) -> Iterator[None]:
    """A client that loses its scheduler logs tracebacks, even after it has closed."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        healthy = client.status == "running"
        client.close()
        if healthy:
            logger.setLevel(level)


async def _result(future: "Future[bytes]") -> bytes:
    try:
        return bytes(await future)
    except asyncio.CancelledError as error:
        if future.cancelled():  # by Dask, and not by `_conclude`
            raise OSError("the task was cancelled") from error
        raise


def _task_function() -> Callable[..., bytes]:
    """An inner function is sent whole. So the scheduler, which unpacks tasks, needs no doe."""

    def doe_trial(key: bytes, name: bytes, spec: bytes, task: bytes) -> bytes:
        from doe_ml.execution.cluster.on_worker import attempt

        return attempt(key.decode(), spec, name.decode(), task)

    return doe_trial
