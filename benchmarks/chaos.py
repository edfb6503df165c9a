"""Random kills of `doe run` and of its workers: `python benchmarks/chaos.py [--kills N]`.

Studies that refine are run again and again until they finish. Each must then equal an undisturbed
run, have one result for each trial, never have started a finished trial again, and have left no
process behind. The exit status is 1 if one does not.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil

import doe_ml
from doe_ml.campaign.status import list_trials
from doe_ml.study.file.load import load_study

DOE = Path(sys.executable).with_name("doe")
MARK = "DOE_CHAOS"  # in the environment of every process of a study
PATIENCE = 300  # seconds
SCRIPT = """\
import json, random, time
def train(x, z, kind, seed):
    with open("calls", "a") as calls:
        calls.write(json.dumps([x, z, kind, seed]) + "\\n")
    time.sleep(0.03)
    if x > 0.9 and z > 0.9 and kind == "b":
        raise ValueError("diverged")
    noise = random.Random(seed).random() * x / 50
    return (kind == "a") / 5 - (x - 0.3) ** 2 - (z - 0.6) ** 2 + noise
"""
# SIGKILL leaves no time to tidy up, so it gets most of the turns.
STOPS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]


def write_study(folder, seed):
    study = {
        "runner": {"type": "function", "target": "train.py:train"},
        "maximize": "y",
        "factors": {"x": {"low": 0, "high": 1}, "z": {"low": 0, "high": 1}, "kind": ["a", "b"]},
        "design": {"type": "factorial", "levels": 3},
        "budget": 36,
        "refine": {"method": "kriging" if seed % 4 == 3 else "quadratic", "batch": 3},
        "confirm": 4,
        "seed": seed,
    }
    folder.mkdir()
    (folder / "study.yaml").write_text(json.dumps(study))
    (folder / "train.py").write_text(SCRIPT)
    (folder / "calls").touch()
    return folder / "study.yaml"


def rows(study):
    return list(list_trials(load_study(study)).rows())


def calls(study):
    return study.with_name("calls").read_text().splitlines()


def processes_of(study):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == str(study):
                found.append(process)
    return found


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.005)


def await_a_moment(run, study, rng):
    """Mostly just after some more trials have begun; otherwise at any time, start-up included."""
    if rng.random() < 0.2:
        time.sleep(rng.uniform(0, 1.5))
    else:
        goal = len(calls(study)) + rng.randint(1, 4)
        wait_until(lambda: run.poll() is not None or len(calls(study)) >= goal, "more trials")
        time.sleep(rng.uniform(0, 0.06))


def disturbed_run(study, rng, kills, wanted):
    """One `doe run`. True if it came to its end."""
    command = [DOE, "run", study, "--workers", str(rng.randint(1, 3))]
    with tempfile.TemporaryFile("w+") as said:
        environment = os.environ | {MARK: str(study)}
        with subprocess.Popen(command, stdout=said, stderr=said, env=environment) as run:
            # A trial that is killed three times in one run rightly counts as crashed.
            for victim in [*["worker"] * rng.randint(0, 2), "run"]:
                if kills.total() >= wanted:
                    break
                await_a_moment(run, study, rng)
                if run.poll() is not None:
                    break
                if victim == "run":
                    run.send_signal(number := rng.choice(STOPS))
                    kills[f"run, {number.name}"] += 1
                    run.wait(PATIENCE)
                    return False
                with suppress(psutil.Error, IndexError):
                    rng.choice(psutil.Process(run.pid).children(recursive=True)).kill()
                    kills["worker, SIGKILL"] += 1
            run.wait(PATIENCE)
        said.seek(0)
        output = said.read()
        assert run.returncode in (0, 1) and "Traceback" not in output, output
        return True


def try_study(folder, seed, kills, wanted):
    calm, study = (write_study(folder / f"{name}{seed}", seed) for name in ("calm", "chaos"))
    expected, rng, ended = doe_ml.run(calm), random.Random(seed), False
    while not ended:
        finished = {
            json.dumps([row[name] for name in ("x", "z", "kind", "seed")])
            for row in rows(study)
            if row["status"] != "pending"
        }
        before = len(calls(study))
        ended = disturbed_run(study, rng, kills, wanted)
        wait_until(lambda: not processes_of(study), "the last process to end")
        assert not finished.intersection(calls(study)[before:]), "a finished trial ran again"

    found = rows(study)
    assert {row["stage"] for row in found} >= {"design", "refine", "confirm"}
    assert found == rows(calm), "the trials differ from an undisturbed run's"
    assert doe_ml.analyze(study).to_dict() == expected.to_dict(), "the findings differ"
    with closing(sqlite3.connect(study.with_suffix(".doe") / "results.sqlite")) as store:
        results = store.execute("SELECT trial FROM attempts WHERE status != 'crashed'").fetchall()
    assert sorted(results) == sorted((row["trial"],) for row in found), "a result is doubled"
    return len(found), len(calls(study)) - len(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    kills, studies = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        while kills.total() < options.kills:
            seed = options.seed + len(studies)
            studies.append(try_study(Path(folder), seed, kills, options.kills))
    trials, cut_short = map(sum, zip(*studies, strict=True))
    print(f"{kills.total()} kills: {dict(kills.most_common())}")
    print(f"{len(studies)} studies, {trials} trials, {cut_short} attempts cut short and run again")
    print("Each study equals its undisturbed run: no result lost or doubled, no process left.")


if __name__ == "__main__":
    main()
