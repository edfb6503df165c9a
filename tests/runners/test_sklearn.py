import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, StratifiedKFold, StratifiedShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from doe_ml.errors import RunnerError

SVC, KNN = "sklearn.svm.SVC", "sklearn.neighbors.KNeighborsClassifier"
TREE, RIDGE = "sklearn.tree.DecisionTreeClassifier", "sklearn.linear_model.Ridge"
STEPS = {"scale": "sklearn.preprocessing.StandardScaler", "pca": "sklearn.decomposition.PCA"}
C, DEPTH, SWITCH = {"C": [1, 2]}, {"max_depth": [1, 4]}, [True, False]
SPY = """
from sklearn.dummy import DummyClassifier
seen = []
class Spy(DummyClassifier):
    def fit(self, X, y):
        seen.append(X)
        return super().fit(X, y)
    def predict(self, X):
        seen.append(X)
        return super().predict(X)
"""


@pytest.fixture
def sk(runner):
    def sk(factors, metric="accuracy", fixed=None, **options):
        if "data" not in options and "dataset" not in factors:
            options.setdefault("dataset", "wine")
        return runner({"type": "sklearn", **options}, factors, maximize=metric, fixed=fixed or {})

    return sk


@pytest.fixture
def rows_seen(sk, write, job, tmp_path):
    """The training and the test rows that reach a model, from a table."""

    def rows_seen(table, seed=1, strategy="prior", **options):
        write("spy.py", SPY)
        pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
        factors = {"strategy": ["prior", "uniform"]}
        built = sk(factors, model="spy.Spy", data="t.csv", target="y", **options)
        built.run(job(seed, strategy=strategy))
        return __import__("spy").seen[-2:]

    return rows_seen


def by_scikit_learn(model, name, splitter, scoring):
    data = getattr(datasets, f"load_{name}")(return_X_y=True)
    scores = cross_validate(model, *data, cv=splitter, scoring=scoring)
    return {metric: scores[f"test_{metric}"].mean() for metric in scoring}


@pytest.mark.parametrize("name", ["wine", "breast_cancer"])
def test_classification_agrees_with_scikit_learn(sk, job, name):
    runner = sk(
        {"C": [0.1, 1], "n_components": [1, 2], "dataset": ["wine", "breast_cancer"]},
        "auc",
        steps=STEPS,
        model="sklearn.linear_model.LogisticRegression",
        metrics=["matthews_corrcoef", "neg_log_loss"],
        test_fraction=0.25,
    )
    result = runner.run(job(seed=5, C=0.1, n_components=2, dataset=name))
    same = ["accuracy", "balanced_accuracy", "f1_macro", "matthews_corrcoef", "neg_log_loss"]
    expected = by_scikit_learn(
        make_pipeline(StandardScaler(), PCA(2, random_state=5), LogisticRegression(C=0.1)),
        name,
        StratifiedShuffleSplit(1, test_size=0.25, random_state=5),
        {metric: metric for metric in same}
        | {"auc": "roc_auc_ovr"}
        | {"log_loss": metrics.make_scorer(metrics.log_loss, response_method="predict_proba")},
    )
    assert {metric: result[metric] for metric in expected} == pytest.approx(expected)
    assert result["fit_seconds"] > 0
    assert runner.overlap == pytest.approx(1 / 3)


def test_regression_over_folds_agrees_with_scikit_learn(sk, job):
    runner = sk(
        {"alpha": [0.1, 1]}, "median_absolute_error", model=RIDGE, dataset="diabetes", folds=4
    )
    result = runner.run(job(seed=3, alpha=0.1))
    losses = {
        "mse": "neg_mean_squared_error",
        "rmse": "neg_root_mean_squared_error",
        "mae": "neg_mean_absolute_error",
        "median_absolute_error": "neg_median_absolute_error",
    }
    folds = KFold(4, shuffle=True, random_state=3)
    expected = by_scikit_learn(Ridge(0.1), "diabetes", folds, losses | {"r2": "r2"})
    assert {m: -result[m] if m in losses else result[m] for m in expected} == pytest.approx(
        expected
    )
    assert runner.overlap == pytest.approx(4 / 3)


def test_the_seed_reaches_random_state(sk, job):
    runner = sk({"n_estimators": [1, 2]}, model="sklearn.ensemble.ExtraTreesClassifier", folds=3)
    folds = StratifiedKFold(3, shuffle=True, random_state=8)
    model = ExtraTreesClassifier(2, random_state=8)
    expected = by_scikit_learn(model, "wine", folds, ["accuracy"])["accuracy"]
    assert runner.run(job(seed=8, n_estimators=2))["accuracy"] == pytest.approx(expected)


def test_factors_choose_the_model_switch_steps_and_reach_their_parameters(sk, job):
    factors = {
        "model": ["svc", "knn"],
        "scale": {"levels": SWITCH, "when": {"model": "knn"}},
        "svc__C": {"levels": [1e-6, 1e4], "when": {"model": "svc"}},
    }
    runner = sk(factors, models={"svc": SVC, "knn": KNN}, steps={"scale": STEPS["scale"]})

    def accuracy(**settings):
        return runner.run(job(**settings))["accuracy"]

    assert accuracy(model="knn", scale=False) < 0.8 < 0.9 < accuracy(model="knn", scale=True)
    assert accuracy(model="svc", svc__C=1e-6) < 0.5 < 0.8 < accuracy(model="svc", svc__C=1e4)


def test_own_pipelines_paths_as_levels_and_tuples(sk, job, write):
    own = write(
        "own.py",
        """
        from sklearn import pipeline, preprocessing, svm
        def make(): return pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC())
        """,
    )
    runner = sk(
        {"model": ["own.py:make", KNN], "svc__C": [1e-6, 1], "feature_range": [[0, 1], [0, 2]]},
        steps={"squash": "sklearn.preprocessing.MinMaxScaler"},
    )
    low, high = (
        runner.run(job(model="own.py:make", svc__C=c, feature_range=[0, 2])) for c in (1e-6, 1)
    )
    assert low["accuracy"] < 0.5 < 0.9 < high["accuracy"]
    assert runner.files == (own,)


def test_a_messy_table_gives_the_result_of_a_clean_one(sk, job, write, capsys):
    rng = np.random.default_rng(0)
    rows = [(round(rng.normal(), 3), str(rng.choice(["red", "blue", ""]))) for _ in range(150)]
    rows = [(x if n % 9 else "", c, "yes" if (x > 0) ^ (c == "red") else "no")
            for n, (x, c) in enumerate(rows)]  # fmt: skip
    write("clean.csv", "x,colour,y\n" + "".join(f"{x},{c},{y}\n" for x, c, y in rows))
    messy = [
        f"{n};{x if x != '' else '?'}; {c or 'NA'};{y}\r\n" for n, (x, c, y) in enumerate(rows)
    ]
    messy.insert(40, "999;1.5;red;\r\n")
    write("messy.csv", "\ufeffid;x;colour;Y\r\n" + "".join(messy))
    runner = sk(DEPTH | {"dataset": ["clean.csv", "messy.csv"]}, "f1", model=TREE, target="y")
    clean, messy = (runner.run(job(max_depth=4, dataset=n)) for n in ("clean.csv", "messy.csv"))
    assert clean["log_loss"] == messy["log_loss"]
    assert clean["f1"] == messy["f1"] > 0.8
    assert "Left out, as Y is missing: row 42." in capsys.readouterr().out


def test_gaps_categories_and_scales_are_learned_from_training_rows_only(rows_seen):
    table = {"position": range(60), "y": [0, 1] * 30}
    rows = set(rows_seen(table)[0].flat)
    table["x"] = [np.nan if row % 3 == 0 else row if row in rows else 1e6 for row in range(60)]
    _, test = rows_seen(table)
    gaps = test[test[:, 0] % 3 == 0, 1]
    assert set(gaps) == {np.median([row for row in rows if row % 3])} != {np.nanmedian(table["x"])}
    table["word"] = ["known" if row in rows else "new" for row in range(60)]
    train, test = rows_seen(table)
    assert train.shape[1] == 3
    assert (set(train[:, 0]), set(test[:, 0])) == ({1}, {0})
    train, test = rows_seen(table, steps={"scale": STEPS["scale"]})
    assert train.mean(axis=0) == pytest.approx(0)


def test_a_seed_gives_every_point_the_same_split(rows_seen):
    table = {"x": range(40), "y": [0, 1] * 20}
    first = rows_seen(table, seed=1)[1]
    assert np.array_equal(first, rows_seen(table, seed=1, strategy="uniform")[1])
    assert set(first.flat) != set(rows_seen(table, seed=2)[1].flat)


@pytest.mark.parametrize("split", [{"folds": 3}, {"test_fraction": 0.4}])
def test_a_group_is_never_divided(rows_seen, split):
    person = np.arange(60) // 5
    table = {"x": person, "who": [f"p{n}" for n in person], "y": [0, 1] * 30}
    train, test = rows_seen(table, groups="who", **split)
    assert train.shape[1] == 1
    assert not set(train.flat) & set(test.flat)


def test_a_row_number_cannot_give_away_a_sorted_target(rows_seen):
    table = {
        "": range(40),
        "PassengerId": range(40),
        "x": [1.5, 2.5] * 20,
        "y": [0] * 20 + [1] * 20,
    }
    assert set(rows_seen(table)[0].flat) == {1.5, 2.5}


def test_a_class_of_one_row_and_a_chosen_positive_class(sk, job, write):
    write("t.csv", "x,y\n" + "1,bad\n2,good\n2,good\n2,good\n1,good\n1,bad\n" * 8 + "3,odd\n")
    options = {"model": TREE, "data": "t.csv", "target": "y", "folds": 2}
    assert np.isfinite(sk(DEPTH, "log_loss", **options).run(job(max_depth=4))["log_loss"])
    bad, good = (sk(DEPTH, "recall", positive=name, **options) for name in ("bad", "good"))
    assert bad.run(job(max_depth=4))["recall"] == 1 > good.run(job(max_depth=4))["recall"]


WRONG_BRANCH = {"model": ["svc", "knn"], "C": {"levels": [1, 2], "when": {"model": "knn"}}}
BOTH = {"models": {"svc": SVC, "knn": KNN}}


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ({"gama": [1, 2]}, {"model": SVC}, r"gama is not a parameter of SVC. Did you mean gamma\?"),
        (C, {"model": SVC, "fixed": {"depth": 1}}, "depth is not a parameter"),
        (WRONG_BRANCH, BOTH, "C is not a parameter of KNeighborsClassifier"),
        ({"tol": [1, 2]}, {"model": SVC, "steps": STEPS}, "Write pca__tol or model__tol"),
        ({"pca": [1, 2]}, {"model": SVC, "steps": STEPS}, "must be true or false"),
        ({"model": ["svm", "knn"]}, BOTH, r"svm is not under `models`. Did you mean svc\?"),
        (C, BOTH, r"Add the factor `model: \[svc, knn\]`"),
        (C, {}, "needs a model"),
        (C, {"model": "sklearn.svm.SVCC"}, r"has no SVCC. Did you mean SVC\?"),
        (C, {"model": "SVC"}, r"Write sklearn.svm.SVC"),
        (C, {"model": "sklearn.ensemble.VotingClassifier"}, "needs estimators"),
        (C, {"model": "collections.Counter"}, "not a scikit-learn estimator"),
        ({"copy": SWITCH}, {"model": STEPS["pca"]}, "neither a classifier nor a regressor"),
        ({"model": [SVC, RIDGE]}, {}, "no metric compares them"),
        (C, {"model": SVC, "dataset": "digit"}, r"Did you mean digits\?"),
        (C, {"model": SVC, "dataset": "diabetes"}, "Use a regressor"),
        (C, {"model": SVC, "folds": 5, "test_fraction": 0.2}, "Keep one"),
        (C, {"model": SVC, "folds": 500}, "too small to split"),
        (C, {"model": SVC, "metric": "acuracy"}, r"Did you mean accuracy\?"),
        (C, {"model": SVC, "metric": "rmse"}, "a classifier has no metric rmse"),
        (C, {"model": SVC, "metric": "f1"}, "Write f1_macro"),
        (C, {"model": SVC, "data": "t.csv"}, "needs `target: COLUMN`"),
        (C, {"model": SVC, "data": "t.csv", "target": "lable"}, r"Did you mean label\?"),
        (C, {"model": SVC, "data": "t.csv", "target": "same"}, "fewer than two values"),
        (C, {"model": SVC, "data": "t.csv", "target": "label"}, 'text such as "1O.5" in row 42'),
        (
            {"alpha": [1, 2]},
            {"model": RIDGE, "data": "t.csv", "target": "label", "drop": ["x"]},
            "Use a classifier",
        ),
    ],
)
def test_a_fault_is_found_before_any_trial(sk, write, factors, options, message):
    rows = "".join(f"{n}.5,1,{'ab'[n % 2]}\n" for n in range(40))
    write("t.csv", f"x,same,label\n{rows}1O.5,1,a\n")
    with pytest.raises(RunnerError, match=rf"^\S*study.yaml:\d+: .*{message}"):
        sk(factors, **options)
