"""Lattices: a value at each corner of the unit cube, and interpolation between them.

`corners` is (2 ** axes, lattices), and the first axis is the highest bit of a corner's number.
Points are (axes, lattices, rows), and the result is (lattices, rows).
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray


def coordinates(axes: int) -> NDArray[np.int64]:
    """The zeros and ones of every corner: (2 ** axes, axes)."""
    return np.indices((2,) * axes).reshape(axes, -1).T


def multilinear(corners: Array, points: Array) -> Array:
    """Interpolates along one axis after another, which halves the corners each time."""
    values = corners[..., None]
    for along in jnp.unstack(points):
        low, high = jnp.split(values, 2)
        values = low + along * (high - low)
    return values[0]


def simplex(corners: Array, points: Array) -> Array:
    """Walks from the origin to the far corner, along the axis of the largest input first.

    Each axis adds its input times the rise of its edge. For so few axes, comparing every pair of
    inputs is quicker than sorting them.
    """
    axes, lattices, _ = points.shape
    bits = 2 ** np.arange(axes)[::-1, None, None]
    wins_ties = np.tri(axes, k=-1, dtype=bool)[..., None, None]
    earlier = jnp.where(wins_ties, points >= points[:, None], points > points[:, None])
    start, lattice = (earlier * bits).sum(axis=1), np.arange(lattices)[:, None]
    rises = corners[start + bits, lattice] - corners[start, lattice]
    return corners[0, :, None] + (points * rises).sum(axis=0)


INTERPOLATIONS = {"multilinear": multilinear, "simplex": simplex}


def project_corners(corners: Array, monotone: Array) -> Array:
    """Gives both ends of a falling edge their mean, along the (axes, lattices) marked `monotone`.

    One sweep is enough, since repairing one axis keeps the order along the others.
    """
    for axis, ordered in enumerate(jnp.unstack(monotone)):
        edges = corners.reshape(2**axis, 2, -1, corners.shape[-1])
        low, high = edges[:, :1], edges[:, 1:]
        corners = jnp.where(ordered & (low > high), (low + high) / 2, edges).reshape(corners.shape)
    return corners
