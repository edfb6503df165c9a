"""An MLP whose loss is the labelled loss plus a weighted term on the pool."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import softmax

from doe_ml.models.batches import Round, Steps, capacity
from doe_ml.models.dense import Dense, count_parameters, dense_layers, mlp
from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.training import Adam, Step, pad_rows, train
from doe_ml.models.weak_labels.examples import UNLABELED, Examples, Fitted, Rows
from doe_ml.models.weak_labels.losses import LabelLoss, label_loss
from doe_ml.models.weak_labels.neighbours import typical_spacing

DEFAULT_WEIGHTS = {"pseudo_label": 1.0, "entropy": 0.3, "consistency": 1.0}
DEFAULT_THRESHOLD = 0.95
LEAST_ROOM = 2048  # fewer rows are padded to this many, and so share compiled code


class Pool(NamedTuple):
    rows: Any  # centred, and padded beyond `size`
    size: int
    weight: float
    threshold: float
    radius: float  # in the units of the rows


class Extras(NamedTuple):
    loss: LabelLoss
    pool: Any = None


PoolTerm = Callable[[list[Dense], Array, Extras, Array], Array]  # (layers, rows, extras, key)


def fit_net(learner: Learner, examples: Examples, seed: int) -> Fitted:
    # On the labelled rows alone, so that no shift of the pool can reach the control.
    centre = examples.labelled.mean(axis=0)

    def centred(rows: Rows) -> Any:
        return (rows - centre).astype(np.float32)

    threshold = DEFAULT_THRESHOLD if learner.threshold is None else learner.threshold
    weight = DEFAULT_WEIGHTS.get(learner.method) if learner.weight is None else learner.weight
    term, pool = None, None
    if learner.method in POOL_TERMS and weight and len(examples.pool):
        term = POOL_TERMS[learner.method]
        radius = learner.radius * typical_spacing(examples.rows) if term is consistency else 0
        rows = _padded(centred(examples.pool))
        pool = Pool(rows, len(examples.pool), float(weight), float(threshold), float(radius))

    widths = len(centre), learner.width, learner.width, examples.classes
    trained = train(
        Objective(term),
        dense_layers(widths, np.random.default_rng([seed, 1])),
        (_padded(centred(examples.labelled)), _padded(examples.labels.astype(np.int32))),
        _StepsBeforePadding(learner.steps, learner.batch, real_rows=len(examples.labels)),
        Adam(learner.lr),
        seed=seed,
        extras=Extras(label_loss(learner), pool),
    )
    layers = jax.device_get(trained.params)

    def probabilities(rows: Rows) -> Rows:
        # In NumPy, which has nothing to compile for each number of rows.
        logits = mlp(layers, centred(rows), lambda x: x.clip(0))
        return softmax(np.asarray(logits, float), axis=1)

    pseudo_labels = None
    if learner.method == "pseudo_label":
        guesses = probabilities(examples.pool)
        pseudo_labels = np.where(guesses.max(axis=1) > threshold, guesses.argmax(axis=1), UNLABELED)
    return Fitted(probabilities, count_parameters(layers), pseudo_labels)


def _padded(rows: Any) -> Any:
    return pad_rows(rows, max(capacity(len(rows)), LEAST_ROOM))


@dataclass(frozen=True, kw_only=True)
class _StepsBeforePadding(Steps):
    real_rows: int

    def rounds(self, rows: int, random: np.random.Generator) -> Iterator[Round]:
        return super().rounds(self.real_rows, random)


@dataclass(frozen=True)
class Objective:
    term: PoolTerm | None

    def __call__(self, layers: list[Dense], batch: tuple[Array, Array], step: Step) -> Array:
        (rows, labels), pool = batch, step.extras.pool
        labelled: Array = step.extras.loss(mlp(layers, rows), labels).mean()
        if self.term is None:
            return labelled
        choice, noise = jax.random.split(step.key)
        unlabeled = pool.rows[jax.random.randint(choice, labels.shape, 0, pool.size)]
        weight: Array = pool.weight * jnp.minimum(2 * step.progress, 1)
        return labelled + weight * self.term(layers, unlabeled, step.extras, noise).mean()


def pseudo_label(layers: list[Dense], rows: Array, extras: Extras, key: Array) -> Array:
    logits = mlp(layers, rows)
    confident = jax.nn.softmax(logits).max(axis=1) > extras.pool.threshold
    return jnp.where(confident, extras.loss(logits, logits.argmax(axis=1)), 0)


def entropy(layers: list[Dense], rows: Array, extras: Extras, key: Array) -> Array:
    log_p = jax.nn.log_softmax(mlp(layers, rows))
    return -(jnp.exp(log_p) * log_p).sum(axis=1)


def consistency(layers: list[Dense], rows: Array, extras: Extras, key: Array) -> Array:
    """Compute the KL divergence of predictions under a random step of `radius`."""
    direction = jax.random.normal(key, rows.shape)
    moved = rows + extras.pool.radius * direction / jnp.linalg.norm(direction, axis=1)[:, None]
    log_here = jax.lax.stop_gradient(jax.nn.log_softmax(mlp(layers, rows)))
    return (jnp.exp(log_here) * (log_here - jax.nn.log_softmax(mlp(layers, moved)))).sum(axis=1)


POOL_TERMS: dict[str, PoolTerm] = {
    "pseudo_label": pseudo_label,
    "entropy": entropy,
    "consistency": consistency,
}
