"""The nearest class mean under a learned similarity xᵀMy.

M is only ever held as a root A, with M = AAᵀ, so it is positive semi-definite. The mean m that
maximises xᵀMm - mᵀMm / 2 is then the nearest to x after both are multiplied by A.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.special import expit, softmax

from doe_ml.models.batches import Steps
from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.training import Adam, Step, train
from doe_ml.models.weak_labels.examples import Examples, Fitted, Rows
from doe_ml.models.weak_labels.neighbours import neighbour_differences

ADAPTING_STEPS = 100
LEARNING_RATES = {"select": 0.03, "full": 0.01}
_NEVER = -1e9  # the logit of a class with no rows; infinity would spoil the gradient


@dataclass(frozen=True)
class Metric:
    root: Rows  # (features, features)
    means: Rows  # (classes, features)
    sizes: Any  # (classes,)
    temperature: float

    @property
    def matrix(self) -> Rows:
        return self.root @ self.root.T

    def probabilities(self, rows: Rows) -> Rows:
        logits = -_distances(rows, self.means, self.root) / self.temperature
        return softmax(np.where(self.sizes > 0, logits, -np.inf), axis=1)


class _Adapting(NamedTuple):
    free: Any  # the gates' logits (features,), or the whole root
    log_temperature: Any


def fit_metric(learner: Learner, examples: Examples, seed: int) -> Fitted:
    metric = learn_metric(learner, examples)
    adapted = {"none": 0, "select": len(metric.root) + 1, "full": metric.root.size + 1}
    return Fitted(metric.probabilities, metric.means.size + adapted[learner.adapt])


def learn_metric(learner: Learner, examples: Examples) -> Metric:
    rows, labels, features = examples.labelled, examples.labels, examples.labelled.shape[1]
    sizes = np.bincount(labels, minlength=examples.classes)
    means = np.eye(examples.classes)[labels].T @ rows / np.maximum(sizes, 1)[:, None]
    pretrain = learner.pretrain and learner.adapt != "full"
    root = pretrained_root(examples.rows) if pretrain else np.eye(features)
    # The spread of the distances, so that the data's units do not matter.
    temperature = float(_distances(rows, means, root)[:, sizes > 0].std()) or 1.0
    if learner.adapt == "none" or sizes.max() < 2:  # then no row can be left out
        return Metric(root, means, sizes, temperature)

    select = learner.adapt == "select"
    centre = rows.mean(axis=0)  # single precision loses distances far from the origin
    # Gates start half open, which quarters the squared distances.
    start = (np.zeros(features), temperature / 4) if select else (root, temperature)
    trained = train(
        _leave_one_out_loss,
        _Adapting(start[0], np.log(start[1])),
        (rows - centre, labels),
        Steps(ADAPTING_STEPS, batch=None),
        Adam(LEARNING_RATES[learner.adapt]),
        seed=0,  # every step sees every row
        extras=(root, means - centre, sizes),
    )
    free, log_temperature = (np.asarray(array, float) for array in trained.params)
    root = expit(free)[:, None] * root if select else free
    return Metric(root, means, sizes, float(np.exp(log_temperature)))


def pretrained_root(rows: Rows) -> Rows:
    """Find the root of M ∝ (C + I tr C / d)⁻¹, of trace d; C is how neighbours differ."""
    differences = neighbour_differences(rows)
    spreads, axes = np.linalg.eigh(differences.T @ differences)
    weights = 1 / (spreads + (spreads.mean() or 1))
    return np.asarray(axes * np.sqrt(weights / weights.mean()))


def _distances(rows: Any, means: Any, root: Any) -> Any:
    """Squared, with shape (rows, classes). For NumPy and JAX alike."""
    rows, means = rows @ root, means @ root
    return (rows**2).sum(axis=1)[:, None] - 2 * rows @ means.T + (means**2).sum(axis=1)


def _leave_one_out_loss(adapting: _Adapting, batch: tuple[Array, Array], step: Step) -> Array:
    (rows, labels), (root, means, sizes) = batch, step.extras
    free = adapting.free
    root = jax.nn.sigmoid(free)[:, None] * root if free.ndim == 1 else free
    # Without a row, the mean of its class of n lies n / (n - 1) times as far from it.
    stretch = jnp.where(jax.nn.one_hot(labels, len(sizes)), sizes / jnp.maximum(sizes - 1, 1), 1)
    logits = -_distances(rows, means, root) * stretch**2 / jnp.exp(adapting.log_temperature)
    losses = optax.softmax_cross_entropy_with_integer_labels(
        jnp.where(sizes > 0, logits, _NEVER), labels
    )
    return jnp.mean(losses, where=sizes[labels] > 1)
