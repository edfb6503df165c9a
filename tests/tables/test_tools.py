"""Exports of real tools, as frames and as saved.

mlflow_runs.* is `search_runs()` of MLflow 3.19, saved by `to_csv` and `to_parquet`: a grid on two
seeds with made-up scores, one failed run and one still running.
"""

from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from doe_ml.designs.build import build_design
from doe_ml.errors import TableError
from doe_ml.outputs import TableLedger
from doe_ml.study.domains import Categories, Ordered
from doe_ml.study.file.load import load_study
from doe_ml.study.levels import identity
from doe_ml.study.space import Condition
from doe_ml.study.trials import Outcome
from doe_ml.tables.export import Listing, export_file
from doe_ml.tables.load import load_table

HERE = Path(__file__).parent


@pytest.fixture(params=["frame", "csv", "csv without index", "parquet"])
def saved(request, tmp_path):
    def save(frame):
        if request.param == "frame":
            return frame
        if request.param == "parquet":
            frame.to_parquet(tmp_path / "table")
        else:
            frame.to_csv(tmp_path / "table", index=request.param == "csv")
        return tmp_path / "table"

    return save


def factors(results):
    return {factor.name: factor for factor in results.space.factors}


@pytest.fixture(scope="module")
def tuned():
    def objective(trial):
        lr = trial.suggest_float("lr", 1e-5, 1e-1, log=True)
        if trial.number == 3:
            raise ValueError("before the other settings are drawn")
        if trial.suggest_categorical("opt", ["adam", "sgd"]) == "sgd":
            trial.suggest_float("momentum", 0, 1)
        trial.suggest_categorical("depth", [None, 3, 5])
        trial.set_user_attr("epochs_run", trial.number % 3)
        if trial.number == 5:
            raise optuna.TrialPruned
        return np.nan if trial.number == 7 else -((np.log10(lr) + 3) ** 2)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, 60, catch=ValueError)
    return study


def test_optuna(tuned, saved):
    results = load_table(saved(tuned.trials_dataframe()), maximize="value")
    found = factors(results)
    assert set(found) == {"lr", "opt", "momentum", "depth"}
    assert found["momentum"].when == (Condition("opt", ("sgd",)),)
    assert found["depth"].domain == Categories((3, 5, None))
    assert results.observational and found["lr"].domain.log
    values = [trial.value for trial in tuned.trials if trial.value is not None]
    assert list(results.response[results.succeeded]) == values
    warned = {note.code: note.text for note in results.notes}
    assert results.pruned.sum() == 1
    assert warned["blank_cells"].startswith("opt is blank in row ")


def stored(study, path):
    storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
    copy = optuna.create_study(storage=storage, directions=study.directions)
    copy.add_trials(study.trials)
    storage.remove_session()
    storage.engine.dispose()
    return path


def test_optunas_storage_reads_as_its_export_and_knows_the_direction(tuned, tmp_path):
    ours = load_table(stored(tuned, tmp_path / "old.db"))
    theirs = load_table(tuned.trials_dataframe(), maximize="value")
    assert ours.maximize and ours.observational
    assert factors(ours) == factors(theirs)
    np.testing.assert_array_equal(ours.response, theirs.response)
    order = [ours.space.names.index(name) for name in theirs.space.names]
    np.testing.assert_array_equal(ours.coded[:, order], theirs.coded)
    assert not load_table(tmp_path / "old.db", minimize="value").maximize

    (tmp_path / "cut.db").write_bytes((tmp_path / "old.db").read_bytes()[:5000])
    with pytest.raises(TableError, match=r"cut\.db: it is a database, but no study"):
        load_table(tmp_path / "cut.db")


def test_a_tuner_given_in_place_of_its_table(tuned):
    with pytest.raises(TableError, match=r"a Study cannot be analysed.*trials_dataframe"):
        load_table(tuned, maximize="value")


def test_optunas_columns_answer_with_or_without_their_prefix(tuned):
    frame = tuned.trials_dataframe()
    results = load_table(frame, maximize="value", factors=["params_lr", "opt"])
    assert results.space.names == ("lr", "opt")
    assert load_table(frame, maximize="value", terms=["params_lr"]).space.names == ("params_lr",)


def test_a_tuners_history_is_known_without_its_column_names(tuned):
    rows = [trial.params | {"y": trial.value} for trial in tuned.trials if trial.value is not None]
    assert load_table(pd.DataFrame(rows), maximize="y").observational
    assert not load_table(pd.DataFrame(rows), maximize="y", observational=False).observational


@pytest.fixture(scope="module")
def searched():
    grids = [
        {"criterion": ["gini"], "max_depth": [None, 1, 2]},
        {"criterion": ["entropy"], "min_samples_leaf": [1, 5, 20, 30]},
    ]
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), grids, cv=4)
    return pd.DataFrame(search.fit(*load_iris(return_X_y=True)).cv_results_)


@pytest.mark.parametrize("response", ["mean_test_score", "test_score", "score"])
def test_scikit_learns_folds_are_paired_replicates(searched, saved, response):
    results = load_table(saved(searched), maximize=response)
    assert results.space.decode(results.coded) == list(searched["params"].repeat(4))
    assert list(results.blocks["split"]) == [0, 1, 2, 3] * 7
    assert results.response.reshape(7, 4).mean(1) == pytest.approx(searched["mean_test_score"])
    assert results.overlap == pytest.approx(1 / 3) and not results.observational


def test_with_terms_folds_are_rows_only_if_they_are_the_block(searched):
    options = {"maximize": "score", "terms": ["criterion"]}
    assert len(load_table(searched, **options).response) == 7
    assert len(load_table(searched, **options, block=["split"]).response) == 28


@pytest.mark.parametrize(
    ("folds", "repeats", "scoring"),
    [
        (5, 3, "accuracy"),
        (3, 5, "accuracy"),
        (4, 2, "accuracy"),
        (12, 1, "accuracy"),
        (3, 5, "neg_brier_score"),
    ],
)
def test_repeated_folds_get_their_true_test_fraction(folds, repeats, scoring):
    cv = RepeatedKFold(n_splits=folds, n_repeats=repeats, random_state=0)
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1e-5]}, cv=cv, scoring=scoring)
    frame = pd.DataFrame(search.fit(*load_breast_cancer(return_X_y=True)).cv_results_)
    assert load_table(frame, maximize="score").overlap == pytest.approx(1 / (folds - 1))


def test_splits_that_show_no_folds_get_a_warning():
    scores = np.random.default_rng(0).random((2, 20))
    frame = pd.DataFrame(scores).add_prefix("split").add_suffix("_test_score")
    frame = frame.assign(param_k=[1, 2], mean_test_score=scores.mean(axis=1))
    assert "test_fraction" in {note.code for note in load_table(frame, maximize="score").notes}
    assert load_table(frame, maximize="score", test_fraction=0.2).overlap == 0.25


@pytest.mark.parametrize(("folds", "repeats", "least"), [(5, 2, 6), (10, 1, 9)])
def test_five_folds_twice_are_told_from_ten_by_how_well_the_repeats_agree(folds, repeats, least):
    right, loss = 0, "neg_mean_squared_error"
    for seed in range(10):
        cv = RepeatedKFold(n_splits=folds, n_repeats=repeats, random_state=seed)
        search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1, 1]}, cv=cv, scoring=loss)
        frame = pd.DataFrame(search.fit(*load_diabetes(return_X_y=True)).cv_results_)
        right += load_table(frame, maximize="score").overlap == 1 / (folds - 1)
    assert right >= least


def test_several_metrics_and_estimators_as_levels(tmp_path):
    grids = [
        {"model": [DecisionTreeClassifier()], "model__max_depth": [None, 1]},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": [1, 9]},
    ]
    pipeline = Pipeline([("model", DecisionTreeClassifier())])
    search = GridSearchCV(pipeline, grids, cv=2, scoring=["accuracy", "f1_macro"], refit=False)
    frame = pd.DataFrame(search.fit(*load_iris(return_X_y=True)).cv_results_)
    frame.to_csv(tmp_path / "table.csv")
    results = load_table(tmp_path / "table.csv", maximize="f1_macro")
    assert results.space == load_table(frame, maximize="accuracy").space
    assert factors(results)["model__max_depth"].domain == Categories((1, None))
    assert list(results.response[::2]) == list(frame["split0_test_f1_macro"])


def test_a_halving_search_gives_its_first_round_and_says_so():
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 4]}
    search = HalvingGridSearchCV(tree, grid, cv=2, random_state=0).fit(*load_iris(return_X_y=True))
    results = load_table(pd.DataFrame(search.cv_results_), maximize="score")
    assert len(results.response) == 8
    assert "halving" in {note.code for note in results.notes}


@pytest.mark.parametrize("response", ["metrics.accuracy", "accuracy"])
@pytest.mark.parametrize("name", ["mlflow_runs.csv", "mlflow_runs.parquet"])
def test_mlflow(name, response):
    results = load_table(HERE / name, maximize=response)
    found = factors(results)
    assert set(found) == {"optimizer", "lr", "max_norm", "momentum"}
    assert found["lr"].domain == Ordered((1e-4, 1e-3, 1e-2), log=True)
    assert found["max_norm"].domain == Categories((1, None))
    assert found["momentum"].when == (Condition("optimizer", ("sgd",)),)
    assert (len(results.response), results.succeeded.sum()) == (36, 35)
    assert list(results.blocks) == ["seed"] and results.observational


@pytest.mark.parametrize("response", ["score", "other"])
@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_doe_reads_back_its_own_export(tmp_path, suffix, response):
    study = load_study(
        {
            "maximize": "score",
            "seeds": [3, 8],
            "factors": {
                "block": ["=a", "1e3", "None", "NONE"],
                "shape": {"levels": [None, [64, 32], True, {"a": 1}], "when": {"block": "=a"}},
                "features": [1, 1.0],
                "data_seed": [1, 2],
            },
        }
    )
    points = study.space.decode(study.space.grid())
    trials = [*study.trials("design", points[:-1]), *study.trials("refine", points[-1:])]
    random = np.random.default_rng(0)
    outcomes = {
        trial.id: Outcome("done", {"score": random.normal(), "other": random.normal()})
        for trial in trials[1:]
    }
    export_file(
        Listing(study, trials, outcomes),
        tmp_path / f"export{suffix}",
        TableLedger(tmp_path / "ledger"),
    )
    results = load_table(tmp_path / f"export{suffix}", maximize=response)
    settings = results.space.decode(results.coded)
    assert list(map(identity, settings)) == [identity(trial.settings) for trial in trials[1:]]
    assert list(results.stage) == [trial.stage for trial in trials[1:]]
    assert list(results.blocks["seed"]) == [trial.seed for trial in trials[1:]]


def test_a_classical_designs_steps_show_a_range_unless_they_are_round(tmp_path):
    factors = {
        "lr": {"low": 1e-5, "high": 1e-2, "log": True},
        "width": {"low": 16, "high": 200, "log": True, "integer": True},
    }
    lists = {"wd": [1e-5, 3.16e-4, 1e-2], "x": [0, 0.5, 1]}
    study = load_study({"maximize": "y", "factors": factors | lists})
    trials = study.trials("design", study.space.decode(study.space.grid()))
    outcomes = {trial.id: Outcome("done", {"y": row}) for row, trial in enumerate(trials)}
    export_file(Listing(study, trials, outcomes), tmp_path / "t.csv", TableLedger(tmp_path / "l"))
    assert load_table(tmp_path / "t.csv", maximize="y").space == study.space


@pytest.mark.parametrize("rows", [12, 20, 30])
def test_a_short_history_is_no_plan_though_it_has_not_crowded_yet(tuned, rows):
    frame = tuned.trials_dataframe()[:rows].dropna(subset="value")
    plain = frame[["params_lr", "params_opt", "value"]].set_axis(["lr", "opt", "y"], axis=1)
    assert load_table(plain, maximize="y").observational
    # scikit-learn's own searches never look at the scores.
    search = plain.set_axis(["param_lr", "param_opt", "mean_test_score"], axis=1)[:10]
    assert not load_table(search, maximize="score").observational


@pytest.mark.parametrize("design", ["sobol", "latin_hypercube"])
def test_a_range_beside_balanced_lists_is_no_metric_in_an_export(tmp_path, design):
    factors = {"a": ["u", "v"], "b": ["p", "q", "r"], "x": {"low": 0, "high": 1}}
    study = load_study(
        {"maximize": "y", "factors": factors, "design": {"type": design, "runs": 12}}
    )
    trials = study.trials("design", build_design(study).points)
    random = np.random.default_rng(0)
    outcomes = {t.id: Outcome("done", {"y": random.normal(), "z": random.normal()}) for t in trials}
    export_file(Listing(study, trials, outcomes), tmp_path / "t.csv", TableLedger(tmp_path / "l"))
    assert load_table(tmp_path / "t.csv", maximize="y").space.names == ("a", "b", "x")
    if design == "sobol":  # whose lists make no full grid, which would show that y was measured
        with pytest.raises(TableError, match="whether y was set or measured"):
            load_table(tmp_path / "t.csv", maximize="z")
