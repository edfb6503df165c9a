"""Optuna's stores, written by Optuna itself, and what its pruned trials show."""

import math
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import optuna
import pytest
from optuna.storages import JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend

import doe_ml
from doe_ml.errors import TableError
from doe_ml.tables.load import load_table

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
optuna.logging.set_verbosity(optuna.logging.ERROR)


def final(lr, kind):
    return 0.9 - 0.05 * (math.log10(lr) + 3) ** 2 + 0.01 * (kind == "b")


def objective(trial):
    score = final(
        trial.suggest_float("lr", 1e-6, 1, log=True), trial.suggest_categorical("kind", ["a", "b"])
    )
    trial.suggest_int("idle", 1, 100)
    trial.set_user_attr("latency", trial.number % 7)
    for step in range(3):
        trial.report(score - 0.1 * (2 - step), step)
        if step < 2 and trial.should_prune():
            raise optuna.TrialPruned
    return score


def tuned(storage=None, name="main", trials=16, function=objective):
    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(
        storage=storage, study_name=name, direction="maximize", sampler=sampler
    )
    study.optimize(function, trials)
    return study


@contextmanager
def opened(path):
    if path.suffix == ".log":
        yield JournalStorage(JournalFileBackend(str(path)))
        return
    yield (storage := RDBStorage(f"sqlite:///{path}"))
    storage.remove_session()
    storage.engine.dispose()


@pytest.fixture(params=["study.db", "journal.log"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_a_store_gives_its_curves_whether_its_trials_ran_there_or_were_added(path):
    with opened(path) as storage:
        study = tuned(storage)
        optuna.create_study(storage=storage, study_name="copy", direction="maximize").add_trials(
            study.trials
        )
        frame = study.trials_dataframe(attrs=("value", "params", "state", "intermediate_values"))
    truth = [final(*pair) for pair in zip(frame["params_lr"], frame["params_kind"], strict=True)]
    stored = [load_table(path, study=name) for name in ("main", "copy")]
    for results in (*stored, load_table(frame, maximize="value")):
        assert results.maximize and results.space.names == ("idle", "kind", "lr")
        assert list(results.pruned) == list(frame["state"] == "PRUNED") and results.pruned.any()
        assert results.filled().response == pytest.approx(truth)


def test_several_studies_are_listed_and_one_is_chosen(path):
    with opened(path) as storage:
        for name, trials in (("gone", 2), ("first", 3), ("empty", 0), ("second", 4)):
            tuned(storage, name, trials)
        optuna.delete_study(study_name="gone", storage=storage)
        optuna.create_study(storage=storage, study_name="first", load_if_exists=True)
        optuna.load_study(storage=storage, study_name="second").ask()
    with pytest.raises(
        TableError, match=r'"first" \(3\) and "second" \(5\). Choose one with --study'
    ):
        load_table(path)
    with pytest.raises(TableError, match=r"Did you mean second\?"):
        load_table(path, study="secnd")
    assert doe_ml.analyze(path, study="second").trials.used == 4


def test_named_metrics(path):
    with opened(path) as storage:
        study = optuna.create_study(
            storage=storage, study_name="two", directions=["maximize", "minimize"]
        )
        study.set_metric_names(["score", "cost"])
        study.optimize(lambda trial: (x := trial.suggest_float("x", 0, 1), 2 * x), 4)
        tuned(storage, "one", 4).set_metric_names(["accuracy"])
    with pytest.raises(TableError, match="candidates are values_score and values_cost"):
        load_table(path, study="two")
    score, cost, second = (
        load_table(path, study="two", **goal).response
        for goal in ({"maximize": "score"}, {"minimize": "cost"}, {"minimize": "values_1"})
    )
    assert list(2 * score) == list(cost) == list(second)
    for goal in ({}, {"maximize": "accuracy"}, {"maximize": "value"}):
        assert load_table(path, study="one", **goal).metric == "value_accuracy"
    assert "other_direction" in {
        n.code for n in load_table(path, study="one", minimize="value").notes
    }


def test_trials_that_are_still_in_the_write_ahead_log_are_read_and_no_file_changes(tmp_path):
    path = tmp_path / "study.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("PRAGMA journal_mode = WAL")
        other.execute("CREATE TABLE keeps_the_log_open (x)")
        with opened(path) as storage:
            tuned(storage, trials=4)
        files = {
            file: file.read_bytes() for file in tmp_path.glob("study.db*") if "shm" not in file.name
        }
        assert b"main" not in files[path]
        assert len(load_table(path).response) == 4
        assert {file: file.read_bytes() for file in files} == files
    assert len(load_table(path).response) == 4
    assert list(tmp_path.iterdir()) == [path]


def test_a_journal_may_end_in_half_a_line_but_hold_none(tmp_path):
    with opened(path := tmp_path / "journal.log") as storage:
        tuned(storage, trials=4)
    whole = path.read_text()
    path.write_bytes((whole + '{"op_code":4,"wor').replace("\n", "\r\n").encode("utf-16"))
    assert len(load_table(path).response) == 4
    path.write_text(whole + '{"op_code":5,"trial_id":99}\n')
    with pytest.raises(TableError, match=r"line \d+ is no operation of Optuna's journal"):
        load_table(path)


def test_study_is_refused_for_any_other_file(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n2,3\n")
    with pytest.raises(TableError, match="--study picks from"):
        load_table(tmp_path / "t.csv", study="a", maximize="y")


def test_a_range_that_causes_the_pruning_leads_though_no_value_was_reported():
    def fragile(trial):
        lr, decay = trial.suggest_float("lr", 1e-6, 1, log=True), trial.suggest_float("decay", 0, 1)
        if lr > 0.01:
            raise optuna.TrialPruned
        return 0.8 + 0.1 * decay

    found = doe_ml.analyze(tuned(trials=40, function=fragile).trials_dataframe(), maximize="value")
    first = found.factors[0]
    assert (first.name, first.verdict, first.penalty.high) == ("lr", "active", None)
    assert first.safe["high"] < 0.01 and found.predict({"lr": 0.5}).mean is None
    assert [note.code for note in found.warnings if "fail" in note.code] == []
    assert "every one with lr at 0.01" in " ".join(note.text for note in found.warnings)


def test_a_pruned_trial_never_wins_even_with_the_best_value():
    frame = tuned().trials_dataframe()
    pruned = frame["state"] == "PRUNED"
    frame["value"] += 10 * pruned
    found = doe_ml.analyze(frame, maximize="value", pareto="value,latency:min")
    assert found.best.observed == frame["value"][~pruned].max()
    assert found.pareto.candidates == (~pruned).sum()


def test_a_branch_that_was_always_pruned_stays_a_level():
    def branching(trial):
        if trial.suggest_categorical("opt", ["adam", "sgd"]) == "adam":
            raise optuna.TrialPruned
        return trial.suggest_float("momentum", 0, 1)

    found = doe_ml.analyze(tuned(function=branching).trials_dataframe(), maximize="value")
    assert (found.factors[0].name, found.factors[0].verdict) == ("opt", "active")
    assert [one.level for one in found.best.by_level] == [{"opt": "sgd"}]


@pytest.mark.parametrize(
    "options", [{"maximize": "latency"}, {"maximize": "value", "terms": "kind"}]
)
def test_pruned_trials_are_left_out_aloud_for_another_goal_or_an_anova(options):
    results = load_table(tuned().trials_dataframe(), **options)
    assert not results.pruned.any() and np.isfinite(results.response).all()
    assert "unfinished (pruned)" in " ".join(note.text for note in results.notes)
