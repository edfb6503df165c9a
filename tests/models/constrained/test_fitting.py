"""Whole models. Nearly all have four inputs and 320 fitting rows, to share compiled code."""

from dataclasses import replace
from functools import cache

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.errors import TableError
from doe_ml.models.constrained.coupon import COLUMNS, DIRECTIONS, coupon_task, truth
from doe_ml.models.constrained.encoding import encode, learn_inputs
from doe_ml.models.constrained.fitting import fit
from doe_ml.models.constrained.model import Model
from doe_ml.models.constrained.networks import network_for
from doe_ml.models.constrained.probes import curves, probe, task_metrics
from doe_ml.models.constrained.table import as_table
from doe_ml.models.settings.constrained import Settings

GUARANTEED = ("lattice", "dln", "smm")
TRAIN, TEST = coupon_task(0, bias=0.6)
FRAME = pd.DataFrame(TRAIN.features.values, columns=COLUMNS)

project = jax.jit(lambda network, *arrays: network.project(*arrays), static_argnums=0)


@cache
def fitted(**settings):
    return fit(*TRAIN, DIRECTIONS, Settings(**settings))


def untrained(random, **settings):
    """Parameters far from any that training gives, and then projected."""
    model = fitted(model="mlp")
    settings = Settings(**settings)
    network = network_for(settings)
    params, wiring = network.start(settings, model.encode(FRAME), model.monotone, random)
    params = jax.tree.map(lambda at: (at + random.normal(0, 0.5, at.shape)).astype("f"), params)
    return replace(model, settings=settings, params=project(network, params, wiring), wiring=wiring)


def largest_relative_drop(model, random):
    """Over encoded points out to ±1000, and steps of every size."""
    x = random.uniform(-1, 1, (512, 4)) * 10 ** random.uniform(0, 3, (512, 1))
    steps = 10 ** random.uniform(-2, 3, (512, 1)) * np.eye(4)[random.integers(2, size=512)]
    before, after = (model.scores(points.astype("f")) for points in (x, x + steps))
    return ((before - after) / np.maximum(1, abs(before))).max()


@pytest.mark.parametrize(
    "settings",
    [*({"model": name} for name in GUARANTEED), {"model": "dln", "interpolation": "simplex"}],
    ids=str,
)
@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_random_parameters_are_monotone_once_projected_and_then_stay_put(settings, random):
    model = untrained(random, **settings)
    assert largest_relative_drop(model, random) <= 1e-5
    again = project(network_for(model.settings), model.params, model.wiring)
    assert jax.tree.all(jax.tree.map(np.array_equal, again, model.params))


@pytest.mark.parametrize("name", GUARANTEED)
def test_without_enforce_the_same_network_can_fall(name):
    random = np.random.default_rng(0)
    assert largest_relative_drop(untrained(random, model=name, enforce=False), random) > 0.01
    assert probe(fitted(model=name, enforce=False), *TEST)["violation_off"] > 0.02


@pytest.mark.parametrize("name", GUARANTEED)
def test_a_trained_model_is_monotone_in_natural_units_and_after_loading(name, tmp_path):
    model = fitted(model=name)
    np.savez(tmp_path / "model.npz", **model.arrays())
    with np.load(tmp_path / "model.npz") as arrays:
        loaded = Model.from_arrays(arrays)
    predicted = loaded.predict(FRAME)
    assert (predicted == model.predict(FRAME[list(reversed(COLUMNS))])).all()
    assert (loaded.predict(FRAME.assign(coupon=FRAME.coupon + 0.1)) >= predicted - 1e-5).all()
    assert (loaded.predict(FRAME.assign(distance=FRAME.distance + 0.1)) <= predicted + 1e-5).all()
    assert largest_relative_drop(loaded, np.random.default_rng(0)) <= 1e-5
    assert probe(loaded, *TEST)["largest_drop"] == 0
    assert task_metrics(loaded, *TEST)["mse"] < 0.4 * TEST.target.var()


def test_the_constraint_repairs_bias_and_flipping_it_ruins_the_fit():
    def error(**settings):
        return task_metrics(fitted(model="lattice", **settings), *TEST)["mse"]

    assert error() < 0.75 * error(enforce=False) < error(directions="flipped") / 3


def test_each_penalty_does_its_job_on_the_mlp():
    def measure(metric, **settings):
        return probe(fitted(model="mlp", **settings), *TEST)[metric]

    assert measure("violation_off", mono_weight=10) < measure("violation_off") / 4
    assert measure("violation_off", mono_weight=10, mono_form="divergence") > 0.1
    at_data = measure("violation_on", mono_weight=10, penalty_points="data")
    assert measure("violation_on", mono_weight=10) != at_data < measure("violation_on") / 4
    assert measure("roughness", smooth_weight=1) < measure("roughness") / 2


@pytest.mark.parametrize("name", ["mlp", *GUARANTEED])
def test_only_shapes_compile(name, compilations):
    probe(fitted(model=name), *TEST)
    compilations.clear()
    settings = Settings(
        model=name, mono_weight=2, smooth_weight=0.5, lr=0.03, steps=20, enforce=False,
        directions="flipped", mono_form="divergence", penalty_points="data", output="softplus",
    )  # fmt: skip
    model = fit(*TRAIN, {"season": "increasing"}, settings, seed=5)
    assert np.isfinite(list(probe(model, *TEST).values())).all()
    assert not compilations


@pytest.mark.parametrize("output", ["softplus", "relu"])
def test_a_link_keeps_predictions_at_or_above_zero(output):
    far = FRAME * 2000 - 1000
    assert fitted(model="mlp").predict(far).min() < 0
    model = fitted(model="mlp", output=output)
    assert model.predict(far).min() >= 0
    assert task_metrics(model, *TEST)["mse"] < 0.4 * TEST.target.var()


def test_a_target_far_from_zero_is_learned_through_a_link():
    model = fit(FRAME, 1e6 + TRAIN.target, DIRECTIONS, Settings(output="relu"))
    assert task_metrics(model, TEST.features, 1e6 + TEST.target)["mse"] < 0.06


@pytest.mark.parametrize("embedding", ["linear", "relu", "softplus", "clamped"])
def test_embeddings_stay_at_or_above_zero_unless_linear(embedding):
    found = probe(untrained(np.random.default_rng(0), model="mlp", embedding=embedding), *TEST)
    assert (found["embedding_min"] >= 0) == (embedding != "linear")
    assert (found["embedding_zeros"] > 0.2) == (embedding in ("relu", "clamped"))


@pytest.mark.parametrize("name", ["mlp", *GUARANTEED])
@pytest.mark.parametrize(
    "monotone", [{}, dict.fromkeys(COLUMNS, "increasing")], ids=["none", "all"]
)
def test_constant_columns_and_any_share_of_monotone_ones_give_finite_results(name, monotone):
    frame = FRAME.assign(season=0.1, idle=0.0)
    model = fit(frame, TRAIN.target, monotone, Settings(model=name, steps=30, mono_weight=1))
    assert np.isfinite(list(probe(model, frame, TRAIN.target).values())).all()
    assert (model.predict(frame) == model.predict(FRAME)).all()


@pytest.mark.parametrize("inputs", [1, 5, 32, 33, 100])
def test_every_input_has_a_place_in_a_lattice_and_none_has_two(inputs):
    x, random = np.eye(2, inputs, dtype="f"), np.random.default_rng(0)
    _, wiring = network_for(Settings()).start(Settings(), x, np.zeros(inputs, bool), random)
    assert set(wiring["subsets"].ravel()) == set(range(inputs))
    assert all(len(set(subset)) == min(4, inputs) for subset in wiring["subsets"].T)


def test_curves_are_in_natural_units_and_follow_the_directions():
    found = curves(fitted(model="lattice"), TEST.features)
    for name, sign in ("coupon", 1), ("distance", -1):
        curve = found[name]
        assert curve["values"] == pytest.approx(np.linspace(0, 1, 21), abs=0.02)
        assert (sign * np.diff(curve["prediction"]) >= -1e-6).all()
        assert (np.diff(curve["knots"]) > 0).all() and (sign * np.diff(curve["heights"]) >= 0).all()
    assert np.ptp(found["idle"]["prediction"]) < np.ptp(found["coupon"]["prediction"]) / 4


def test_text_and_gaps_are_encoded_from_the_fitting_rows_alone():
    table = as_table({"size": [1, 2, None, 6, 1e3], "shop": ["b", "a", "a", "b", "c"]})
    inputs = learn_inputs(table.take(slice(4)), {"size": "decreasing"}, flip=False)
    assert [(one.kind, one.label) for one in inputs] == [
        ("number", ""), ("gap", ""), ("category", "a"), ("category", "b")
    ]  # fmt: skip
    new = as_table({"shop": ["new", "b", None], "size": [np.nan, 6, 2]})
    size = -(np.array([2, 6, 2]) - 2.75) / np.std([1, 2, 2, 6])
    expected = np.column_stack([size, [0.75, -0.25, -0.25], [-0.5] * 3, [-0.5, 0.5, -0.5]])
    assert encode(inputs, new) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("learned", "codes"),
    [
        *((["1", "2"], codes) for codes in ([1, 2], [1.0, 2.0], [" 1", "2 "], ["1.0", "2.0"])),
        *((["FALSE", "TRUE"], codes) for codes in ([False, True], ["False", "True"])),
    ],
)
def test_a_category_is_known_however_it_was_read(learned, codes):
    inputs = learn_inputs(as_table({"zone": learned * 2}), {}, flip=False)
    assert encode(inputs, as_table({"zone": codes})).tolist() == [[0.5, -0.5], [-0.5, 0.5]]


def test_the_coupon_task_follows_its_formula():
    assert truth(np.array([[1, 0, 0.25, 0.9]])) == pytest.approx(3 * (1 - np.exp(-3)))
    (table, observed), (_, biased) = (coupon_task(1, 5000, bias)[0] for bias in (0, 0.6))
    x = table.values
    assert (observed - truth(x)).std() == pytest.approx(0.2, rel=0.05)
    assert observed - biased == pytest.approx(truth(x) * 2 * (x[:, 0] - 0.7).clip(0))
    train, test = coupon_task(1, extrapolate=True)
    assert train.features.column("coupon").max() < 0.5 <= test.features.column("coupon").min()
    assert (test.target == truth(test.features.values)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"monotone": {"cupon": "increasing"}}, "no column .cupon.. Did you mean coupon"),
        ({"monotone": {"coupon": "up"}}, "coupon cannot be up"),
        ({"features": FRAME.assign(coupon="a")}, "coupon holds categories"),
        ({"features": FRAME[:3], "target": [1, 2, 3]}, "at least 5 rows"),
        ({"target": TRAIN.target[1:]}, "400 rows, but the target has the shape"),
        ({"target": TRAIN.target * np.nan}, "the target has gaps"),
        ({"target": ["yes"] * 400}, "the target must be numbers"),
        ({"task": "classification"}, "must be 0 or 1"),
        ({"target": -TRAIN.target, "settings": Settings(output="relu")}, "cannot go below 0"),
    ],
)
def test_unfit_data_is_refused(change, message):
    with pytest.raises(TableError, match=message):
        fit(**{"features": FRAME, "target": TRAIN.target, "monotone": DIRECTIONS} | change)


def test_a_classifier_is_not_scored_against_other_labels():
    x, y = np.linspace(0, 1, 80).reshape(20, 4), np.arange(20) // 10
    model = fit(x, y, settings=Settings(model="mlp", steps=1))
    for score in task_metrics, probe:
        with pytest.raises(TableError, match="must be 0 or 1"):
            score(model, x, y + 1)
    with pytest.raises(TableError, match="must be 0 or 1"):
        fit(x, y, validation=(x, y + 1))
