"""What all the runners of built-in models promise, before any trial."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from doe_ml.errors import DoeError
from doe_ml.planning import plan

LR = {"lr": {"low": 0.001, "high": 0.1, "log": True}}
TABLE = {"data": "absent.csv", "target": "y"}
RUNNERS = [
    ({"type": "karsein", **TABLE}, "auc", "test_auc", 1 / 8),
    ({"type": "constrained", **TABLE}, "mse", "test_mse", 1 / 4),
    ({"type": "weak_labels", "validation": 0.5, **TABLE}, "val_accuracy", "log_loss", 1),
]
each_runner = pytest.mark.parametrize(
    ("section", "validated", "tested", "overlap"), RUNNERS, ids=[row[0]["type"] for row in RUNNERS]
)


@each_runner
def test_refining_on_test_rows_is_refused(study, doe, section, validated, tested, overlap):
    study(section, LR, maximize=tested, budget=60)
    for command in "run", "plan":
        refusal = " ".join(doe(command, "study.yaml", status=2).stderr.split())
        assert f"{tested} is measured on the test rows" in refusal
    with pytest.raises(DoeError, match=f"{tested} is measured on the test rows"):
        plan(study(section, LR, maximize=validated, require=[f"{tested} >= 0.5"], budget=60))
    assert plan(study(section, LR, maximize=tested, refine=False)).response == tested


@each_runner
def test_a_plan_needs_no_jax_and_no_data(study, tmp_path, section, validated, tested, overlap):
    study(section, LR, maximize=validated, budget=60)
    code = (
        "import sys; sys.modules.update(jax=None, sklearn=None, pandas=None); "
        "from doe_ml.planning import plan; print(plan('study.yaml').power.overlap)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert not done.stderr
    assert float(done.stdout) == pytest.approx(overlap)


@pytest.mark.parametrize("module", ["karsein.model", "constrained.fitting", "weak_labels.methods"])
def test_without_jax_an_import_says_what_to_install(module):
    code = f"import sys; sys.modules['jax'] = None; import doe_ml.models.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.endswith('pip install "doe-ml[models]"\n')


def test_the_tests_leave_the_users_cache_alone():
    assert Path(os.environ["XDG_CACHE_HOME"]).name.startswith("doe-tests-")
