"""The shipped studies of monotone priors, at a small size, show what their comments say."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def run(doe, tmp_path):
    def run(name, **fewer_levels):
        yaml = YAML(typ="safe", pure=True)
        study = yaml.load(STUDIES / f"{name}.yaml") | {"replicates": 3}
        for factor, levels in fewer_levels.items():
            study["factors"][factor]["levels"] = levels
        yaml.dump(study, tmp_path / "study.yaml")
        doe("run", "study.yaml", "--workers", 1)
        analysis = json.loads(doe("analyze", "study.yaml", "--json").stdout)
        assert analysis["trials"]["failed"] == 0
        return analysis, pd.read_csv(io.StringIO(doe("export", "study.yaml").stdout))

    return run


def test_the_prior_repairs_bias_though_validation_says_otherwise(run, tmp_path):
    analysis, trials = run("monotone_prior", model=["lattice"])
    assert analysis["best"]["settings"] == {"enforce": True}
    biased = trials[trials.bias > 0].groupby("enforce")[["test_mse", "mse"]].mean()
    assert biased.test_mse[True] < 0.75 * biased.test_mse[False]
    assert biased.mse[True] > biased.mse[False]
    assert not trials[trials.enforce].violation_off.any()
    assert len(list(tmp_path.rglob("model.npz"))) == len(trials) == 12


def test_the_penalty_removes_most_violations(run):
    analysis, trials = run("monotone_penalty", mono_weight=[0, 10], bias=[0.6])
    assert analysis["best"]["settings"]["mono_weight"] == 10
    violations = trials.groupby("mono_weight").violation_off.mean()
    assert violations[10] < violations[0] / 5
