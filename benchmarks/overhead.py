"""What running costs: `python benchmarks/overhead.py [trials] [start] [busy] [ceiling]`.

trials   CPU and memory for trials that do nothing, beside Optuna's journal storage
start    `doe --help` beside `optuna --help`
busy     the share of their time that 32 workers spend in trials of 1 s, here and on Dask
ceiling  trials a second when they do nothing, here and on Dask

CPU time counts every process. `busy` and `ceiling` are wall time, so they need an idle machine.
"""

import ctypes
import json
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from math import prod
from pathlib import Path
from statistics import median

BIN = Path(sys.executable).parent
PR_SET_CHILD_SUBREAPER = 36
OPTUNA = """\
import sys, optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
optuna.logging.set_verbosity(optuna.logging.ERROR)
storage = JournalStorage(JournalFileBackend("journal.log"))
study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(0))
study.optimize(lambda t: sum(t.suggest_int(n, 0, 99) for n in "abc"), n_trials=int(sys.argv[1]))
"""
# As `doe run` up to the last trial. The analysis that follows is no overhead of running.
RUN_ONLY = """\
from doe_ml.campaign.run import run_study
from doe_ml.stages.schedule import Schedule
from doe_ml.study.file.load import load_study
Schedule.findings = lambda *given: None
run_study(load_study("study.yaml"))
"""


def cost(folder, *command):
    """CPU seconds of a command with all its descendants, and its own peak memory in MB."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    with suppress(ChildProcessError):  # orphans, which come to this process
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), usage.ru_maxrss / 1024


@contextmanager
def study_of(levels, body="pass"):
    """A factorial over three factors, with these numbers of levels."""
    study = {
        "runner": {"type": "function", "target": "train.py:train"},
        "maximize": "y",
        "factors": {name: list(range(count)) for name, count in zip("abc", levels, strict=True)},
        "design": "factorial",
    }
    with tempfile.TemporaryDirectory() as folder:
        script = f"import time\ndef train(a, b, c):\n    {body}\n    return a + b + c + a * b % 7\n"
        Path(folder, "train.py").write_text(script)
        Path(folder, "study.yaml").write_text(json.dumps(study))
        yield Path(folder)


def usual_cost(levels, *arguments):
    """Of a Python in a new study's folder. A short run's cost is noisy, so it is a median."""
    found = []
    for _ in range(9 if prod(levels) <= 1000 else 1):
        with study_of(levels) as folder:
            found.append(cost(folder, sys.executable, "-c", *arguments))
    return sorted(found)[len(found) // 2]


def trials():
    print("CPU ms a trial is the rise over a study of 8 trials, so it leaves out start-up.")
    optuna_start, _ = usual_cost((2, 2, 2), OPTUNA, 8)
    doe_start, _ = usual_cost((2, 2, 2), RUN_ONLY)
    for levels in ((10, 10, 10), (25, 20, 20), (50, 50, 40)):
        count = prod(levels)
        with study_of(levels) as folder:
            cpu, memory = cost(folder, sys.executable, "-c", RUN_ONLY)
            if count <= 1000:
                cpu, memory = usual_cost(levels, RUN_ONLY)
            each = 1000 * (cpu - doe_start) / (count - 8)
            status = median(cost(folder, BIN / "doe", "status", "study.yaml")[0] for _ in range(3))
            print(f"{count:>7,} doe     {each:.2f} ms, {cpu:.1f} s in all, {memory:.0f} MB", end="")
            print(f"; status {status:.2f} s")
            cpu, memory = cost(folder, BIN / "doe", "run", "study.yaml")
            print(f"        analysis, by `doe run` once more: {cpu:.1f} s, {memory:.0f} MB")
            if count <= 10_000:  # beyond that, Optuna takes many minutes
                cpu, memory = usual_cost(levels, OPTUNA, count)
                peer = 1000 * (cpu - optuna_start) / (count - 8)
                print(f"        Optuna  {peer:.2f} ms, {cpu:.1f} s in all, {memory:.0f} MB", end="")
                print(f"; {peer / each:.1f} times doe's for each trial")


def start():
    ours, theirs = zip(
        *([cost(".", BIN / name, "--help")[0] for name in ("doe", "optuna")] for _ in range(7)),
        strict=True,
    )
    print(f"--help: doe {median(ours):.3f} s of CPU, optuna {median(theirs):.3f} s")


@contextmanager
def dask_cluster(threads):
    """A scheduler and two worker processes, all on loopback."""
    from distributed import LocalCluster

    quiet = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=threads // 2, host="127.0.0.1", silence_logs=50, **quiet
    ) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def timings(levels, body, workers, options):
    """When the run began, and the start and the end of each trial."""
    with study_of(levels, body) as folder:
        command = [BIN / "doe", "run", "study.yaml", "--workers", str(workers), *options]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        with closing(sqlite3.connect(folder / "study.doe/results.sqlite")) as store:
            (began,) = store.execute("SELECT started FROM runs").fetchone()
            return began, store.execute("SELECT ended - seconds, ended FROM attempts").fetchall()


def busy():
    def measure(place, options):
        began, spans = timings((8, 8, 15), "time.sleep(1)", 32, options)
        working = sum(end - start for start, end in spans)
        last = max(end for _, end in spans)
        # From when every worker has had its first trial until the first one runs out of them.
        starts = sorted(start for start, _ in spans)
        low, high = sorted(end for _, end in spans)[31] + 1, starts[-1]
        steady = sum(max(min(end, high) - max(start, low), 0) for start, end in spans)
        print(
            f"{place}: 32 workers, {len(spans)} trials: {working / 32 / (last - began):.1%} busy "
            f"with start-up, {steady / 32 / (high - low):.1%} once all are warm"
        )

    measure("local", [])
    with dask_cluster(32) as options:
        measure("Dask", options)


def ceiling():
    def measure(place, levels, workers, options):
        ends = sorted(end for _, end in timings(levels, "pass", workers, options)[1])
        warm = ends[len(ends) // 5 :]
        print(
            f"{place}, {workers} workers: {len(warm) / (warm[-1] - warm[0]):,.0f} trials a second"
        )

    for workers in (1, 4):
        measure("local", (25, 20, 20), workers, [])
    with dask_cluster(8) as options:
        measure("Dask", (10, 10, 10), 8, options)


if __name__ == "__main__":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    for part in (trials, start, busy, ceiling):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            part()
