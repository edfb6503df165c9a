"""Inside a Dask worker: each trial goes to a pool of one, exactly as it would at home.

Dask cannot end a running task, and would run a segfault four times. So no trial runs in its
process. A run is present on a worker for as long as the worker holds its spec, which Dask drops
when the client goes, even by `kill -9`. The run's processes end with it.
"""

import pickle
import socket
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread

from distributed import Worker, get_worker

from doe_ml.errors import DoeError, RunnerError
from doe_ml.execution.local.environment import worker_environments
from doe_ml.execution.local.pool import Pool
from doe_ml.execution.protocol import Attempt, Task, Work
from doe_ml.versions import UNREADABLE, file_digest, package_versions

OUTPUT = "doe-output"  # the topic of the events that carry a running trial's output
POLL = 0.25  # seconds between looks at whether the run is still there
RELAY, CHUNK = 1.0, 2**14  # seconds between events, and bytes in one; the scheduler keeps 1,000


@dataclass(frozen=True)
class RunSpec:
    """What a worker needs to know of a run."""

    work: Work
    hash_seed: str
    folder: Path | None  # where trials start, if the runner needs one
    files: Mapping[Path, str | None]  # each must be there, and have the digest if one is given


class _Run:
    """One run's pools on one Dask worker."""

    def __init__(self, key: str, spec: RunSpec, worker: Worker) -> None:
        _check_files(spec)
        self.key, self.worker, self.packages = key, worker, package_versions()
        self.idle: list[Pool] = []
        self.busy = 0
        self.dismissed = False
        self._spec = spec
        Thread(target=self._watch, daemon=True).start()

    @property
    def present(self) -> bool:
        closing = self.worker.status.name in ("closing", "closed")  # as on losing the scheduler
        return not (self.dismissed or closing) and self.key in self.worker.data

    def take_pool(self) -> Pool:
        with suppress(IndexError):
            return self.idle.pop()
        for other in list(_runs.values()):
            if other is not self:
                other.close_idle()  # they may hold the GPU's memory
        shared = worker_environments(self.worker.state.nthreads)[0]
        return Pool(self._spec.work, [shared | {"PYTHONHASHSEED": self._spec.hash_seed}])

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self.idle.pop().close()

    def dismiss(self) -> None:
        self.dismissed = True
        while self.busy:
            time.sleep(0.01)
        self.close_idle()

    def _watch(self) -> None:
        while self.present:
            time.sleep(POLL)
        self.dismiss()
        with _lock:
            if _runs.get(self.key) is self:
                del _runs[self.key]


_runs: dict[str, _Run] = {}  # by the key of the spec
_lock = Lock()


def attempt(key: str, spec: bytes, name: str, task: bytes) -> bytes:
    """Run one task. Gives its attempt, or a fault of the set-up, with all of its log."""
    worker = get_worker()
    with TemporaryDirectory(prefix="doe-", dir=worker.local_directory) as scratch:
        log = Path(scratch, "log")
        answer: Attempt | DoeError | None
        try:
            with _lock:
                if key not in _runs or _runs[key].dismissed:
                    _runs[key] = _Run(key, pickle.loads(spec), worker)
                run = _runs[key]
                run.busy += 1
            try:
                answer = _run_task(run, name, replace(pickle.loads(task), log=log))
            finally:
                with _lock:
                    run.busy -= 1
        except DoeError as error:
            answer = RunnerError(f"on {socket.gethostname()} ({sys.executable}): {error}")
        return pickle.dumps((answer, log.read_bytes() if log.exists() else b""))


async def dismiss(prefix: str) -> None:
    """Returns once no process of a run is left here."""
    from asyncio import to_thread

    for key, run in list(_runs.items()):
        if key.startswith(prefix):
            await to_thread(run.dismiss)


def _run_task(run: _Run, name: str, task: Task) -> Attempt | None:
    pool, relayed, due = run.take_pool(), 0, time.monotonic() + RELAY
    try:
        pool.submit(task)
        while run.present:
            if ended := list(pool.collect(POLL)):
                run.idle.append(pool)
                return replace(ended[0], packages=run.packages)
            if time.monotonic() > due and task.log.exists():
                with task.log.open("rb") as file:
                    file.seek(relayed)
                    output = file.read(CHUNK)
                if output:
                    run.worker.log_event(OUTPUT, (name, relayed, output))
                relayed, due = relayed + len(output), time.monotonic() + RELAY
    except BaseException:
        pool.close()
        raise
    pool.close()
    return None


def _check_files(spec: RunSpec) -> None:
    advice = "Workers need the study's folder at the same path, as on a shared disk."
    if spec.folder and not spec.folder.is_dir():
        raise RunnerError(f"there is no folder {spec.folder}. {advice}")
    for path, digest in spec.files.items():
        if (found := file_digest(path)) == UNREADABLE:
            raise RunnerError(f"{path} is missing or unreadable. {advice}")
        if digest not in (None, found):
            raise RunnerError(f"{path} differs from the one that the run began with. {advice}")
