"""The shipped scikit-learn studies, at a small size, show what their comments say."""

import csv
import json
import re
from pathlib import Path
from statistics import fmean

import pytest
from ruamel.yaml import YAML

STUDIES = Path(__file__).parents[1] / "studies"
SMALLER = {
    "digits": {"replicates": 1, "budget": 50, "confirm": 2, "fixed": {"n_estimators": 5}},
    "models_by_dataset": {"replicates": 3},
    "pca_knn_factorial": {"replicates": 3},
    "pca_knn_ofat": {"replicates": 3},
}


@pytest.fixture
def run(doe, tmp_path):
    def run(name):
        yaml = YAML(typ="safe", pure=True)
        yaml.sort_base_mapping_type_on_output = False
        yaml.dump(yaml.load(STUDIES / f"{name}.yaml") | SMALLER[name], tmp_path / "study.yaml")
        doe("run", "study.yaml")
        analysis = json.loads(doe("analyze", "study.yaml", "--json").stdout)
        trials = list(csv.DictReader(doe("export", "study.yaml").stdout.splitlines()))
        assert {trial["status"] for trial in trials} == {"done"}
        return analysis, trials

    return run


def p_values(analysis):
    return {frozenset(row["term"].split(":")): row["p"] for row in analysis["anova"]["terms"]}


def gain_from_neighbours(trials, dimensions):
    def accuracy(neighbours):
        point = (str(dimensions), str(neighbours))
        return fmean(
            float(t["accuracy"]) for t in trials if (t["n_components"], t["n_neighbors"]) == point
        )

    return accuracy(64) - accuracy(1)


@pytest.mark.parametrize("name", sorted(path.stem for path in STUDIES.glob("*.yaml")))
def test_no_study_is_left_out(name):
    """Each runner's studies are run by name in a file test_*_studies.py."""
    files = Path(__file__).parent.rglob("test_*_studies.py")
    assert any(re.search(rf'\w\(\s*"{name}"', file.read_text()) for file in files)


def test_digits_goes_through_every_stage(run):
    analysis, trials = run("digits")
    assert {trial["stage"] for trial in trials} == {"design", "refine", "probe", "confirm"}
    assert {trial["model"] for trial in trials} == {"svc", "knn", "forest"}
    assert all(bool(trial["C"]) == (trial["model"] == "svc") for trial in trials)
    assert analysis["best"]["confirmed"]["mean"] > 0.97


def test_the_factorial_shows_the_interaction(run):
    analysis, trials = run("pca_knn_factorial")
    assert gain_from_neighbours(trials, 2) > 0.02 > -0.02 > gain_from_neighbours(trials, 32)
    assert p_values(analysis)[frozenset({"n_components", "n_neighbors"})] < 0.01


def test_one_factor_at_a_time_cannot_see_it(run):
    analysis, trials = run("pca_knn_ofat")
    assert len(trials) == 8 * 3
    assert gain_from_neighbours(trials, 32) < -0.02
    assert p_values(analysis).get(frozenset({"n_components", "n_neighbors"})) is None


def test_the_best_model_depends_on_the_data_set(run):
    analysis, _ = run("models_by_dataset")
    assert p_values(analysis)[frozenset({"model", "dataset"})] < 0.01
    assert analysis["best"]["settings"] in ({"model": "logistic"}, {"model": "svc"})
    effects = [effect for one in analysis["best"]["by_context"] for effect in one["effects"]]
    assert len(effects) == 4 * 4
    assert {effect["versus"] for effect in effects} == {"logistic"}
