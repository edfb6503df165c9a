"""All nets here have the shapes of the digits, so that each method compiles once."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax
from scipy.stats import entropy
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestCentroid

from doe_ml.models.dense import Dense
from doe_ml.models.settings.weak_labels import SETTINGS_OF, Learner
from doe_ml.models.training import Step
from doe_ml.models.weak_labels import metric, net
from doe_ml.models.weak_labels.examples import Examples
from doe_ml.models.weak_labels.losses import LabelLoss
from doe_ml.models.weak_labels.methods import fit
from doe_ml.models.weak_labels.neighbours import typical_spacing


def blobs(seed, pool=150):
    random, labels = np.random.default_rng(seed), np.arange(50 + pool) % 10
    rows = random.normal(0, 0.5, (10, 64))[labels] + random.normal(size=(len(labels), 64))
    return Examples(rows[:50], labels[:50], rows[50:], classes=10)


EXAMPLES = blobs(0)
POOL_TERMS = list(net.POOL_TERMS)


def probabilities(examples=EXAMPLES, seed=0, **chosen):
    return fit(Learner(**{"steps": 40} | chosen), examples, seed).probabilities(EXAMPLES.pool)


@pytest.mark.parametrize("method", POOL_TERMS)
def test_weight_zero_is_supervised(method):
    supervised = probabilities()
    assert (probabilities(method=method, weight=0) == supervised).all()
    # Zero skips the pool term, so come close to it with the term in place.
    faint, full = (probabilities(method=method, weight=w, threshold=0.5) for w in (1e-12, 1))
    assert np.abs(faint - supervised).max() < 1e-3 < np.abs(full - supervised).max()


@pytest.mark.parametrize("method", [*POOL_TERMS, "teacher", "self_training", "mixture"])
def test_an_empty_pool_gives_the_control(method):
    control = Learner(method="supervised" if method == "teacher" else method, steps=40).control()
    expected = fit(control, EXAMPLES).probabilities(EXAMPLES.pool)
    assert (probabilities(blobs_without_pool(), method=method) == expected).all()


def blobs_without_pool():
    return replace(EXAMPLES, pool=EXAMPLES.pool[:0])


@pytest.mark.parametrize("method", [*POOL_TERMS, "teacher"])
def test_other_numbers_losses_and_sizes_compile_nothing(method, compilations):
    probabilities(method=method)
    compilations.clear()
    changes = {"weight": 3, "lr": 1, "steps": 7, "threshold": 1, "radius": 2, "a": 2, "q": 1}
    for loss in "nce_rce", "gce":
        probabilities(blobs(1, pool=1100), seed=5, method=method, loss=loss, **changes)
    assert not compilations


@pytest.mark.parametrize("method", SETTINGS_OF)
def test_noise_may_leave_a_single_class(method):
    one_class = replace(EXAMPLES, labels=np.full(50, 3))
    found = probabilities(one_class, method=method, adapt="select")
    assert found.shape == (150, 10) and (found.argmax(axis=1) == 3).all()
    assert found.sum(axis=1) == pytest.approx(1)


def test_the_pool_terms_follow_their_definitions():
    rows = np.random.default_rng(0).normal(0, 2, (20, 3)).astype(np.float32)
    identity, key = [Dense(np.eye(3), np.zeros(3))], jax.random.PRNGKey(0)
    extras = net.Extras(LabelLoss(ce=1.0), net.Pool(rows, 20, 1.0, threshold=0.8, radius=0.5))

    @jax.jit
    def terms(rows):
        found = [term(identity, rows, extras, key) for term in net.POOL_TERMS.values()]
        return *found, jax.random.normal(key, rows.shape)

    pseudo, unsure, drift, direction = map(np.asarray, terms(rows))
    p = softmax(rows, axis=1)
    moved = softmax(rows + 0.5 * direction / np.linalg.norm(direction, axis=1)[:, None], axis=1)
    assert pseudo == pytest.approx(-np.log(p.max(axis=1)) * (p.max(axis=1) > 0.8), abs=1e-5)
    assert unsure == pytest.approx(entropy(p, axis=1), abs=1e-5)
    assert drift == pytest.approx(rel_entr(p, moved).sum(axis=1), abs=1e-5)


def test_repeated_rows_leave_the_spacing_alone():
    tenth = np.median(np.sort(cdist(EXAMPLES.rows, EXAMPLES.rows))[:, 10])
    assert typical_spacing(np.repeat(EXAMPLES.rows, 12, axis=0)) == pytest.approx(tenth)


def test_the_mixture_starts_as_discriminant_analysis():
    class Shrunk:
        def fit(self, rows):
            plain = np.cov(rows.T, bias=True)
            self.covariance_ = plain + 0.3 * np.trace(plain) / 64 * np.eye(64)

    reference = LinearDiscriminantAnalysis("lsqr", covariance_estimator=Shrunk())
    expected = reference.fit(EXAMPLES.labelled, EXAMPLES.labels).predict_proba(EXAMPLES.pool)
    assert probabilities(method="mixture", rounds=0) == pytest.approx(expected, abs=1e-8)


def test_the_plain_metric_is_the_nearest_mean():
    expected = NearestCentroid().fit(EXAMPLES.labelled, EXAMPLES.labels).predict(EXAMPLES.pool)
    assert (probabilities(method="metric", pretrain=False).argmax(axis=1) == expected).all()


def test_the_pretrained_metric_follows_its_formula():
    rows = EXAMPLES.rows
    differences = (rows[:, None] - rows[np.argsort(cdist(rows, rows))[:, 1:6]]).reshape(-1, 64)
    moment = differences.T @ differences / len(differences)
    inverse = np.linalg.inv(moment + np.eye(64) * np.trace(moment) / 64)
    found = metric.learn_metric(Learner(method="metric"), EXAMPLES).matrix
    assert found == pytest.approx(inverse * 64 / np.trace(inverse))


@pytest.mark.parametrize("adapt", ["none", "select", "full"])
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32 - 1), pretrain=st.booleans())
def test_the_metric_is_positive_semi_definite_and_decides(adapt, seed, pretrain):
    examples = blobs(seed)
    learned = metric.learn_metric(Learner(adapt=adapt, pretrain=pretrain), examples)
    matrix, means = learned.matrix, learned.means
    assert matrix == pytest.approx(matrix.T) and np.linalg.eigvalsh(matrix).min() > -1e-9
    similarity = examples.pool @ matrix @ means.T - np.diag(means @ matrix @ means.T) / 2
    assert (learned.probabilities(examples.pool).argmax(axis=1) == similarity.argmax(axis=1)).all()


def test_leaving_one_out_matches_means_taken_without_the_row():
    rows, labels = EXAMPLES.labelled, EXAMPLES.labels

    def means(kept):
        return np.array([rows[kept & (labels == c)].mean(axis=0) for c in range(10)])

    distances = [cdist(rows[[i]], means(np.arange(50) != i), "sqeuclidean")[0] for i in range(50)]
    step = Step((np.eye(64), means(True), np.full(10, 5)), None, None, None)
    adapting = metric._Adapting(np.eye(64), np.log(20))
    found = jax.jit(metric._leave_one_out_loss)(adapting, (rows, labels), step)
    assert float(found) == pytest.approx(
        log_loss(labels, softmax(np.divide(distances, -20), 1)), 1e-4
    )
