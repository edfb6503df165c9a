"""The tables encode to four inputs and have the coupon task's size, to share compiled code."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from doe_ml.errors import RunnerError
from doe_ml.models.constrained.model import Model
from doe_ml.runners.constrained.data import TableData
from doe_ml.runners.constrained.options import PROBES, TrialSettings, read_constrained_options
from doe_ml.runners.registry import open_runner, runner_setup

COUPON = {"type": "constrained", "data": "coupon"}
SALES = COUPON | {"data": "sales.csv", "target": "sold", "monotone": {"price": "decreasing"}}
LR = {"lr": [0.01, 0.1]}


def sales(seed=0, rows=500):
    random = np.random.default_rng(seed)
    price, shop = random.uniform(10, 90, rows), random.choice(["north", "south"], rows)
    sold = 100 - price + 30 * (shop == "north") + random.normal(0, 3, rows)
    price[::25] = np.nan
    return pd.DataFrame({"Price": price.round(2), "shop": shop, "sold": sold.round(2)})


def classes(frame, yes, no):
    return frame.assign(sold=np.where(frame.sold > 65, yes, no))


@pytest.fixture
def save(tmp_path):
    def save(frame, name="sales.csv"):
        frame.to_csv(tmp_path / name, index=False)

    save(sales())
    return save


@pytest.fixture
def data(study):
    def data(section, **keys):
        setup = runner_setup(study(section, LR, minimize="roughness", **keys))
        return TableData(setup, read_constrained_options(setup))

    return data


def saved_model(tmp_path):
    with np.load(tmp_path / "trial" / "model.npz") as arrays:
        return Model.from_arrays(arrays)


def test_a_coupon_trial_depends_on_its_settings_and_seed_alone(runner, job):
    built = runner(COUPON | {"bias": 0.6}, LR, minimize="mse")
    first, reseeded, other, again = (
        built.run(job(seed, lr=lr)) for seed, lr in [(1, 0.01), (2, 0.01), (1, 0.1), (1, 0.01)]
    )
    assert set(first) == {"mse", "mae", "test_mse", "test_mae", *PROBES}
    assert first == again and len({first["mse"], reseeded["mse"], other["mse"]}) == 3
    assert first["test_mse"] > 2 * built.run(job(lr=0.01, bias=0))["test_mse"]
    assert first["perturbed_loss"] != first["mse"]
    assert (built.files, built.overlap) == ((), None)


def test_a_table_with_text_and_gaps_gives_a_model_that_reads_new_rows(runner, job, save, tmp_path):
    save(test := sales(seed=1, rows=100)[["shop", "sold", "Price"]], "test.csv")
    built = runner(SALES | {"test_data": "test.csv"}, LR, minimize="mse")
    found = built.run(job(lr=0.01))
    predicted = saved_model(tmp_path).predict(test)
    assert found["test_mse"] == pytest.approx(metrics.mean_squared_error(test.sold, predicted))
    assert found["test_mae"] == pytest.approx(metrics.mean_absolute_error(test.sold, predicted))
    assert found["test_mae"] < 4 and found["violation_on"] == found["violation_off"] == 0
    curve = json.loads((tmp_path / "trial" / "curves.json").read_text())["Price"]
    assert np.polyfit(curve["values"], curve["prediction"], 1)[0] == pytest.approx(-1, abs=0.15)
    assert built.files == (tmp_path / "sales.csv", tmp_path / "test.csv")


def test_two_classes_are_scored_as_scikit_learn_scores_them(runner, job, save, tmp_path):
    save(classes(sales(), "hit", "miss"))
    save(test := classes(sales(seed=1, rows=100), "hit", "miss"), "test.csv")
    built = runner(SALES | {"test_data": "test.csv", "positive": "hit"}, LR, maximize="auc")
    found = built.run(job(model="mlp", mono_weight=1))
    hit, chance = test.sold == "hit", saved_model(tmp_path).predict(test)
    assert found["test_accuracy"] == metrics.accuracy_score(hit, chance > 0.5) > 0.85
    assert found["test_log_loss"] == pytest.approx(metrics.log_loss(hit, chance), rel=1e-4)
    assert found["test_auc"] == pytest.approx(metrics.roc_auc_score(hit, chance))
    assert 0 <= found["min_output"] < 0.1


def test_nothing_but_the_test_metrics_depends_on_the_test_rows(runner, job, save):
    def trial(seed):
        save(sales(seed, rows=100), "test.csv")
        return runner(SALES | {"test_data": "test.csv"}, LR, minimize="mse").run(job(steps=50))

    one, other = trial(1), trial(2)
    assert {name for name in one if one[name] != other[name]} == {"test_mse", "test_mae"}


@pytest.mark.parametrize("labels", [(1, 0), ("yes", "no"), (True, False), (2, 1), (1, -1)])
def test_the_positive_class_is_the_plain_one(data, save, labels):
    save(frame := classes(sales(), *labels))
    parts = data(SALES).split(TrialSettings(), seed=0)
    assert sum(part.target.sum() for part in parts) == (frame.sold == labels[0]).sum()


def test_splits_share_no_row_and_keep_groups_whole(data, save):
    save(sales().assign(sold=np.arange(500) + 0.5, customer=np.arange(500) // 10))
    parts = data(SALES | {"drop": ["customer"]}).split(TrialSettings(), seed=3)
    assert [len(part.target) for part in parts] == [320, 80, 100]
    assert len({value for part in parts for value in part.target}) == 500
    fewer = data(SALES | {"drop": ["customer"]}).split(TrialSettings(train_rows=50), seed=3)
    assert len(fewer.fitting.target) == 40 and (fewer.test.target == parts.test.target).all()
    grouped = data(SALES | {"split_by": "customer"}).split(TrialSettings(), seed=3)
    assert sum(len(set(part.target // 10)) for part in grouped) == 50


@pytest.mark.parametrize(("metric", "overlap"), [("mse", 0.25), ("test_mse", 1)])
def test_overlap_is_that_of_the_objectives_rows(study, save, metric, overlap):
    _, opened = open_runner(study(SALES | {"test_fraction": 0.5}, LR, minimize=metric))
    assert opened.overlap == pytest.approx(overlap)


@pytest.mark.parametrize(
    ("section", "factors", "message"),
    [
        ({"type": "constrained"}, LR, "needs `data: table.csv`"),
        (COUPON | {"data": "coupons"}, LR, "no file .* The built-in task is coupon"),
        (COUPON | {"monotne": {}}, LR, "Did you mean monotone"),
        (COUPON | {"target": "y"}, LR, "target is for a table"),
        (COUPON | {"lr": 0.1}, LR, "lr is in the runner's section too"),
        (COUPON, {"knot": [2, 4]}, "takes no setting knot. Did you mean knots"),
        (COUPON, {"knots": {"low": 2, "high": 9}}, "A range needs `integer: true`"),
        (COUPON, {"model": ["mlp", "latice"]}, "Did you mean lattice"),
        (COUPON, {"enforce": ["yes", "no"]}, "enforce must be true or false"),
        (COUPON, {"mono_weight": [-1, 1]}, "mono_weight must be greater than or equal to 0"),
        (COUPON, {"validation": [0.1, 0.2]}, "Move it to the runner's section"),
        (COUPON | {"data": "sales.csv"}, LR, "a table needs `target: COLUMN`"),
        (SALES, {"bias": [0, 0.5]}, "bias is for `data: coupon`"),
        (SALES, {"train_rows": [50, 450]}, "only 400 to train on"),
        (SALES | {"groups": "shop"}, LR, "use split_by"),
        (SALES | {"monotone": {}}, {"enforce": [True, False]}, "enforce needs a monotone column"),
        (SALES | {"monotone": {"prize": "decreasing"}}, LR, "Did you mean Price"),
        (SALES | {"monotone": {"price": "decrease"}}, LR, "Did you mean decreasing"),
        (SALES | {"monotone": {"shop": "increasing"}}, LR, "shop holds categories"),
        (SALES | {"monotone": {"sold": "increasing"}}, LR, "sold is not a feature"),
        (SALES | {"target": "shop"}, LR, "Say which one `monotone` is about"),
        (SALES | {"target": "shop", "positive": "nort"}, LR, "Did you mean north"),
        (SALES | {"target": "shop", "task": "regression"}, LR, "shop holds text"),
        (
            SALES | {"target": "shop", "positive": "north"},
            LR,
            "classification, which has no .* mse",
        ),
        (SALES | {"task": "classification"}, LR, "Add `positive: CLASS`"),
        (SALES | {"test_data": "narrow.csv"}, LR, 'no column "shop"'),
        (SALES | {"data": "losses.csv"}, {"output": ["linear", "relu"]}, "cannot go below 0"),
        (SALES | {"data": "tiny.csv"}, LR, "too few to split"),
    ],
)
def test_a_fault_stops_the_study_and_names_its_line(runner, save, section, factors, message):
    save(sales().drop(columns="shop"), "narrow.csv")
    save(sales().assign(sold=lambda frame: -frame.sold), "losses.csv")
    save(sales(rows=2).assign(sold=[1, 2]), "tiny.csv")
    with pytest.raises(RunnerError, match=rf"study.yaml:\d+: .*{message}"):
        runner(section, factors, minimize="mse")


def test_opening_is_light_and_says_what_to_install(study, tmp_path):
    study(COUPON, LR, minimize="mse")
    code = (
        "import sys; from doe_ml.study.file.load import load_study; "
        "from doe_ml.runners.registry import open_runner; "
        "open_runner(load_study('study.yaml'))[1].files; "
        "print({'jax', 'sklearn', 'pandas', 'scipy'} & set(sys.modules))"
    )
    light, without = (
        subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
        )
        for program in (code, f"import sys; sys.modules['jax'] = None; {code}")
    )
    assert light.stdout == "set()\n"
    assert without.stderr.endswith('need JAX and optax: pip install "doe-ml[models]"\n')


def test_an_id_that_repeats_in_training_need_not_in_test_data(runner, write):
    rows = [f"{n % 10},{n},{n * n}\n" for n in range(40)]
    write("train.csv", "store_id,x,y\n" + "".join(rows[:30]))
    write("test.csv", "store_id,x,y\n" + "".join(rows[30:]))
    section = {"type": "constrained", "data": "train.csv", "test_data": "test.csv", "target": "y"}
    assert len(runner(section, LR, minimize="mse").files) == 2


def test_a_class_too_rare_to_be_scored_stops_the_study(runner, write):
    write("t.csv", "x,y\n" + "".join(f"{n},{int(n < 3)}\n" for n in range(100)))
    with pytest.raises(RunnerError, match=r"the rarer class has too few rows \(3\)"):
        runner({"type": "constrained", "data": "t.csv", "target": "y"}, LR, maximize="auc")
