"""Real places for trials to run: this machine, a Dask cluster of separate processes, and Slurm."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from doe_ml.campaign.status import list_trials
from doe_ml.study.file.load import load_study

BIN = Path(sys.executable).parent
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Dask:
    """A scheduler and its workers. doe is hidden from the scheduler, which must not need it."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        (folder / "hidden").mkdir()
        (folder / "hidden/doe_ml.py").write_text("raise ModuleNotFoundError('No module doe_ml')")
        self.file = folder / "scheduler.json"
        self.scheduler = self._start(False, "scheduler", "--port", "0")
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add_worker(self, *options, has_doe=True):
        return self._start(has_doe, "worker", "--local-directory", self.folder, *options)

    def _start(self, has_doe, *arguments):
        hiding = {} if has_doe else {"PYTHONPATH": str(self.folder / "hidden")}
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [BIN / "dask", *arguments, *LOOPBACK, "--scheduler-file", self.file],
                cwd=self.folder,
                env=os.environ | hiding,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, 9)
            process.wait()


@pytest.fixture
def new_dask(tmp_path_factory):
    """A scheduler with no worker yet."""
    dask = Dask(tmp_path_factory.mktemp("dask"))
    yield dask
    dask.close()


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    """Three threads in two worker processes, each of which a nanny restarts."""
    dask = Dask(tmp_path_factory.mktemp("dask"))
    for threads in "12":
        dask.add_worker("--nthreads", threads)
    yield dask
    dask.close()


@pytest.fixture(scope="session")
def slurm():
    """The `cluster` section for the Slurm that `.ci/slurm` starts. No other is ever used."""
    started = "ClusterName=doe\n" in Path(os.environ.get("SLURM_CONF", os.devnull)).read_text()
    if not (started and shutil.which("sbatch")):
        assert os.environ.get("CI") != "true", "CI must run the tests under .ci/slurm"
        pytest.skip("there is no Slurm; `sudo .ci/slurm make test` starts one")
    return {"jobs": 2, "memory": "1GB"}


class Site:
    """A study's folder, and the options that send its trials to one place."""

    until = staticmethod(wait_until)

    def __init__(self, folder):
        self.folder, self.options, self.keys = folder, [], {}
        folder.mkdir()

    def write(self, script, **keys):
        runner = {"type": "function", "target": "train.py:train"}
        study = {"runner": runner, "maximize": "y", "design": "factorial"} | self.keys | keys
        (self.folder / "study.yaml").write_text(json.dumps(study))
        (self.folder / "train.py").write_text(script)

    @contextmanager
    def running(self, *options):
        """`doe run`, whose messages go to `said`."""
        command = [BIN / "doe", "run", "study.yaml", *self.options, *map(str, options)]
        with (
            (self.folder / "said").open("w") as said,
            subprocess.Popen(command, cwd=self.folder, stdout=said, stderr=said) as run,
        ):
            try:
                yield run
            finally:
                run.kill()

    def run(self, *options, status=0):
        with self.running(*options) as run:
            assert run.wait(600) == status, self.read("said")
        assert "Traceback" not in self.read("said")
        return self.read("said")

    def read(self, name):
        return path.read_text() if (path := self.folder / name).exists() else ""

    def rows(self, details=False):
        return list(list_trials(load_study(self.folder / "study.yaml"), details).rows())

    def log(self, row):
        return self.read(f"study.doe/logs/{row['trial']}.log")

    @staticmethod
    def alive(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE


@pytest.fixture
def home(tmp_path):
    return Site(tmp_path / "my study's 100%")


@pytest.fixture(params=["local", "dask", "slurm"])
def site(request, home):
    if request.param == "dask":
        home.options = ["--scheduler", request.getfixturevalue("dask").address]
    if request.param == "slurm":
        home.keys = {"cluster": request.getfixturevalue("slurm")}
    return home
