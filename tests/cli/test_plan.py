import csv
import json

import jsonschema
import pytest

from doe_ml.planning import plan, plan_schema
from doe_ml.report.terminal.plan import print_plan
from doe_ml.study.file.load import load_study

STUDY = """\
runner: {type: function, target: "train.py:train"}
maximize: score
factors:
  dataset: [iris, wine]
  depth: [1, 2, 3]
  act: ["[bold]relu", tanh]
design: factorial
replicates: 3
margin: 0.05
"""
TRAIN = """\
import random

def train(dataset, depth, act, seed):
    return depth + random.Random(f"{dataset}{depth}{act}{seed}").gauss(0, 0.1)
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path / "study.yaml"


def test_it_reads_well_and_neither_runs_nor_writes(doe, study):
    shown = doe("plan", study).stdout  # train.py does not exist
    assert shown.startswith("Design: factorial, 12 points (over 2 contexts) x 3 replicates = 36 ")
    assert "act=[bold]relu" in shown
    assert max(map(len, shown.splitlines())) <= 80
    assert list(study.parent.iterdir()) == [study]


def test_json_follows_its_schema_and_is_what_python_gives(doe, study):
    found = json.loads(doe("plan", study, "--json").stdout)
    jsonschema.validate(found, plan_schema())
    assert found == plan(study).to_dict()
    assert [found["design"][key] for key in ("type", "points", "trials")] == ["factorial", 12, 36]
    assert found["trials"][0].keys() == {"id", "stage", "replicate", "seed", "settings"}
    assert found["balance"]["balanced"]


def test_the_budget_is_split_among_the_stages(doe, study):
    study.write_text(STUDY + "budget: 100\n")
    split = {"total": 100, "design": 36, "refine": 54, "probe": 24, "confirm": 10, "unspent": 0}
    assert plan(study).to_dict()["budget"] == split
    assert "up to 24 may be probes" in " ".join(doe("plan", study).stdout.split())
    study.write_text(STUDY + "budget: 100\nprobe: false\n")
    assert plan(study).to_dict()["budget"] == split | {"probe": 0}
    study.write_text(STUDY + "budget: 40\n")
    refusal = doe("plan", study, status=2).stderr
    assert "study.yaml:10" in refusal
    assert "at least 46" in refusal


@pytest.mark.parametrize(
    ("option", "overlap"),
    [("test_fraction: 0.2", 0.25), ("data: absent.csv", 3 / 7), ("folds: 3", 1.5)],
)
def test_a_runner_that_re_splits_sets_a_floor(study, option, overlap):
    study.write_text(STUDY.replace('function, target: "train.py:train"', f"sklearn, {option}"))
    power = plan(study).power
    assert power.overlap == pytest.approx(overlap)
    assert 0 < power.floor_in_sd < power.smallest_effect.in_sd


def test_an_opening_promises_nothing_of_an_anova(capsys):
    keys = {"maximize": "y", "factors": {n: {"low": 0, "high": 1} for n in "abc"}, "budget": 40}
    explicit = load_study(keys | {"design": {"type": "latin_hypercube", "runs": 12}})
    assert plan(explicit).power.smallest_effect.in_sd
    planned = plan(keys)
    jsonschema.validate(planned.to_dict(), plan_schema())
    assert (planned.power.power, planned.power.smallest_effect.in_sd) == (None, None)
    assert (planned.aliases.sentences, planned.aliases.chains) == ([], None)
    print_plan(planned)
    shown = " ".join(capsys.readouterr().out.split())
    assert "The verdicts will rest on all trials" in shown
    assert "detects" not in shown


def test_it_lists_the_trials_that_run_and_then_learns_from_them(doe, study):
    study.with_name("train.py").write_text(TRAIN)
    planned = [trial.id for trial in plan(study).trials]
    doe("run", study)
    exported = csv.DictReader(doe("export", study).stdout.splitlines())
    assert sorted(row["trial"] for row in exported) == sorted(planned)

    study.write_text(STUDY.replace("replicates: 3", "replicates: 5"))
    after = plan(study)
    assert (after.progress.finished, after.progress.pending) == (36, 24)
    assert after.progress.seconds_left == pytest.approx(24 * after.progress.seconds_per_trial)
    assert after.power.noise == pytest.approx(0.1, rel=0.4)
    assert after.power.replicates_needed > 5
    shown = " ".join(doe("plan", study).stdout.split())
    assert f"the margin, 0.05, takes {after.power.replicates_needed} replicates" in shown
