import os
import socket
from contextlib import closing

import pytest

import doe_ml
from doe_ml.errors import DoeError, RunnerError
from doe_ml.execution.cluster import connect
from doe_ml.execution.cluster.connect import RunningCluster
from doe_ml.execution.cluster.executor import DaskExecutor
from doe_ml.execution.protocol import Task, Work
from doe_ml.runners.protocol import Job

HANGS = "import time\ndef train(a): open('began', 'w'); time.sleep(300)"


def test_a_run_waits_for_workers_and_says_what_one_lacks(home, new_dask):
    home.write("def train(a): return a", factors={"a": [1, 2]})
    with home.running("--scheduler", new_dask.file) as run:
        home.until(lambda: "waiting for a worker" in home.read("said"))
        new_dask.add_worker("--no-nanny", has_doe=False)
        assert run.wait(600) == 2
    assert "cannot run trials: ModuleNotFoundError: No module doe_ml" in home.read("said")


def test_a_lost_scheduler_fails_no_trial(home, new_dask):
    home.write(HANGS, factors={"a": [1, 2]})
    new_dask.add_worker("--no-nanny")
    with home.running("--scheduler", new_dask.address) as run:
        home.until((home.folder / "began").exists)
        new_dask.scheduler.kill()
        assert run.wait(600) == 2
    assert "error: the connection to the Dask scheduler was lost" in home.read("said")
    assert "Traceback" not in home.read("said")
    assert {row["status"] for row in home.rows()} == {"pending"}


@pytest.mark.parametrize(
    ("folder", "file", "message"),
    [
        ("absent", "train.py", "there is no folder .*absent"),
        (".", "absent.py", "absent.py is missing"),
        (".", "train.py", "train.py differs"),
    ],
)
def test_workers_must_have_the_same_files(dask, tmp_path, folder, file, message):
    (tmp_path / "train.py").write_text("# an older copy")
    files = {tmp_path / file: "0" * 64}
    executor = DaskExecutor(
        Work(b"", "y"), RunningCluster(dask.address), 1, tmp_path / folder, files
    )
    with closing(executor), pytest.raises(RunnerError, match=f"^on .*{message}"):
        while not executor.room(1):
            list(executor.collect(0.05))
        executor.submit(Task("t", Job({}, 0, tmp_path), tmp_path / "log"))
        while not list(executor.collect(0.05)):
            pass


def test_a_function_from_python_runs_on_the_cluster(dask):
    study = {"factors": {"a": [1, 2, 3]}, "maximize": "y", "design": "factorial"}
    home = os.getpid()
    found = doe_ml.run(study, lambda a: a * (os.getpid() != home), scheduler=dask.address)
    assert found.best.observed == pytest.approx(3)


def test_a_scheduler_that_is_not_there_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(connect, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as silent:  # bound, so that the port is ours, but not listening
        silent.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "udp://127.0.0.1:x"):
            with pytest.raises(DoeError, match="cannot reach a Dask scheduler"):
                RunningCluster(address).connect()
    with pytest.raises(DoeError, match="no scheduler file"):
        RunningCluster(str(tmp_path / "absent.json")).connect()
