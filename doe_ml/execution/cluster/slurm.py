"""A Dask cluster of the run's own: the scheduler in this process, and a Slurm job for each worker.

The jobs are submitted and watched here, because dask-jobqueue's own clusters
neither replace a job that has ended nor say why one never came.
"""

import math
import os
import shutil
import socket
import subprocess
import time
from collections import deque
from collections.abc import Collection
from contextlib import ExitStack, suppress
from hashlib import blake2b
from pathlib import Path
from textwrap import indent

import dask.config
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.utils import get_ip_interface

from doe_ml.errors import DoeError
from doe_ml.execution.cluster.job_script import LOOPBACK, job_script
from doe_ml.execution.cluster.walltime import Walltime
from doe_ml.execution.logs import last_lines
from doe_ml.study.file.schema import ClusterSection
from doe_ml.study.file.slurm_time import limit_seconds, slurm_seconds

FIRST_PAUSE, LONGEST_PAUSE = 2, 30  # seconds between calls of squeue, which all users share
LINGER = 300  # seconds for which a job that no trial needs keeps its allocation
FAILED_STARTS = 3  # jobs in a row that may end before their worker has joined


class SlurmCluster:
    """Dask workers in Slurm jobs. `folder` gets their logs and, during the run, their keys."""

    def __init__(
        self, section: ClusterSection, jobs: int, folder: Path, timeout: float | None = None
    ) -> None:
        if not shutil.which("sbatch"):
            raise DoeError(
                "the study has a `cluster` section, but sbatch is not on the PATH. "
                "Run it on a login node, give --scheduler, or remove the section to run it here."
            )
        self._host = _scheduler_host(section)
        self._section, self._most, self._folder = section, jobs, folder
        place = os.fsencode(f"{socket.gethostname()}:{folder}")
        self._name = f"doe-{blake2b(place, digest_size=6).hexdigest()}"
        self._script = ""
        self._jobs: dict[str, str | None] = {}  # the address of each job's worker, once it joins
        self._demand: deque[tuple[float, int]] = deque()
        self._walltimes: dict[str, Walltime] = {}  # by the worker's address
        self._timeout, self._longest = timeout, 0.0
        self._failed_starts, self._refused = 0, -math.inf
        self._pause, self._looked = FIRST_PAUSE, -math.inf
        self._stack = ExitStack()

    def connect(self) -> Client:
        self._cancel_all()  # what a killed run left in the queue
        self._stack.callback(self._cancel_all)
        security = Security.temporary()
        options = {
            "host": self._host, "port": 0, "protocol": "tls://", "security": security,
            "dashboard": False, "dashboard_address": f"{LOOPBACK}:0",
        }  # fmt: skip
        # Dask always opens an HTTP port. It has no TLS, so it gets no pages.
        with dask.config.set({"distributed.scheduler.http.routes": []}):
            scheduler = {"cls": Scheduler, "options": options}
            cluster = SpecCluster(scheduler=scheduler, security=security, silence_logs="critical")
        self._stack.callback(cluster.close)
        self._script = job_script(self._section, cluster.scheduler_address, self._share(security))
        return Client(cluster, set_as_default=False, name="doe")

    def adapt(self, client: Client, trials: int, busy: Collection[str]) -> None:
        now = time.monotonic()
        joined = client.scheduler_info(n_workers=-1)["workers"]
        for address, worker in joined.items():
            job = str(worker["name"])
            if self._jobs.get(job, address) is None:
                self._jobs[job], self._failed_starts = address, 0
                self._looked = -math.inf
        self._drop([job for job, address in self._jobs.items() if address not in (None, *joined)])
        unknown = any(address not in self._walltimes for address in self._jobs.values())
        if unknown and now - self._looked > self._pause:
            self._pause, self._looked = min(self._pause + 1, LONGEST_PAUSE), now
            self._read_queue()
        idle = {job: at for job, at in self._jobs.items() if at not in busy}
        self._retire(client, [job for job, at in idle.items() if at and not self.has_time(at)])

        self._demand.append((now, min(trials, self._most)))
        while self._demand[0][0] < now - LINGER:
            self._demand.popleft()
        if (surplus := len(self._jobs) - max(wanted for _, wanted in self._demand)) > 0:
            spare = [job for job in idle if job in self._jobs]
            self._retire(client, sorted(spare, key=lambda job: idle[job] is not None)[:surplus])
        while len(self._jobs) < min(trials, self._most) and now - self._refused > LONGEST_PAUSE:
            self._submit()

    def has_time(self, worker: str) -> bool:
        walltime = self._walltimes.get(worker)
        return walltime is None or walltime.allows(self._timeout or self._longest)

    def note(self, seconds: float) -> None:
        self._longest = max(self._longest, seconds)

    def expiry(self, worker: str) -> str | None:
        if (walltime := self._walltimes.get(worker)) and walltime.reached:
            return (
                f"the Slurm job reached its walltime of {walltime.limit}. Raise cluster.walltime."
            )
        return None

    def close(self) -> None:
        self._stack.close()

    def _share(self, security: Security) -> list[str]:
        """Writes the worker's keys where only this user can read them, and gives its options."""
        keys, options = self._folder / "keys", []
        shutil.rmtree(keys, ignore_errors=True)
        self._stack.callback(shutil.rmtree, keys, ignore_errors=True)
        try:
            keys.mkdir(mode=0o700, parents=True)
            for name in ("ca_file", "cert", "key"):
                (keys / name).write_text(security.get_tls_config_for_role("worker")[name])
                options += [f"--tls-{name.replace('_', '-')}", str(keys / name)]
        except OSError as error:
            raise DoeError(f"cannot write {keys}: {error.strerror}. Make room there.") from None
        return options

    def _submit(self) -> None:
        log = f"{str(self._folder).replace('%', '%%')}/%j.log"
        options = [f"--job-name={self._name}", f"--output={log}", f"--error={log}", "--no-requeue"]
        done = _slurm("sbatch", "--parsable", *options, script=self._script)
        if done.returncode and self._jobs:  # a limit on the user's jobs, or a busy controller
            self._refused = time.monotonic()
            return
        if done.returncode:
            raise DoeError(f"Slurm refused the job. Check `cluster`.\n{done.stderr.strip()}")
        self._jobs[done.stdout.split()[-1].partition(";")[0]] = None
        self._pause = FIRST_PAUSE

    def _read_queue(self) -> None:
        """Learn how long the jobs that have joined will last, and which ended without joining."""
        done = _slurm("squeue", "--noheader", "--format=%i %l %L", *self._own)
        if done.returncode:  # a busy controller is no reason to stop
            return
        queue = {job: times for job, *times in map(str.split, done.stdout.splitlines())}
        for job, address in list(self._jobs.items()):
            if address and job in queue and address not in self._walltimes:
                self._walltimes[address] = self._walltime(*queue[job])
            if address is None and job not in queue:
                del self._jobs[job]
                self._failed_starts += 1
                if self._failed_starts >= FAILED_STARTS:
                    log = self._folder / f"{job}.log"
                    told = last_lines(log) or "nothing. Can the nodes write to that folder?"
                    raise DoeError(
                        f"{FAILED_STARTS} Slurm jobs in a row ended before their worker joined. "
                        f"{log} says:\n{indent(told, '    ')}"
                    )

    def _walltime(self, limit: str, left: str) -> Walltime:
        if self._timeout and self._timeout > limit_seconds(limit):
            raise DoeError(
                f"Slurm gives each job a walltime of {limit}, so it would end before the timeout "
                f"of {self._timeout:,g} s. Set a longer cluster.walltime, or lower the timeout."
            )
        seconds = slurm_seconds(left)
        return Walltime(limit, math.inf if seconds is None else seconds)

    def _retire(self, client: Client, jobs: Collection[str]) -> None:
        if addresses := [address for job in jobs if (address := self._jobs[job])]:
            client.retire_workers(addresses)
        self._drop(jobs)

    def _drop(self, jobs: Collection[str]) -> None:
        if jobs:
            _slurm("scancel", *jobs)
        for job in jobs:
            del self._jobs[job]

    def _cancel_all(self) -> None:
        with suppress(DoeError):
            _slurm("scancel", *self._own)

    @property
    def _own(self) -> tuple[str, str]:
        return f"--name={self._name}", f"--user={os.getuid()}"


def _scheduler_host(section: ClusterSection) -> str:
    interface = section.scheduler_interface or section.interface
    try:
        return str(get_ip_interface(interface)) if interface else LOOPBACK
    except ValueError as error:
        raise DoeError(
            f"cluster: on this machine, {error}. Give the one by which the nodes reach it as "
            "`scheduler_interface`; `interface` is then for the nodes alone."
        ) from None


def _slurm(*command: str, script: str = "") -> "subprocess.CompletedProcess[str]":
    try:
        return subprocess.run(
            command, input=script, capture_output=True, encoding="utf-8", errors="surrogateescape"
        )
    except OSError as error:
        raise DoeError(f"cannot start {command[0]}: {error.strerror}.") from None
