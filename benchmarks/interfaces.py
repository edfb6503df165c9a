"""Every command and Python entry on a small and a large study: CPU time and peak memory.

    python benchmarks/interfaces.py

Each is timed in a fresh process, imports and workers included. The trials cost nothing, so all of
the time is doe's. The memory is that of the largest process. It runs on Linux.
"""

import csv
import json
import os
import random
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

TRAIN = """
import random

def train(lr, dropout, depth, width, optimizer, seed):
    noise = random.Random(f"{lr} {dropout} {depth} {width} {optimizer} {seed}").gauss(0, 0.01)
    return 0.9 - (lr - 0.3) ** 2 - 0.1 * lr * dropout + 0.002 * depth + noise
"""
FACTORS = {
    "lr": {"low": 0.001, "high": 1, "log": True},
    "dropout": {"low": 0, "high": 0.5},
    "depth": {"low": 1, "high": 9, "integer": True},
    "width": {"low": 16, "high": 256, "integer": True},
    "optimizer": ["sgd", "adam"],
}
LEVELS_AND_REPLICATES = {64: (2, 2), 10_000: (5, 8)}  # of a factorial, by its trials
TABLES = ((100_000, 8), (3_000, 40))  # rows, and continuous factors
IMPORTS = "import json, doe_ml, train; study = json.load(open('study.json'))\n"

# In this order, as later ones read what earlier ones write.
ON_A_STUDY = (
    "doe --help",
    "doe init -o new/study.yaml",
    "doe schema",
    "doe plan a.yaml",
    "doe run a.yaml",
    "doe status a.yaml",
    "doe analyze a.yaml",
    "doe report a.yaml",
    "doe export a.yaml -o trials.csv",
    "doe analyze trials.csv --maximize score",
    "doe ask b.yaml -o pending.csv",
    "doe tell b.yaml told.csv",
    "doe_ml.plan(study)",
    "doe_ml.run(study, train.train)",
    "doe_ml.run('c.yaml')",
    "doe_ml.analyze('c.yaml')",
    "doe_ml.write_report('c.yaml', 'c.html')",
    "doe_ml.ask('d.yaml')",
    "doe_ml.tell('d.yaml', 'told.csv')",
)
ON_A_TABLE = ("doe analyze table.csv --maximize y", "doe report table.csv --maximize y")


def measure(call, folder):
    """The table's cells for one call: CPU seconds and peak megabytes."""
    if call.startswith("doe "):
        command = [Path(sys.executable).with_name("doe"), *shlex.split(call)[1:]]
    else:
        command = [sys.executable, "-c", IMPORTS + call]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    log = folder / "output.txt"
    with log.open("w") as output:
        child = subprocess.Popen(command, cwd=folder, env=one_thread, stdout=output, stderr=output)
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{call} failed:\n{log.read_text()}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} | {usage.ru_maxrss / 1024:.0f}"


def write_study(folder, levels, replicates):
    study = {
        "maximize": "score",
        "factors": FACTORS,
        "design": {"type": "factorial", "levels": levels},
        "replicates": replicates,
    }
    (folder / "train.py").write_text(TRAIN)
    (folder / "study.json").write_text(json.dumps(study))
    runner = {"runner": {"type": "function", "target": "train.py:train"}}
    for name in "abcd":
        (folder / f"{name}.yaml").write_text(json.dumps(study | runner))


def write_answers(folder):
    with (folder / "pending.csv").open() as pending:
        rows = [f"{row['trial']},{random.random()}\n" for row in csv.DictReader(pending)]
    (folder / "told.csv").write_text("trial,score\n" + "".join(rows))


def write_table(folder, rows, factors):
    # Row by row, as a child's peak memory is never reported below that of this process.
    with (folder / "table.csv").open("w") as table:
        print(*(f"x{column}" for column in range(factors)), "y", sep=",", file=table)
        for _ in range(rows):
            x = [random.random() for _ in range(factors)]
            print(*x, x[0] + x[1] * x[2] - x[3] ** 2 + random.gauss(0, 0.1), sep=",", file=table)


def print_table(calls, folders):
    print("| Call |", *(f"{size}: CPU s | MB |" for size in folders))
    print("| --- |" + " ---: | ---: |" * len(folders))
    for call in calls:
        if call.startswith("doe tell"):
            for folder in folders.values():
                write_answers(folder)
        cells = [measure(call, folder) for folder in folders.values()]
        print(f"| `{call}` | {' | '.join(cells)} |", flush=True)
    print()


def main():
    random.seed(0)
    with TemporaryDirectory() as scratch:
        studies = {f"{n:,} trials": Path(scratch, str(n)) for n in LEVELS_AND_REPLICATES}
        for folder, size in zip(studies.values(), LEVELS_AND_REPLICATES.values(), strict=True):
            folder.mkdir()
            write_study(folder, *size)
        print_table(ON_A_STUDY, studies)
        tables = {f"{n:,} rows, {k} factors": Path(scratch, f"{n}x{k}") for n, k in TABLES}
        for folder, size in zip(tables.values(), TABLES, strict=True):
            folder.mkdir()
            write_table(folder, *size)
        print_table(ON_A_TABLE, tables)


if __name__ == "__main__":
    main()
