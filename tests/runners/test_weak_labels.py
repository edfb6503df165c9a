import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from doe_ml.errors import RunnerError
from doe_ml.models.settings.weak_labels import SETTINGS_OF, Learner, Scenario
from doe_ml.models.weak_labels.methods import fit
from doe_ml.runners.registry import open_runner
from doe_ml.runners.weak_labels import trainer
from doe_ml.runners.weak_labels.data import Sides, bundled_source, table_source
from doe_ml.runners.weak_labels.options import METRICS, TEST_METRICS, WeakLabelsOptions
from doe_ml.runners.weak_labels.split import draw_split

TABLE = {"data": "t.csv", "target": "kind"}
DIGITS = bundled_source("digits")


@pytest.fixture
def weak(runner):
    def weak(options=None, factors=None, maximize="accuracy", **keys):
        factors = factors or {"method": ["logistic", "graph"]}
        return runner(
            {"type": "weak_labels", **(options or {})}, factors, maximize=maximize, **keys
        )

    return weak


@pytest.fixture
def table(tmp_path):
    """Writes 200 rows, of which the first 60 have a class."""

    def table(blank="", classes=("cat", "dog", "eel")):
        random, truth = np.random.default_rng(0), np.arange(200) % 3
        frame = pd.DataFrame({"id": range(200), "mass": 1000 * random.normal(truth, 0.1)})
        frame["colour"] = random.choice([f"c{n}" for n in range(3)], 200)
        frame["owner"] = np.arange(200) % 20
        frame.loc[[5, 100], "mass"] = np.nan
        frame["kind"] = [classes[c] if row < 60 else blank for row, c in enumerate(truth)]
        frame.to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    return table


def split(source=DIGITS, seed=1, **scenario):
    return draw_split(source, Scenario(**scenario), 0.3, seed)


def as_set(rows):
    return {row.tobytes() for row in rows}


def test_the_parts_of_a_split_are_apart_and_of_the_stated_sizes():
    found = split(labels=100, validation=0.2)
    parts = found.examples.labelled, found.validation[0], found.examples.pool, found.test[0]
    assert list(map(len, parts)) == [80, 20, 1157, 540]
    assert len(as_set(np.concatenate(parts))) == 1797
    assert set(np.bincount(found.true_labels)) == {8}
    assert len(split(labels=1.0).examples.labelled) == 1257
    assert len(split(labels=0.2, pool_fraction=0.5).examples.pool) == 503


def test_noise_and_shift_touch_neither_the_test_rows_nor_the_choice_of_labels():
    clean = split(validation=0.2)
    poor = split(validation=0.2, noise_rate=1, shift=2, shift_kind="offset", pool_fraction=0.5)
    assert (poor.test[0] == clean.test[0]).all() and (poor.test[1] == clean.test[1]).all()
    assert (poor.examples.labelled == clean.examples.labelled).all()
    assert (poor.examples.labels != clean.examples.labels).all()
    assert (poor.validation[1] != clean.validation[1]).all()


def test_no_test_digit_is_a_training_rows_partner():
    found = split(bundled_source("digits_pair"))
    assert not as_set(found.examples.rows.reshape(-1, 64)) & as_set(found.test[0].reshape(-1, 64))


@pytest.mark.parametrize("method", SETTINGS_OF)
def test_the_pools_hidden_labels_change_no_prediction(method, weak, job, monkeypatch):
    def scrambled(*arguments):
        found = draw_split(*arguments)
        return replace(found, hidden_labels=np.roll(found.hidden_labels, 1))

    trial = job(method=method, steps=60, threshold=0.5, shift=0.5, pool_fraction=0.2)
    honest = weak().run(trial)
    monkeypatch.setattr(trainer, "draw_split", scrambled)
    misled = weak().run(trial)
    changed = {name for name in honest if honest[name] != misled[name]} - {"fit_seconds"}
    assert changed == {"pseudo_accuracy"} & set(honest)
    assert honest["accuracy"] > 0.5


def test_a_trials_metrics_agree_with_scikit_learn(weak, job):
    scenario = {"labels": 100, "noise_rate": 0.3, "validation": 0.2}
    found, parts = weak().run(job(method="graph", **scenario)), split(**scenario)
    model = fit(Learner(method="graph"), parts.examples)
    for prefix, (rows, labels) in ("", parts.test), ("val_", parts.validation):
        for name in "accuracy", "balanced_accuracy":
            expected = getattr(metrics, f"{name}_score")(labels, model.predict(rows))
            assert found[prefix + name] == pytest.approx(expected)
        expected = metrics.log_loss(labels, model.probabilities(rows))
        assert found[f"{prefix}log_loss"] == pytest.approx(expected)
    nearest = metrics.pairwise_distances(parts.examples.pool, parts.examples.labelled).min(axis=1)
    assert found["pool_distance"] == pytest.approx(np.median(nearest))
    assert found["realised_noise_rate"] == np.mean(parts.examples.labels != parts.true_labels)
    assert set(found) == set(METRICS)


@pytest.mark.parametrize(
    ("method", "control"),
    [
        ({"method": "entropy", "loss": "mae"}, {"method": "supervised", "loss": "mae"}),
        ({"method": "teacher", "loss": "mae"}, {"method": "teacher"}),
        ({"method": "graph", "C": 0.01}, {"method": "logistic", "C": 0.01}),
        ({"method": "metric"}, {"method": "metric", "pretrain": False}),
        ({"method": "mixture"}, {"method": "mixture", "rounds": 0}),
    ],
)
def test_gain_is_over_the_control_on_the_same_split(method, control, weak, job):
    runner = weak({"steps": 100})
    for seed in 1, 2:
        found, rival = (
            runner.run(job(seed, **method)),
            weak({"steps": 100}).run(job(seed, **control)),
        )
        assert found["gain"] == found["accuracy"] - rival["accuracy"]
        assert rival["gain"] == 0


def test_cross_entropy_memorises_wrong_labels_and_mae_does_not(weak, job):
    runner = weak({"labels": 300, "noise_rate": 0.4})
    ce, mae = (runner.run(job(loss=loss)) for loss in ("ce", "mae"))
    assert ce["memorised"] > 0.9 > 0.5 > mae["memorised"]
    assert mae["accuracy"] > ce["accuracy"] + 0.1


@pytest.mark.parametrize(
    ("blank", "classes", "options"),
    [
        ("", ("cat", "dog", "eel"), {}),
        ("?", ("cat", "dog", "eel"), {}),
        ("NA", (1, 2, 3), {}),
        (-1, (0, 1, 2), {"unlabeled": -1}),
        ("", (-1, 0, 1), {"unlabeled": None}),
        ("Todo", ("cat", "dog", "eel"), {"unlabeled": "todo"}),
    ],
)
def test_rows_without_a_class_are_the_pool(blank, classes, options, table):
    source = table_source(table(blank, classes), WeakLabelsOptions(**TABLE, **options))
    found = split(source)
    assert (len(found.examples.labelled), len(found.examples.pool)) == (42, 140)
    assert list(np.bincount(found.test[1])) == [6, 6, 6]


def test_a_table_is_learned_and_watched(weak, table, job, capsys):
    path = table()
    runner = weak(TABLE | {"drop": ["owner"]})
    found = runner.run(job(method="self_training"))
    assert found["accuracy"] > 0.9 and "pseudo_accuracy" not in found
    assert runner.files == (path,) and runner.overlap == pytest.approx(3 / 7)
    assert runner.test_metrics == TEST_METRICS and {"accuracy", "gain"} < set(TEST_METRICS)
    assert 'column "id"' in capsys.readouterr().out


def test_test_rows_have_no_say_in_the_encoding_and_seeds_none_in_its_width(table):
    source = table_source(table(), WeakLabelsOptions(**TABLE, categorical=["owner"]))
    data, (train, test) = source.draw(0, 0), np.split(np.arange(200), [30])
    wild = replace(data, features=data.features.copy())
    wild.features[test, 0] = 1e9
    encoded = source.encode(data, Sides(train, test, test[:0]), 0)
    assert (encoded[train] == source.encode(wild, Sides(train, test, test[:0]), 0)[train]).all()
    assert encoded.shape == source.encode(data, Sides(test, train, test[:0]), 0).shape


def test_validation_rows_have_no_say_in_the_encoding(table):
    found = split(table_source(table(), WeakLabelsOptions(**TABLE)), validation=0.4)
    numbers = found.examples.rows[:, -2:]
    assert np.allclose(numbers.mean(axis=0), 0) and np.allclose(numbers.std(axis=0), 1)


def test_no_validation_digit_is_trained_on_as_a_distractor():
    found = split(bundled_source("digits_pair"), validation=0.4)
    digits, partners = (set(map(bytes, half)) for half in np.hsplit(found.validation[0], 2))
    assert digits == partners
    assert not digits & set(map(bytes, found.examples.rows[:, 64:]))


def test_a_held_out_group_is_not_in_the_pool_either(table):
    source = table_source(table(), WeakLabelsOptions(**TABLE, groups="owner"))
    owners = replace(source, encode=lambda data, *_: data.groups[:, None])
    found = split(owners, validation=0.2)
    parts = [set(rows.flat) for rows in (found.examples.rows, found.validation[0], found.test[0])]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 20


def test_fresh_moons_do_not_overlap(weak, job):
    runner = weak({"dataset": "moons", "labels": 20})
    assert runner.overlap is None
    near, far = (runner.run(job(method="graph", overlap=noise))["accuracy"] for noise in (0.1, 0.4))
    assert near > far + 0.05


@pytest.mark.parametrize(
    ("options", "factors", "message"),
    [
        ({"valdation": 0.2}, None, "unknown key valdation. Did you mean validation"),
        ({}, {"neighbors": [5, 9]}, "no setting neighbors. Did you mean neighbours"),
        ({}, {"loss": ["ce", "mea"]}, "loss cannot be .* Did you mean mae"),
        ({}, {"noise_rate": [0, 40]}, "noise_rate must be less than or equal to 1"),
        ({}, {"steps": {"low": 10, "high": 99}}, "needs `integer: true`"),
        ({}, {"weight": [1, 2]}, "weight matters only where method is pseudo_label or"),
        ({}, {"q": [0.5, 1]}, "q matters only where loss is gce"),
        ({}, {"noise_kind": ["pair", "symmetric"]}, "where noise_rate is above 0"),
        ({}, {"shift": [0, 2]}, "set shift_kind: offset"),
        ({}, {"labels": [50, 5000]}, "5000 rows, but it must be from 10 .* to 1257"),
        ({"labels": 6}, None, "6 rows, but it must be from 10"),
        ({"labels": 50}, {"labels": [20, 30]}, "in the runner's section too"),
        ({"dataset": "digit"}, None, "Did you mean digits"),
        ({"target": "kind"}, None, "target is for a table"),
        ({"data": "t.csv"}, None, "a table needs `target"),
        ({"data": "u.csv", "target": "kind"}, None, "there is no file"),
        ({"data": "t.csv", "target": "knd"}, None, "Did you mean kind"),
        ({"data": "t.csv", "target": "mass"}, None, "too many for classes"),
        (TABLE, {"shift": [0, 0.5]}, "Use offset or foreign"),
    ],
)
def test_a_fault_of_the_study_names_its_line(options, factors, message, weak, table):
    table()
    with pytest.raises(RunnerError, match=rf"study.yaml:\d+: .*{message}"):
        weak(options, factors)


def test_minus_one_is_not_guessed_at(weak, table):
    table(-1, (0, 1, 2))
    with pytest.raises(RunnerError, match="Add `unlabeled: -1`"):
        weak(TABLE)


@pytest.mark.parametrize(
    ("objective", "message"), [("val_accuracy", "validation: 0.2"), ("gains", "Did you mean gain")]
)
def test_an_objective_that_no_trial_would_report(objective, message, weak):
    with pytest.raises(RunnerError, match=message):
        weak(maximize=objective)


def test_no_level_may_win_on_gain_by_harming_the_control(study):
    def opened(factors):
        return open_runner(
            study({"type": "weak_labels", "method": "entropy"}, factors, maximize="gain")
        )

    with pytest.raises(RunnerError, match="steps also changes the control"):
        opened({"steps": [10, 1000]})
    assert opened({"weight": [0.1, 1], "steps": {"levels": [10, 1000], "role": "context"}})


def test_opening_is_light_and_without_jax_says_what_to_install(study, tmp_path):
    assert open_runner(study({"type": "weak_labels"}, {"lr": [0.1, 1]}, maximize="accuracy"))

    def python(code):
        command = [sys.executable, "-c", f"import sys; {code}"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    opened = python(
        "from doe_ml.study.file.load import load_study;"
        "from doe_ml.runners.registry import open_runner;"
        "open_runner(load_study('study.yaml')); print({'jax', 'sklearn'} & set(sys.modules))"
    )
    assert opened.stdout == "set()\n"
    bare = python(
        "sys.modules['jax'] = None; sys.argv[1:] = 'run', 'study.yaml';"
        "from doe_ml.cli.app import main; main()"
    )
    assert bare.returncode == 2 and len(bare.stderr.splitlines()) == 1
    assert 'pip install "doe-ml[models]"' in bare.stderr


def test_empty_text_in_parquet_is_a_blank_too(table, tmp_path):
    frame = pd.read_csv(table()).fillna({"kind": ""})
    frame.loc[:9, ["kind", "colour"]] += " "
    frame.to_parquet(tmp_path / "t.parquet")
    from_csv, from_parquet = (
        table_source(tmp_path / name, WeakLabelsOptions(**TABLE)).draw(0, 0)
        for name in ("t.csv", "t.parquet")
    )
    assert (from_parquet.target == -1).sum() == 140
    np.testing.assert_array_equal(from_parquet.target, from_csv.target)
    np.testing.assert_array_equal(from_parquet.features, from_csv.features)
