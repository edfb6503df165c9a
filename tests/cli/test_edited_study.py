"""An edit keeps its evidence."""

import csv
import json

TRAIN = """\
import random

def train(x, wd, seed):
    print(x, wd, seed, file=open("calls", "a"), flush=True)
    noise = random.Random(f"{x}{wd}{seed}").gauss(0, 1e-3)
    return 1 - (x - 0.3) ** 2 - 20 * (wd - 0.06) ** 2 + noise
"""
STUDY = {"runner": {"type": "function", "target": "train.py:train"}, "maximize": "y", "budget": 24}
X = {"x": {"low": 0, "high": 1}}


def test_a_fixed_setting_becomes_a_factor_and_is_fixed_again(doe, tmp_path):
    def write(**keys):
        (tmp_path / "s.yaml").write_text(json.dumps(STUDY | keys))

    def searched():
        rows = csv.DictReader(doe("export", "s.yaml").stdout.splitlines())
        return {row["trial"]: row for row in rows if row["stage"] != "confirm"}

    (tmp_path / "train.py").write_text(TRAIN)
    write(factors=X, fixed={"wd": 0.01})
    doe("run", "s.yaml")
    old = searched()

    write(factors=X | {"wd": {"low": 0, "high": 0.1}})
    assert f"It keeps {len(old)} trials from before an edit" in doe("plan", "s.yaml").stdout
    done = doe("run", "s.yaml")
    assert f"includes {len(old)} trials from before an edit" in done.stdout
    new = searched()
    assert {new[trial]["wd"] for trial in old} == {"0.01"}
    analysis = json.loads(doe("analyze", "s.yaml", "--json").stdout)
    status = json.loads(doe("status", "s.yaml", "--json").stdout)
    assert analysis["trials"]["used"] == status["trials"]["done"] == len(new) + 5
    assert f"{len(new) + 5} of {len(new) + 5} trials" in done.stderr
    assert (status["state"], status["outside"]) == ("finished", 5)  # the old confirmation
    best = analysis["best"]["settings"]["wd"]
    assert 0.03 < best < 0.09

    write(factors=X, fixed={"wd": best})
    doe("run", "s.yaml")
    at_best = {trial for trial, row in new.items() if float(row["wd"]) == best}
    assert searched().keys() & new.keys() == at_best != set()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == len(set(calls)) <= 3 * 24
