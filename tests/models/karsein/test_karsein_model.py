"""Fitting, predicting and explaining, on a log whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from doe_ml.errors import DoeError
from doe_ml.models.karsein.clicks import IDLE, TARGET, click_log
from doe_ml.models.karsein.encoding import learn_encoding
from doe_ml.models.karsein.fields import infer_schema, read_fields
from doe_ml.models.karsein.model import Model, fit
from doe_ml.models.karsein.network import new_weights
from doe_ml.models.karsein.readout import CURVE_POINTS
from doe_ml.models.metrics import auc
from doe_ml.models.settings.karsein import Settings

LOG = click_log(24_000)
CLICKED = LOG.pop(TARGET).to_numpy()
TRAIN, TEST = slice(20_000), slice(20_000, None)
SMALL = {"embedding_dim": 8, "batch": 256, "grid": 3, "lr": 0.03, "weight_decay": 1e-4}
PRODUCTS = SMALL | {"towers": "explicit", "explicit_widths": [6], "product_layers": [0]}


def trained(**settings):
    return fit(LOG[TRAIN], CLICKED[TRAIN], **settings)


def score(model):
    return auc(CLICKED[TEST], model.predict(LOG[TEST]))


@pytest.fixture(scope="module")
def model():
    return trained(**PRODUCTS)


@pytest.fixture(scope="module")
def kan():
    return trained(**SMALL, model="kan", implicit_widths=[16], reg=0)


def test_pruning_by_labels_keeps_the_weak_inputs_that_matter(kan):
    blind = kan.pruned(kan.explain(LOG[TEST], threshold=1))
    judged = kan.pruned(kan.explain(LOG[TEST], CLICKED[TEST], threshold=1))
    assert score(blind) + 0.05 < score(judged) == pytest.approx(score(kan), abs=0.01)


def untrained(**settings):
    table = pd.DataFrame({name: [1, 2] for name in "abcdef"} | {"age": [0.5, 1]})
    encoding = learn_encoding(read_fields(table, infer_schema(table)), 100)
    chosen = Settings(**settings)
    return Model(chosen, encoding, new_weights(chosen, encoding, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 14_241),
        ({"towers": "implicit"}, 10_252),
        ({"towers": "explicit"}, 3_972 + 17),
        ({"model": "dnn"}, 98 * 64 + 65 * 64 + 65),
        ({"model": "kan"}, (97 * 64 + 64 * 64 + 64) * (2 + 12)),
    ],
)
def test_the_number_of_parameters(settings, count):
    assert untrained(**settings).parameters == count


def test_the_product_step_beats_the_vanilla_kan(model, kan):
    assert score(model) > max(0.76, score(kan) + 0.03)


def test_pruning_removes_the_idle_fields_and_keeps_the_score(model):
    explanation = model.explain(LOG[TEST], CLICKED[TEST])
    assert set(explanation.pruned_fields) == {*IDLE, "price"}  # only the implicit tower sees price
    pruned, changed = model.pruned(explanation), LOG[TEST].assign(browser=0, weekday="new")
    assert (pruned.predict(changed) == pruned.predict(LOG[TEST])).all()
    assert score(pruned) > score(model) - 0.003


def test_the_planted_products_are_the_strongest(model):
    first = model.explain(LOG[TEST]).layers[0]
    strongest_first = (first.inputs[index] for index in np.argsort(-first.strengths.max(axis=0)))
    pairs = dict.fromkeys(frozenset(one.fields) for one in strongest_first)
    pairs = [pair for pair in pairs if len(pair) == 2]
    assert set(pairs[:2]) == {frozenset(["user", "ad"]), frozenset(["ad", "site"])}


def test_a_pruned_input_loses_its_edges(model):
    explanation = model.explain(LOG[TEST], threshold=0.05)
    kept, layer = explanation.layers[0].kept, model.pruned(explanation).weights.explicit[0]
    assert 0 < kept.sum() < len(kept)
    assert (layer.base.any(axis=0) == kept).all()
    assert (layer.scale.any(axis=0) == kept).all()


def test_strengths_curves_and_cubics_describe_the_first_layer(model):
    rows = LOG[:512]
    report, users = model.explain(rows).layers[0], model.encoding.vocabularies["user"]
    assert [one.name for one in report.inputs[4:7]] == ["weekday", "user * user", "user * ad"]
    x = np.asarray(model.weights.table)[[1 + users.labels.index(str(u)) for u in rows.user]]
    silu, curve = x / (1 + np.exp(-x)), np.interp(x, CURVE_POINTS, report.curves[0])
    base, scale, _ = map(np.asarray, model.weights.explicit[0])
    edge = base[2, 0] * silu + scale[2, 0] * (curve - silu)
    assert report.strengths[2, 0] == pytest.approx(np.abs(edge).mean(axis=0).max(), abs=1e-3)
    cubic = np.polyval(report.cubics.coefficients[0, 3, ::-1], x[:, 3])
    assert np.std(cubic - curve[:, 3]) == pytest.approx(report.cubics.rmse[0, 3], abs=1e-3)


def test_a_kan_node_needs_a_strong_edge_in_and_out(kan):
    first, last = kan.explain(LOG[TEST], threshold=0.03).layers
    fed, heard = first.strengths.max(axis=1) > 0.03, last.strengths[0] > 0.03
    assert (last.kept == fed & heard).all()
    assert 0 < last.pruned_share < 1


def test_another_rate_penalty_or_seed_compiles_nothing(model, compilations):
    other = trained(**PRODUCTS | {"lr": 0.01, "reg": 0, "epochs": 1, "seed": 5})
    assert not compilations
    assert score(other) != score(model)


def test_a_saved_model_predicts_the_same(model, tmp_path):
    np.savez(tmp_path / "model.npz", **model.to_arrays())
    with np.load(tmp_path / "model.npz") as arrays:
        loaded = Model.from_arrays(arrays)
    assert (loaded.predict(LOG[TEST]) == model.predict(LOG[TEST])).all()


def test_any_rows_can_be_predicted(model):
    strange = LOG[:3].assign(user=["new", None, 10**9], extra=1)
    assert ((model.predict(strange) > 0) & (model.predict(strange) < 1)).all()
    assert model.predict(LOG[:0]).shape == (0,)
    with pytest.raises(DoeError, match="there is no column ad"):
        model.predict(LOG.drop(columns="ad"))


@pytest.mark.parametrize(
    ("columns", "labels", "settings", "message"),
    [
        (["user"], [1] * 4, {}, "only one class"),
        (["user"], [1, 2, 3, 4], {}, "each row needs one label, true or false"),
        (["user"], [0, 1], {}, "each row needs one label"),
        ([], [0, 1] * 2, {}, "no column to predict from"),
        (["price"], [0, 1] * 2, {"towers": "explicit"}, "needs a categorical field"),
        (["user"], [0, 1] * 2, {"batch": 2**16, "embedding_dim": 512}, "the limit is 268,435,456"),
    ],
)
def test_what_cannot_be_fitted(columns, labels, settings, message):
    with pytest.raises(DoeError, match=message):
        fit(LOG[columns][:4], labels, **settings)
