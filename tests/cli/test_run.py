import csv
import json
import os
import pty
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from doe_ml.campaign.status import read_status
from doe_ml.study.file.load import load_study

DOE = Path(sys.executable).with_name("doe")
STUDY = """\
runner: {type: function, target: "train.py:train"}
maximize: y
factors: {a: [1, 2, 3], b: [u, v]}
design: factorial
"""
# While the file `hold` exists, the fourth call starts a program and hangs.
SCRIPT = """\
import os, subprocess, time
def train(a, b):
    print(a, b, file=open("calls", "a"), flush=True)
    if os.path.exists("hold") and len(open("calls").readlines()) == 4:
        subprocess.Popen(["sleep", "120"], start_new_session=True)
        os.remove("hold")
        time.sleep(120)
    return a + (b == "u") / a
"""


@pytest.fixture(autouse=True)
def project(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    (tmp_path / "train.py").write_text(SCRIPT)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def held(tmp_path):
    """A run that has finished three trials and hangs in the fourth."""
    (hold := tmp_path / "hold").touch()
    with subprocess.Popen([DOE, "run", "study.yaml"], cwd=tmp_path) as run:
        try:
            until(lambda: not hold.exists())
            yield run
        finally:
            run.kill()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_leaves_no_process_and_repeats_no_trial(doe, tmp_path, held, number, status):
    family = psutil.Process(held.pid).children(recursive=True)
    assert len(family) == 3
    held.send_signal(number)
    assert held.wait(60) == status
    until(lambda: not any(map(alive, family)))
    found = read_status(load_study(tmp_path / "study.yaml"))
    assert (found.state, found.trials.done, found.trials.pending) == ("unfinished", 3, 3)
    doe("run", "study.yaml")
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (len(calls), len(set(calls)), calls[3]) == (7, 6, calls[4])


def test_during_a_run_another_is_refused_and_readers_work(doe, tmp_path, held):
    assert f"process {held.pid} on" in doe("run", "study.yaml", "--restart", status=2).stderr
    until(lambda: read_status(load_study(tmp_path / "study.yaml")).trials.done == 3)
    time.sleep(0.5)  # the trials under way are noted a few times a second
    status = json.loads(doe("status", "study.yaml", "--json").stdout)
    assert (status["state"], status["trials"]["running"]) == ("running", 1)
    rows = csv.DictReader(doe("export", "study.yaml").stdout.splitlines())
    assert [row["status"] for row in rows] == ["done"] * 3 + ["running"] + ["pending"] * 2


def test_a_full_disk_loses_and_doubles_nothing(doe, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    (tmp_path / "study.yaml").write_text(STUDY + "replicates: 60")  # more than the spool holds
    no_cache = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # a cut .pyc would outlive the test
    refusal = doe("run", "study.yaml", status=2, preexec_fn=small_disk, env=no_cache).stderr
    assert "Finished trials are safe" in refusal
    assert 0 < read_status(load_study(tmp_path / "study.yaml")).trials.done < 360
    doe("run", "study.yaml")
    assert read_status(load_study(tmp_path / "study.yaml")).trials.done == 360
    assert len((tmp_path / "calls").read_text().splitlines()) <= 361


def test_failures_give_status_1_and_piped_progress_is_plain(doe, tmp_path):
    (tmp_path / "train.py").write_text("def train(a, b): return 1 / (a - 1) + (b == 'u')")
    done = doe("run", "study.yaml", "--workers", 2, status=1)
    assert "design: 6 of 6 trials, 2 failed, best y 2" in done.stderr
    assert done.stderr.count("ZeroDivisionError") == 1
    assert "\x1b" not in done.stdout + done.stderr
    assert "of 6 trials," not in done.stdout


def test_a_script_that_always_fails_shows_its_error(doe, tmp_path):
    (tmp_path / "train.py").write_text("def train(a, b): import absent")
    done = doe("run", "study.yaml", status=1)
    assert "No module named 'absent'" in done.stderr.partition("error: ")[2]
    assert done.stdout == ""


def test_a_terminal_gets_a_bar(doe):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    doe("run", "study.yaml", capture_output=False, stderr=terminal, env=environment)
    shown = os.read(screen, 2**16).decode()
    for end in (screen, terminal):
        os.close(end)
    assert "━" in shown
    assert "6 of 6 trials, best y 3.333" in shown


@pytest.mark.parametrize("source", ["main.py", "-"])
def test_workers_never_run_the_callers_script(tmp_path, source):
    code = "import doe_ml; print(doe_ml.run('study.yaml', workers=2).trials.used)"
    (tmp_path / "main.py").write_text(code)
    done = subprocess.run(
        [sys.executable, source], input=code, cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "6\n", done.stderr


def test_a_suspended_run_keeps_no_reader_waiting(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY + "replicates: 5000\n")
    journal = tmp_path / "study.doe/results.sqlite-journal"
    with psutil.Popen([DOE, "run", "study.yaml"], cwd=tmp_path, process_group=0) as run:
        try:
            for _ in range(5):
                while not ((tmp_path / "calls").exists() and journal.exists()):  # in a commit
                    assert run.poll() is None
                    time.sleep(0.001)
                time.sleep(0.002)
                run.send_signal(signal.SIGTSTP)
                os.waitpid(run.pid, os.WUNTRACED)
                with closing(sqlite3.connect(journal.with_suffix(".sqlite"), timeout=0)) as store:
                    assert store.execute("SELECT count(*) FROM runs").fetchone() == (1,)
                run.resume()
        finally:
            run.kill()
