"""The script of a Slurm job that holds one Dask worker, as dask-jobqueue writes it."""

import math
import shlex
import signal
import sys
from typing import Any

from doe_ml.study.file.schema import ClusterSection

LOOPBACK = "127.0.0.1"


def _job_class() -> Any:
    """Importing dask-jobqueue makes Ctrl-C end the process with status 0, so that is undone."""
    handler = signal.getsignal(signal.SIGINT)
    from dask_jobqueue import slurm

    if signal.getsignal(signal.SIGINT) is not handler:
        signal.signal(signal.SIGINT, handler)
    return slurm.SLURMJob


SLURMJob = _job_class()


def job_script(section: ClusterSection, scheduler: str, tls: list[str]) -> str:
    """Ask for what the section says, and start a worker that joins with the options `tls`."""
    options = [*tls, "--protocol", "tls", "--no-dashboard", "--dashboard-address"]
    options += [f"{LOOPBACK}:0", *_listening(section)]
    prologue = [
        *(
            []
            if section.interface or section.scheduler_interface
            else [_on_this_host_only(scheduler)]
        ),
        f"export OMP_NUM_THREADS=${{OMP_NUM_THREADS:-{section.cores}}}",
        "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
    ]
    gpus = [f"--gres=gpu:{section.gpus}"] if section.gpus else []
    unset = {"#SBATCH -t ": section.walltime, "#SBATCH --mem=": section.memory}
    job = SLURMJob(
        scheduler,
        name="$SLURM_JOB_ID",
        cores=1,  # one trial at a time
        processes=1,
        job_cpu=section.cores,
        memory="1GB",  # dask-jobqueue insists; the worker gets no limit, and Slurm gets job_mem
        job_mem=section.memory and _megabytes(section.memory),
        queue=section.queue,
        account=section.account,
        walltime=section.walltime,
        python=shlex.quote(section.python or sys.executable),
        shebang="#!/usr/bin/env bash",
        nanny=False,
        interface="",  # whatever Dask's own configuration says
        worker_extra_args=[shlex.join(options), "--memory-limit 0"],
        job_extra_directives=[*gpus, *section.job_extra_directives],
        job_script_prologue=[*section.job_script_prologue, *prologue],
        job_directives_skip=[line for line, value in unset.items() if not value],
    )
    return str(job.job_script())


def _megabytes(memory: str) -> str:
    """16G and 16GB mean what they mean to Slurm, where Dask would make 15G of them."""
    number = float(memory.lower().rstrip("mgtib "))
    power = next(power for power, unit in enumerate("mgt") if unit in memory.lower())
    return f"{math.ceil(number * 1024**power)}M"


def _listening(section: ClusterSection) -> tuple[str, ...]:
    if section.interface:
        return "--interface", section.interface
    # Told nothing, a worker listens on the address by which it reaches the scheduler.
    return () if section.scheduler_interface else ("--host", LOOPBACK)


def _on_this_host_only(scheduler: str) -> str:
    advice = (
        "doe listens on loopback only, and this node cannot reach it. "
        "Name the network that the nodes share, as in `cluster: {interface: ib0}`."
    )
    port = scheduler.rpartition(":")[2]
    return f"(: </dev/tcp/{LOOPBACK}/{port}) || {{ echo {shlex.quote(advice)}; exit 1; }}"
