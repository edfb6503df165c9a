"""The two shipped KarSein studies, at a small size."""

import csv
import json
import zipfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

STUDIES = Path(__file__).parents[2] / "studies"


@pytest.fixture
def run(doe, tmp_path):
    def run(name, **smaller):
        yaml = YAML(typ="safe", pure=True)
        yaml.sort_base_mapping_type_on_output = False
        yaml.dump(yaml.load(STUDIES / f"{name}.yaml") | smaller, tmp_path / "study.yaml")
        doe("run", "study.yaml")
        trials = list(csv.DictReader(doe("export", "study.yaml").stdout.splitlines()))
        assert {trial["status"] for trial in trials} == {"done"}
        return json.loads(doe("analyze", "study.yaml", "--json").stdout), trials

    return run


def test_tuning_finds_the_planted_products(run):
    analysis, trials = run("karsein", design="auto", replicates=1, budget=26, confirm=2)
    assert {trial["stage"] for trial in trials} == {"design", "refine", "probe", "confirm"}
    assert analysis["best"]["settings"]["product_layers"] == [0]
    assert analysis["best"]["confirmed"]["mean"] > 0.72


def test_the_movielens_study_runs_every_model(run, tmp_path):
    ratings = (f"{n % 10}\t{n % 7}\t{1 + n % 5}\t0\n" for n in range(100))
    with zipfile.ZipFile(tmp_path / "ml-100k.zip", "w") as archive:
        archive.writestr("ml-100k/u.data", "".join(ratings))
        archive.writestr("ml-100k/u.user", "".join(f"{n}|{20 + n}|F|job|1\n" for n in range(10)))
        archive.writestr("ml-100k/u.item", "".join(f"{n}||||{'|1' * 19}\n" for n in range(7)))
    tiny = {"explicit_widths": [], "implicit_widths": [], "grid": 1, "degree": 1, "epochs": 1}
    _, trials = run("movielens", fixed=tiny, replicates=1, budget=40, confirm=2)
    assert {trial["model"] for trial in trials} == {"karsein", "kan", "dnn"}
