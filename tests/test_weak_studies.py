"""The shipped weak_labels studies, on two seeds and their extreme levels, answer their question."""

from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

import doe_ml

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def means(tmp_path, doe):
    def means(name, metric, **levels):
        study = (yaml := YAML()).load(STUDIES / f"{name}.yaml")
        study["replicates"] = 2
        for factor, kept in levels.items():
            listed = study["factors"][factor]
            listed = listed["levels"] if isinstance(listed, dict) else listed
            assert set(kept) <= set(listed)
            listed[:] = kept
        yaml.dump(study, tmp_path / "study.yaml")
        assert doe_ml.run(tmp_path / "study.yaml", workers=1).to_dict()["trials"]["failed"] == 0
        doe("export", "study.yaml", "-o", "trials.csv")
        return pd.read_csv(tmp_path / "trials.csv").groupby(list(levels))[metric].mean()

    return means


def test_the_pool_helps_where_labels_are_few(means):
    gain = means("unlabeled_data", "gain", method=["supervised", "graph"], labels=[20, 500])
    assert gain["graph", 20] > 0.05 > gain["graph", 500]


def test_a_shifted_pool_harms(means):
    kept = {"method": ["supervised", "graph"], "shift_kind": ["imbalance"], "shift": [0, 0.95]}
    gain = means("shifted_pool", "gain", **kept)["graph", "imbalance"]
    assert gain[0.0] > 0.03 > -0.03 > gain[0.95]


def test_mae_survives_below_the_bound_only(means):
    kept = {"steps": [3000], "loss": ["ce", "mae"], "noise_rate": [0.4, 0.95]}
    accuracy = means("wrong_labels", "accuracy", **kept)[3000]
    assert accuracy["mae", 0.4] > 0.85 > 0.7 > accuracy["ce", 0.4]
    assert accuracy["mae", 0.95] < 0.1
