import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.weak_labels.losses import label_loss

K, ROWS = 5, 8
LOSSES = ["ce", "mae", "nce", "rce", "nce_rce", "gce"]
seeds = st.integers(0, 2**32 - 1)


@jax.jit
def _for_every_label(loss, logits):
    return jax.vmap(lambda y: loss(logits, y), out_axes=1)(np.indices((K, ROWS))[0])


def losses(name, logits, **settings):
    """Shape (rows, labels), in double precision."""
    with jax.enable_x64():
        return np.asarray(_for_every_label(label_loss(Learner(loss=name, **settings)), logits))


def random_logits(seed):
    return np.random.default_rng(seed).normal(0, 3, (ROWS, K))


@given(seeds, st.floats(0.01, 1), st.floats(0, 10), st.floats(0, 10))
def test_values_and_sums(seed, q, a, b):
    logits = random_logits(seed)
    p = softmax(logits, axis=1)
    nce = np.log(p) / np.log(p).sum(axis=1, keepdims=True)
    rce = -p @ np.where(np.eye(K), 0, -4)
    expected = {
        "ce": (-np.log(p), None),
        "mae": (np.abs(p[:, None] - np.eye(K)).sum(axis=2), 2 * (K - 1)),
        "nce": (nce, 1),
        "rce": (rce, 4 * (K - 1)),
        "nce_rce": (a * nce + b * rce, a + 4 * b * (K - 1)),
        "gce": ((1 - p**q) / q, None),
    }
    for name, (values, total) in expected.items():
        found = losses(name, logits, q=q, a=a, b=b)
        assert found == pytest.approx(values, abs=1e-9)
        assert total is None or found.sum(axis=1) == pytest.approx(total)
    sums = losses("gce", logits, q=q).sum(axis=1)
    assert ((K - K ** (1 - q)) / q - 1e-9 <= sums).all() and (sums <= (K - 1) / q + 1e-9).all()


@pytest.mark.parametrize("name", LOSSES)
@given(seed=seeds, rate=st.floats(0.1, 1))
def test_the_noisy_risk_is_a_line_in_the_clean_one_only_for_a_constant_sum(name, seed, rate):
    truth = np.arange(ROWS) % K
    chances = np.where(np.eye(K), 1 - rate, rate / (K - 1))[truth]

    def intercept(logits):
        found = losses(name, logits)
        noisy, clean = (chances * found).sum(axis=1).mean(), found[np.arange(ROWS), truth].mean()
        return noisy - (1 - rate * K / (K - 1)) * clean

    total = losses(name, np.zeros((ROWS, K)))[0].sum()
    miss = abs(intercept(random_logits(seed)) - total * rate / (K - 1))
    assert miss > 1e-3 if name in ("ce", "gce") else miss < 1e-6


@given(seeds)
def test_gce_runs_from_ce_to_half_of_mae(seed):
    logits = random_logits(seed)
    assert losses("gce", logits, q=1e-6) == pytest.approx(losses("ce", logits), rel=1e-4)
    assert losses("gce", logits, q=1) == pytest.approx(losses("mae", logits) / 2)


_value_and_slopes = jax.jit(jax.value_and_grad(lambda logits, loss, y: loss(logits, y).sum()))


@pytest.mark.parametrize("name", LOSSES)
@given(seed=seeds)
def test_extreme_logits_give_finite_losses_and_gradients(name, seed):
    logits = np.random.default_rng(seed).choice([-1e3, 1e3], (ROWS, K)).astype(np.float32)
    value, slopes = _value_and_slopes(logits, label_loss(Learner(loss=name)), np.arange(ROWS) % K)
    assert np.isfinite(float(value)) and np.isfinite(np.asarray(slopes)).all()
