"""What training minimises: the task's loss, and the penalties that have a weight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from doe_ml.models.constrained.networks import Arrays, Network
from doe_ml.models.training import Step

Scorer = Callable[[Any], Any]  # from encoded rows to f

BEND_STEP = 0.5  # in standard deviations of an input


class Link(NamedTuple):
    """Keeps a regression's output above `floor`, the place of 0 on the standardised target.

    That equals sd(y) softplus(f) on an uncentred target, but for a shift of f. The shift lets
    training start at the mean, however far from 0 that is, where a ReLU is still alive.
    """

    floor: Any  # minus infinity for the linear link
    soft: Any

    def __call__(self, scores: Any, xp: Any = jnp) -> Any:
        return xp.where(self.soft, xp.logaddexp(scores, self.floor), xp.maximum(scores, self.floor))


class Extras(NamedTuple):
    """All that can change between trials without compiling again."""

    wiring: Arrays
    link: Link
    monotone: Any  # (inputs,)
    box: Any  # (2, inputs): the lowest and the highest corner
    mono_weight: float
    smooth_weight: float
    divergence: bool
    mixed: bool


def pointwise_loss(f: Scorer, x: Array, monotone: Array, divergence: bool) -> Array:
    """Gupta et al. (2019): how steeply f falls along the monotone inputs, on average.

    With `divergence` the slopes are summed first, so that a rising input hides a falling one.
    """
    slopes = jax.grad(lambda rows: f(rows).sum())(x) * monotone
    falls = jnp.where(divergence, jax.nn.relu(-slopes.sum(1)), jax.nn.relu(-slopes).sum(1))
    return falls.mean()


def squared_bends(f: Scorer, x: Any, along: Any, xp: Any = jnp) -> Any:
    """Squared second differences, along one unit vector for each row.

    The automatic second derivative of a ReLU network is 0 almost everywhere, so it cannot serve.
    """
    step = BEND_STEP * along
    ahead, here, behind = f(xp.concatenate([x + step, x, x - step])).reshape(3, -1)
    return ((ahead - 2 * here + behind) / BEND_STEP**2) ** 2


@dataclass(frozen=True)
class Objective:
    network: Network
    classify: bool

    def __call__(self, params: Arrays, batch: tuple[Array, Array], step: Step) -> Array:
        (x, y), extras = batch, step.extras
        scores = self.network.score(params, extras.wiring, x)
        if self.classify:
            task: Array = optax.sigmoid_binary_cross_entropy(scores, y).mean()
        else:
            task = jnp.mean((extras.link(scores) - y) ** 2)
        return (
            task
            + _weighted(extras.mono_weight, partial(self._falling, x, step), params)
            + _weighted(extras.smooth_weight, partial(self._bending, x, step), params)
        )

    def _falling(self, x: Array, step: Step, params: Arrays) -> Array:
        extras = step.extras
        drawn = jax.random.uniform(step.key, x.shape, x.dtype, *extras.box)
        from_box = extras.mixed & (jnp.arange(len(x)) % 2 == 1)
        points = jnp.where(from_box[:, None], drawn, x)
        f = partial(self.network.score, params, extras.wiring)
        return pointwise_loss(f, points, extras.monotone, extras.divergence)

    def _bending(self, x: Array, step: Step, params: Arrays) -> Array:
        rows, inputs = x.shape
        chosen = jnp.floor(jax.random.uniform(step.key, (rows,)) * inputs).astype(int)
        f = partial(self.network.score, params, step.extras.wiring)
        return jnp.mean(squared_bends(f, x, jax.nn.one_hot(chosen, inputs)))


@dataclass(frozen=True)
class Projection:
    network: Network

    def __call__(self, params: Arrays, extras: Extras) -> Arrays:
        return self.network.project(params, extras.wiring)


def _weighted(weight: Array, penalty: Callable[[Arrays], Array], params: Arrays) -> Array:
    """`weight * penalty(params)`, in value and gradient, but free of cost at a weight of 0.

    Differentiating through a `cond` would fill every intermediate array of the idle branch with
    zeros. So the gradient is taken inside, and joins the loss as a tangent plane.
    """
    here = jax.lax.stop_gradient(params)
    value, slopes = jax.lax.cond(
        weight > 0,
        jax.value_and_grad(penalty),
        lambda at: (jnp.zeros(()), jax.tree.map(jnp.zeros_like, at)),
        here,
    )
    rises = jax.tree.map(lambda slope, new, old: (slope * (new - old)).sum(), slopes, params, here)
    total: Array = weight * (value + sum(jax.tree.leaves(rises)))
    return total
