import math
import subprocess
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from doe_ml.errors import RunnerError
from doe_ml.execution.trial import read_result, run_trial
from doe_ml.runners.protocol import Job


def attempt(error):
    def run(job):
        raise error

    log = []
    return *run_trial(SimpleNamespace(run=run), Job({}, 0, Path()), "y", log.append), "".join(log)


@pytest.mark.parametrize(
    "result",
    [
        *(0.5, np.float32(0.5), np.array(0.5), np.array([0.5]), Decimal("0.5"), Fraction(1, 2)),
        *({"y": np.float64(0.5)}, pd.Series({"y": 0.5}), SimpleNamespace(item=lambda: 0.5)),
    ],
)
def test_any_kind_of_number_becomes_a_plain_one(result):
    outcome = read_result(result, "y")
    assert (outcome.status, outcome.metrics) == ("done", {"y": 0.5})
    assert type(outcome.metrics["y"]) is float


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (None, "returned None"),
        ("0.5", "returned '0.5'"),
        (True, "returned True"),
        (np.True_, "not a number"),
        ((0.5, 0.1), "returned (0.5, 0.1)"),
        (np.ones(3), "not a number"),
        (1j, "not a number"),
        (10**400, "not a number"),
        (math.nan, "y is NaN"),
        ({"y": -math.inf}, "y is infinite"),
        ({"y": "high"}, "y is 'high'"),
        ({"Y": 1}, "reported no y. Did you mean Y?"),
    ],
)
def test_nonsense_fails_the_trial_with_its_cause(result, cause):
    outcome = read_result(result, "y")
    assert outcome.status == "failed"
    assert cause in outcome.error


def test_other_numeric_metrics_are_kept():
    result = {"y": 1, "epochs": np.int64(7), "converged": True, "loss": math.inf, "model": object()}
    metrics = read_result(result, "y").metrics
    assert repr(metrics) == repr({"y": 1, "epochs": 7, "converged": 1, "loss": math.inf})


def test_a_cause_is_short_and_storable_and_the_log_has_the_rest():
    outcome, _, log = attempt(ValueError("\ud800" + "x" * 5000))
    assert outcome.error.encode().startswith(b"ValueError: ?xxx")
    assert len(outcome.error) <= 1000 < len(log)
    assert "Traceback" in log


@pytest.mark.parametrize(
    ("code", "status", "killed"),
    [(1, "failed", False), (-11, "crashed", False), (-9, "crashed", True)],
)
def test_a_program_that_a_signal_ended_has_crashed(code, status, killed):
    outcome, was_killed, _ = attempt(subprocess.CalledProcessError(code, "train"))
    assert (outcome.status, was_killed) == (status, killed)


@pytest.mark.parametrize("kind", [RunnerError, KeyboardInterrupt])
def test_what_is_no_fault_of_the_trial_passes_through(kind):
    with pytest.raises(kind):
        attempt(kind())


@pytest.mark.parametrize("value", [np.ma.masked, np.ma.array([0.3], mask=True)])
def test_a_masked_value_is_no_number(value):
    assert read_result(value, "loss").status == "failed"
    assert read_result({"loss": np.ma.array([0.3]), "other": value}, "loss").metrics == {
        "loss": 0.3
    }
