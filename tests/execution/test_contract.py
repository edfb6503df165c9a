"""What `doe run` promises wherever the trials run. Each test runs here, on Dask and on Slurm."""

import json
import os
import signal
from collections import Counter

import psutil
import pytest

import doe_ml
from doe_ml.execution.logs import HEAD, TAIL

FAULTY = """\
import ctypes, os, subprocess, sys, time
def train(fault):
    print(fault, file=open("calls", "a"), flush=True)
    print("about to", fault)
    if fault == "raise": 1 / 0
    if fault == "exit": sys.exit(0)
    if fault == "segfault": ctypes.string_at(0)
    if fault == "kill": os.kill(os.getpid(), 9)
    if fault == "flood": print("x" * 8_000_000, "the end")
    if fault == "hang":
        child = subprocess.Popen(["sleep", "300"], start_new_session=True)
        print(child.pid, file=open("child", "w"), flush=True)
        ctypes.PyDLL(None).sleep(300)
    return {"nan": float("nan"), "nonsense": "good"}.get(fault, len(fault))
"""
FAULTS = {
    "none": ("done", ""),
    "flood": ("done", "the end"),
    "raise": ("failed", "ZeroDivisionError"),
    "exit": ("failed", "exited early"),
    "nan": ("failed", "NaN"),
    "nonsense": ("failed", "not a number"),
    "segfault": ("crashed", "SIGSEGV"),
    "kill": ("crashed", "SIGKILL"),
    "hang": ("timeout", "past its timeout"),
}
SMOOTH = """\
import random
def train(x, z, seed):
    return -((x - 0.3) ** 2) - (z - 0.6) ** 2 + random.Random(seed).gauss(0, 0.01) * x
"""
REFINING = {
    "factors": {"x": {"low": 0, "high": 1}, "z": {"low": 0, "high": 1}},
    "design": "ccd",
    "budget": 24,
    "refine": {"method": "quadratic", "batch": 2},
    "confirm": 3,
}
# The first call with a = 2 names its process, that one's child and its grandparent, and hangs.
HOLDING = """\
import os, subprocess, time, psutil
def train(a):
    print(a, os.getpid(), file=open("calls", "a"), flush=True)
    if a == 2 and not os.path.exists("held"):
        print("epoch 1")
        child = subprocess.Popen(["sleep", "300"], start_new_session=True)
        above = psutil.Process().parent().ppid()
        print(os.getpid(), child.pid, above, file=open("held", "w"), flush=True)
        time.sleep(300)
    return a
"""


def calls(site):
    return Counter(line.split()[0] for line in site.read("calls").splitlines())


def held(site):
    """Waits until only the hanging trial is left, and its output has reached the log."""
    site.until(lambda: site.read("held"))
    site.until(lambda: [row["status"] for row in site.rows()].count("done") == 3)
    (row,) = (row for row in site.rows() if row["a"] == 2)
    site.until(lambda: site.log(row) == "epoch 1\n")
    return row, *map(int, site.read("held").split())


def test_each_fault_costs_its_own_trial_and_leaves_its_log(site):
    site.write(FAULTY, factors={"fault": list(FAULTS)}, timeout=8)
    site.run("--workers", 2, status=1)
    for row in site.rows(details=True):
        (status, told), log = FAULTS[row["fault"]], site.log(row)
        assert row["status"] == status, row
        assert log.startswith(f"about to {row['fault']}\n")
        assert told in log
        assert len(log) < HEAD + TAIL + 100
        assert row["host"]
        assert "numpy" in json.loads(row["packages"])
    assert calls(site) == dict.fromkeys(FAULTS, 1) | {"kill": 3}
    assert not site.alive(site.read("child"))


@pytest.mark.parametrize("workers", [1, 3])
def test_results_equal_those_of_the_calling_process(site, tmp_path, workers):
    site.write(SMOOTH, **REFINING)
    site.run("--workers", workers)
    exec(SMOOTH, script := {})
    (tmp_path / "here.yaml").write_text(json.dumps(REFINING | {"maximize": "y"}))
    expected = doe_ml.run(tmp_path / "here.yaml", script["train"])
    assert {row["stage"] for row in site.rows()} == {"design", "refine", "probe", "confirm"}
    assert doe_ml.analyze(site.folder / "study.yaml").to_dict() == expected.to_dict()


def test_the_trial_of_a_lost_worker_runs_again(site):
    site.write(HOLDING, factors={"a": [1, 2, 3, 4]})
    with site.running("--workers", 2) as run:
        row, worker, child, above = held(site)
        os.kill(worker if above == run.pid else above, signal.SIGKILL)  # on a cluster, Dask's own
        assert run.wait(600) == 0, site.read("said")
    assert calls(site) == {"1": 1, "2": 2, "3": 1, "4": 1}
    assert site.log(row).startswith("epoch 1\n[doe] crashed: ")
    assert not any(map(site.alive, [worker, child]))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_leaves_no_process_and_continues(site, number, status):
    site.write(HOLDING, factors={"a": [1, 2, 3, 4]})
    with site.running("--workers", 2) as run:
        _, _, child, above = held(site)
        family = [child, *(line.split()[1] for line in site.read("calls").splitlines())]
        if "cluster" in site.keys:
            family += [above, psutil.Process(above).ppid()]  # the job
        run.send_signal(number)
        assert run.wait(600) == status, site.read("said")
    site.until(lambda: not any(map(site.alive, family)))
    site.run()
    assert calls(site) == {"1": 1, "2": 2, "3": 1, "4": 1}


def test_a_package_that_workers_lack_stops_the_study(site):
    site.write("import absent\ndef train(a): ...", factors={"a": [1, 2]})
    assert "train.py cannot be imported: ModuleNotFoundError" in site.run(status=2)
    assert {row["status"] for row in site.rows()} == {"pending"}
