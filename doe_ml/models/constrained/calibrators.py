"""Calibrators: one piecewise-linear curve for each input, flat outside its knots.

Knots and heights are (knots, inputs). Rows come last, the axis along which a CPU vectorises.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray


def knots_for(x: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """Place knots midway between quantiles and even spacing, so that ties merge none."""
    quantiles = np.quantile(x, np.linspace(0, 1, count), axis=0)
    low, high = quantiles[0], quantiles[-1]
    even = np.linspace(low, np.where(high > low, high, low + 1), count)
    return np.asarray((quantiles + even) / 2, np.float32)


def evenly(low: float, high: float, count: int, inputs: int) -> NDArray[np.float32]:
    """Space `count` values evenly for each input, as knots or as a ramp's heights."""
    return np.tile(np.linspace(low, high, count, dtype=np.float32)[:, None], inputs)


def calibrate(knots: Array, heights: Array, x: Array) -> Array:
    """Apply the curves to (inputs, rows), as a sum of ramps: monotone despite rounding."""
    covered = (x - knots[:-1, :, None]) * (1 / jnp.diff(knots, axis=0))[..., None]
    ramps = jnp.where(covered < 0, 0, jnp.where(covered < 1, covered, 1))
    return heights[0, :, None] + (jnp.diff(heights, axis=0)[..., None] * ramps).sum(axis=0)


def project_heights(heights: Array, monotone: Array) -> Array:
    """Clip heights to [0, 1], and make them non-decreasing for the `monotone` inputs."""
    at_or_before = np.tri(len(heights), dtype=bool)[..., None]
    highest_so_far = jnp.where(at_or_before, heights, -jnp.inf).max(axis=1)
    lowest_to_come = jnp.where(at_or_before.swapaxes(0, 1), heights, jnp.inf).min(axis=1)
    return jnp.where(monotone, (highest_so_far + lowest_to_come) / 2, heights).clip(0, 1)
