import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.models.batches import FILLER, Epochs, Steps
from doe_ml.models.dense import count_parameters, dense_layers, mlp
from doe_ml.models.training import Adam, train

X = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
Y = X @ np.float32([2, -1])


def ridge(w, batch, step):
    x, y = batch
    return step.mean((x @ w - y) ** 2) + step.extras * (w @ w)


def fit(plan, adam, rows=50, **options):
    options = {"seed": 0, "extras": 0.0} | options
    return train(ridge, np.zeros(2, np.float32), (X[:rows], Y[:rows]), plan, adam, **options)


def test_it_is_adam_with_coupled_decay_and_a_short_last_batch():
    plan, random = Epochs(3, 16), np.random.default_rng(0)
    random.integers(2**32, size=2, dtype=np.uint32)
    w, m, v, t = np.zeros(2), 0, 0, 0
    for epoch, order in enumerate(plan.rounds(50, random)):
        for rows in (batch[batch != FILLER] for batch in order):
            slope = 2 * X[rows].T @ (X[rows] @ w - Y[rows]) / len(rows) + 0.3 * w
            m, v, t = 0.9 * m + 0.1 * slope, 0.999 * v + 0.001 * slope**2, t + 1
            w -= 0.1 * 0.5**epoch * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    trained = fit(plan, Adam(0.1, lr_decay=0.5, weight_decay=0.3))
    assert np.asarray(trained.params) == pytest.approx(w, abs=1e-4)
    assert trained.rows_seen == 150


def test_a_full_batch_reaches_the_ridge_solution():
    exact = np.linalg.solve(X.T @ X / 50 + 0.5 * np.eye(2), X.T @ Y / 50)
    trained = fit(Steps(400, None, per_round=300), Adam(0.05), extras=0.5)
    assert np.asarray(trained.params) == pytest.approx(exact, abs=1e-3)


def test_only_shapes_compile(compilations):
    fit(Steps(5, 7), Adam(0.1))
    assert compilations
    compilations.clear()
    fit(Steps(333, 7, 20), Adam(1, 0.9, 1e-3), rows=41, seed=2**40, extras=3.0)
    assert not compilations


def test_the_best_round_is_kept_and_patience_ends_the_training():
    losses, seen = iter([3, 1, 2, 2, 0]), []

    def validate(params):
        seen.append(params)
        return next(losses)

    trained = fit(Epochs(5, 16), Adam(0.1), validate=validate, patience=2)
    assert (trained.best_round, trained.validation_losses) == (2, (3, 1, 2, 2))
    assert trained.params is seen[1]


def non_negative(w, extras):
    return jnp.maximum(w, 0)


def test_a_projection_holds():
    w = np.asarray(fit(Steps(200, 16), Adam(0.05), project=non_negative).params)
    assert w[0] > 1.5
    assert w[1] == 0


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged at lr"):
        fit(Epochs(3, 16), Adam(1e30))


def noise_and_progress(w, batch, step):
    return 0 * w.sum() + step.progress + 1e-3 * jax.random.uniform(step.key)


def test_each_step_knows_its_progress_and_has_its_own_key():
    trained = train(noise_and_progress, np.zeros(1), X, Steps(4, 2, 1), Adam(0.1), seed=1)
    noise = np.subtract(trained.training_losses, [0, 0.25, 0.5, 0.75])
    assert len(set(noise.round(6))) == 4
    assert noise == pytest.approx(np.full(4, 5e-4), abs=5e-4)


@given(st.integers(1, 40), st.integers(1, 50), st.integers(1, 30))
def test_plans_use_all_rows_evenly(rows, batch, count):
    for plan in Epochs(count, batch), Steps(count, batch, per_round=7):
        order = np.concatenate(list(plan.rounds(rows, np.random.default_rng(0))))
        assert len(order) == plan.steps(rows)
        assert np.ptp(np.bincount(order[order != FILLER], minlength=rows)) <= 1


def test_an_mlp_is_relu_layers_and_a_linear_one():
    first, last = layers = dense_layers([2, 5, 3], np.random.default_rng(0))
    expected = np.maximum(X @ first.weights + first.bias, 0) @ last.weights + last.bias
    assert np.asarray(mlp(layers, X)) == pytest.approx(expected, abs=1e-5)
    assert count_parameters(layers) == 15 + 18
