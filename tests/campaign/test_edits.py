"""What a stored study makes of edits, with trials in this process."""

import json
from functools import partial

import pytest

import doe_ml
from doe_ml.campaign import TrialsFailedError
from doe_ml.campaign.status import read_status
from doe_ml.errors import StoreError, StudyError
from doe_ml.study.file.load import load_study

GRID = {"factors": {"a": [1, 2, 3], "b": ["u", "v"]}, "maximize": "y", "design": "factorial"}


@pytest.fixture
def write(tmp_path):
    def write(**keys):
        (path := tmp_path / "study.yaml").write_text(json.dumps(GRID | keys))
        return path

    return write


@pytest.fixture
def calls():
    return []


@pytest.fixture
def train(calls):
    def train(a, b, scale=1):
        calls.append(a)
        return {"y": a * scale, "latency": a}

    return train


def test_a_retry_under_a_misspelt_objective_loses_no_result(write, train, calls):
    doe_ml.run(write(replicates=3), train)
    with pytest.raises(TrialsFailedError):
        doe_ml.run(write(replicates=3, maximize="yy"), train, retry_failed=True)
    calls.clear()
    assert doe_ml.run(write(replicates=3), train).trials.used == 18
    assert calls == []


def test_a_required_metric_that_no_trial_reports_stops_the_run_early(write, train, calls):
    with pytest.raises(StudyError, match="Did you mean latency"):
        doe_ml.run(write(replicates=10, require=["latncy <= 2"]), train)
    assert len(calls) <= 12
    doe_ml.run(write(replicates=10, require=["latency <= 2"]), train)
    assert len(calls) == 60


def test_the_bound_arguments_of_a_partial_count_as_code(write, train):
    doe_ml.run(write(), partial(train, scale=2))
    doe_ml.run(write(), partial(train, scale=2))
    with pytest.raises(StoreError, match="the function changed"):
        doe_ml.run(write(), partial(train, scale=3))


def test_a_new_timeout_leaves_a_study_finished(write, train):
    doe_ml.run(write(), train)
    assert read_status(load_study(write(timeout=50))).state == "finished"


def test_status_and_analysis_agree_on_a_diverged_result(write):
    analysis = doe_ml.run(write(), lambda a, b: 1e200 if (a, b) == (1, "u") else a)
    status = read_status(load_study(write()))
    assert (status.trials.failed, analysis.trials.failed, status.best.value) == (1, 1, 3)
    assert "diverged" in status.failures[0].error


def test_a_cause_is_stored_without_credentials(write, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "made-up-token")

    def train(a, b, api_key):
        if a == 1:
            raise OSError(f"made-up-token and {api_key} refused at db://me:word@place/x")
        return a

    doe_ml.run(path := write(fixed={"api_key": "made-up-key"}), train)
    causes = {failure.error for failure in read_status(load_study(path)).failures}
    assert causes == {"OSError: *** and *** refused at db://***@place/x"}


def test_a_budget_lowered_below_what_is_spent_runs_nothing_more(tmp_path):
    calls = []

    def train(x, seed):
        calls.append(x)
        return -((x - 0.3) ** 2)

    for budget in (40, 14):
        calls.clear()
        study = f"{{maximize: y, budget: {budget}, factors: {{x: {{low: 0, high: 1}}}}}}"
        (tmp_path / "lowered.yaml").write_text(study)
        doe_ml.run(tmp_path / "lowered.yaml", train)
        assert bool(calls) == (budget == 40)


def test_an_inherited_trial_that_failed_can_be_retried(write):
    def train(x, wd):
        if x > 0.9 and broken:
            raise OSError("the node went down")
        return -((x - 0.3) ** 2) - wd

    keys, broken = {"design": "auto", "budget": 16}, True
    factors = {"x": {"low": 0, "high": 1}}
    doe_ml.run(write(**keys, factors=factors, fixed={"wd": 0.01}), train)
    path = write(**keys, factors=factors | {"wd": {"low": 0, "high": 0.1}})
    failed = {one.id for one in read_status(load_study(path)).failures}
    broken = False
    assert doe_ml.run(path, train, retry_failed=True, keep_results=True).trials.failed == 0
    assert failed and failed <= {trial.id for trial in doe_ml.plan(path).trials}
