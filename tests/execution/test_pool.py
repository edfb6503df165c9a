"""Real worker processes, each trial a line of Python that misbehaves in its own way."""

import os
import signal
import time
from contextlib import closing
from types import SimpleNamespace

import cloudpickle
import psutil
import pytest

from doe_ml.errors import RunnerError
from doe_ml.execution.local.environment import worker_environments
from doe_ml.execution.local.pool import Pool
from doe_ml.execution.logs import HEAD, TAIL
from doe_ml.execution.protocol import Task, Work
from doe_ml.runners.protocol import Job

PID = "y = os.getpid()"
ESCAPEE = "print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"


@pytest.fixture
def start(tmp_path):
    """Gives a function that starts a pool, and that one's result runs a trial."""
    pools = []

    def start(timeout=None, setup="pass"):
        def build():
            names = {}
            exec(f"import ctypes, os, subprocess, sys, time; {setup}", names)
            return SimpleNamespace(run=lambda job: exec(job.settings["do"], names) or names["y"])

        def run(code):
            log = tmp_path / f"{time.monotonic_ns()}.log"
            pool.submit(Task("t", Job({"do": code}, 0, tmp_path), log))
            while not (attempts := list(pool.collect(0.02))):
                pass
            (attempt,) = attempts
            return attempt, log.read_text() if log.exists() else ""

        pools.append(
            pool := Pool(Work(cloudpickle.dumps(build), "y", timeout), worker_environments(1))
        )
        return run

    yield start
    for pool in pools:
        pool.close()


def worker_of(run):
    return run(PID)[0].outcome.metrics["y"]


def gone(pid):
    deadline = time.monotonic() + 10
    while psutil.pid_exists(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    ("code", "status", "cause", "killed"),
    [
        ("1 / 0", "failed", "ZeroDivisionError", False),
        ("sys.exit(0)", "failed", "exited early", False),
        ("raise KeyboardInterrupt", "failed", "KeyboardInterrupt", False),
        ("input()", "failed", "EOFError", False),
        ("sys.stdout.close(); 1 / 0", "failed", "ZeroDivisionError", False),
        ("os.close(1); 1 / 0", "failed", "ZeroDivisionError", False),
        ("os.close(1); kept = open(os.devnull); 1 / 0", "failed", "ZeroDivisionError", False),
        ("os._exit(0)", "crashed", "exited early with status 0", False),
        ("ctypes.string_at(0)", "crashed", "SIGSEGV", False),
        ("os.kill(os.getpid(), 9)", "crashed", "SIGKILL", True),
        ("os.killpg(0, 9)", "crashed", "SIGKILL", True),
    ],
)
def test_a_fault_costs_one_trial(start, code, status, cause, killed):
    run = start()
    attempt, log = run(f"print('last words'); {code}")
    assert (attempt.outcome.status, attempt.killed) == (status, killed)
    assert cause in attempt.outcome.error
    assert log.startswith("last words\n")
    assert cause in log
    attempt, log = run("print('fine'); y = 1")
    assert (attempt.outcome.metrics, log) == ({"y": 1}, "fine\n")


@pytest.mark.parametrize(
    ("code", "status"),
    [("ctypes.PyDLL(None).sleep(60)", "timeout"), ("ctypes.string_at(0)", "crashed")],
)
def test_the_whole_process_tree_ends_with_the_trial(start, code, status):
    attempt, log = start(timeout=1)(f"{ESCAPEE}; {code}")
    assert attempt.outcome.status == status
    assert not psutil.pid_exists(int(log.split()[0]))


def test_the_timeout_leaves_out_the_start_of_a_worker(start):
    assert start(0.5, "time.sleep(0.8)")("y = 1")[0].outcome.status == "done"


def test_a_flood_keeps_the_beginning_and_the_end(start):
    attempt, log = start()("print('first'); print('x' * 20_000_000); print('last'); y = 1")
    assert attempt.outcome.status == "done"
    assert log.startswith("first\n")
    assert log.endswith("last\n")
    assert len(log) < HEAD + TAIL + 100


def test_a_worker_stays_warm_until_it_leaks(start):
    run = start()
    first = worker_of(run)
    run("os.chdir('/'); sys.stdout = None; 1 / 0")
    assert run("print(os.getcwd()); y = 1")[1].strip() == os.getcwd()  # noqa: PTH109
    assert worker_of(run) == first
    assert run("kept = b'x' * 250_000_000; y = 1")[0].outcome.status == "done"
    assert worker_of(run) != first
    assert not psutil.pid_exists(first)


def test_a_worker_that_died_while_idle_costs_nothing(start):
    run = start()
    os.kill(first := worker_of(run), 9)
    assert gone(first)
    assert worker_of(run) != first


@pytest.mark.parametrize(
    ("setup", "message"),
    [("import absent", "No module named 'absent'"), ("print('bye'); os._exit(3)", "3 .*\nbye")],
)
def test_a_worker_that_cannot_start_stops_the_study(start, setup, message):
    with pytest.raises(RunnerError, match=message):
        start(setup=setup)("y = 1")


def test_a_worker_imports_no_heavy_package_of_its_own(home):
    script = "import sys\ndef train(a): return a + len({'numpy', 'pydantic'} & sys.modules.keys())"
    home.write(script, factors={"a": [1, 2]})
    home.run()
    assert {row["y"] for row in home.rows()} == {1, 2}


def test_closing_runs_exit_handlers(tmp_path):
    def build():
        import atexit

        atexit.register((tmp_path / "flushed").touch)
        return SimpleNamespace(run=lambda job: 1)

    with closing(Pool(Work(cloudpickle.dumps(build), "y"), worker_environments(1))) as pool:
        pool.submit(Task("t", Job({}, 0, tmp_path), tmp_path / "log"))
        while not list(pool.collect(1)):
            pass
    assert (tmp_path / "flushed").exists()


def test_time_for_which_the_run_is_suspended_times_nothing_out(home):
    script = """\
import os, time
def train(a):
    open(f"started{a}", "w")
    while not os.path.exists("go"):
        time.sleep(0.01)
    print("x" * 10**a)  # a million are more than the pipe holds
    return a
"""
    home.write(script, factors={"a": [1, 6]}, timeout=3)
    with home.running("--workers", 2) as run:
        home.until(lambda: len(list(home.folder.glob("started*"))) == 2)
        run.send_signal(signal.SIGTSTP)
        home.until(lambda: psutil.Process(run.pid).status() == psutil.STATUS_STOPPED)
        (home.folder / "go").touch()
        time.sleep(3.2)
        run.send_signal(signal.SIGCONT)
        assert run.wait(600) == 0, home.read("said")
