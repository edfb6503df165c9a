"""Choosing the executor that the options and the study ask for."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from doe_ml.errors import DoeError, RunnerError
from doe_ml.execution.inline import InlineExecutor
from doe_ml.execution.local.environment import read_gpus, worker_environments
from doe_ml.execution.local.pool import Pool
from doe_ml.execution.protocol import Executor, Work
from doe_ml.runners.function.runner import CallableRunner
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.runners.registry import worker_recipe
from doe_ml.study.study import Study

MAX_WORKERS = 1024


@dataclass(frozen=True)
class Placement:
    """Where trials run: by default on the study's cluster, or else on one worker here."""

    workers: int | None = None
    gpus: str | Sequence[int] | None = None
    scheduler: Any = None  # an address, a scheduler file, or one of Dask's cluster objects

    def __post_init__(self) -> None:
        workers = self.workers
        if workers is not None and (type(workers) is not int or not 1 <= workers <= MAX_WORKERS):
            raise DoeError(
                f"workers must be a whole number from 1 to {MAX_WORKERS} (got {workers!r})."
            )
        if self.scheduler == "":  # Dask would start a cluster of its own
            raise DoeError("the scheduler's address is empty. Give one like tcp://10.0.0.5:8786.")

    def executor(
        self,
        study: Study,
        setup: Setup,
        runner: Runner,
        function: Callable[..., Any] | None,
        files: Mapping[Path, str | None],
        jobs_folder: Path,
    ) -> Executor:
        """Make the executor, unstarted. A cluster's workers must have `files` too."""
        gpus = () if self.gpus is None else read_gpus(self.gpus)
        here = self.scheduler is None and study.cluster is None
        workers = self.workers or len(gpus) or 1  # more could exhaust a GPU that trials share
        if function and here and workers == 1 and not gpus and study.timeout is None:
            return InlineExecutor(runner, study.metric)
        recipe = worker_recipe(setup, runner) if function is None else _copied(function, setup)
        work = Work(recipe, study.metric, study.timeout)
        if here:
            return Pool(work, worker_environments(workers, gpus))
        if gpus:
            raise DoeError(
                "--gpus is for this machine. Under `cluster`, write `gpus: 1`. With --scheduler, "
                "start one Dask worker for each GPU, with its own CUDA_VISIBLE_DEVICES."
            )
        try:
            from doe_ml.execution.cluster.connect import Cluster, RunningCluster
            from doe_ml.execution.cluster.executor import DaskExecutor

            cluster: Cluster = RunningCluster(self.scheduler)
            if study.cluster and self.scheduler is None:
                from doe_ml.execution.cluster.slurm import SlurmCluster

                jobs = self.workers or study.cluster.jobs
                cluster = SlurmCluster(study.cluster, jobs, jobs_folder, study.timeout)
        except ImportError as error:
            raise DoeError(
                f"a cluster needs the package {error.name}. Install it with "
                '`pip install "doe-ml[cluster]"`.'
            ) from None
        folder = study.folder if function is None else None
        return DaskExecutor(work, cluster, self.workers, folder, files)


def _copied(function: Callable[..., Any], setup: Setup) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(partial(CallableRunner, function, setup)))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise RunnerError(
            f"the function cannot be sent to a worker process: {error}. Create such objects "
            "inside it, or leave out `workers` and `timeout` to run it in this process."
        ) from None
