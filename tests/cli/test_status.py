import json
from pathlib import Path

import jsonschema
import pytest

from doe_ml.campaign.run import run_study
from doe_ml.campaign.status import status_schema
from doe_ml.study.file.load import load_study


@pytest.fixture
def study(tmp_path):
    text = "minimize: 'val \"loss\".1'\nfactors: {a: [1, 2, 3], b: [u, v]}\ndesign: factorial"
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path / "study.yaml")


def test_before_any_run_everything_is_pending(doe, study):
    assert "Not started: 6 trials pending" in doe("status", "study.yaml").stdout
    assert list(study.folder.iterdir()) == [study.path]


def test_it_shows_the_best_trial_and_the_failures_with_their_logs(doe, study):
    def train(a, b):
        if a == 3:
            raise ValueError(f"[red]too deep\x1b[2J for {b!r}")
        return (a - 2) ** 2 + (b == "u")

    run_study(study, train)
    status = json.loads(doe("status", "study.yaml", "--json").stdout)
    jsonschema.validate(status, status_schema())
    assert (status["state"], status["trials"]["done"]) == ("finished", 4)
    assert (status["best"]["settings"], status["best"]["value"]) == ({"a": 2, "b": "v"}, 0)
    logs = [Path(failure["log"]) for failure in status["failures"]]
    assert ["Traceback" in log.read_text() for log in logs] == [True, True]

    shown = doe("status", "study.yaml").stdout
    assert "failed, 2 trials: ValueError: [red]too deep?[2J" in shown
    assert all(f"study.doe/logs/{log.name}" in shown for log in logs)
    assert max(map(len, shown.splitlines())) <= 80
