"""B-splines on even knots over [-1, 1]. A spline of `grid` cells has grid + degree coefficients.

Each spline becomes one polynomial for each cell, so a value costs a look-up and Horner's rule.
The knots run `degree` cells past each end, and beyond them a spline is 0.
"""

from collections.abc import Sequence
from functools import cache
from math import comb, factorial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.polynomial import polypow
from numpy.typing import NDArray


def splines(coefficients: Array, x: Array, degree: int) -> Array:
    """x[i] through spline i, for `coefficients` (inputs, grid + degree) and `x` of three axes."""
    pieces = _pieces(coefficients.shape[1] - degree, degree)
    return _piecewise(jnp.tensordot(coefficients, pieces, 1, precision="highest"), x)


def basis(x: Any, grid: int, degree: int) -> Any:
    """Every basis function at `x` (..., points), as (..., grid + degree, points).

    This is the sum of truncated powers, taken from the nearer end so that little cancels.
    It keeps to operators, so it serves NumPy arrays too.
    """
    centres = np.arange(grid + degree, dtype=np.float32) - (grid + degree - 1) / 2
    depth = (degree + 1) / 2 - abs(x[..., None, :] * (grid / 2) - centres[:, None])
    weights = [(-1) ** j * comb(degree + 1, j) / factorial(degree) for j in range(degree // 2 + 1)]
    return sum(weight * (depth - j).clip(0) ** degree for j, weight in enumerate(weights))


def noise_splines(
    shape: Sequence[int], grid: int, degree: int, random: np.random.Generator
) -> NDArray[np.float32]:
    """The least coefficients whose splines pass through small random values at the knots."""
    at_knots = basis(np.linspace(-1, 1, grid + 1), grid, degree)
    values = random.uniform(-0.05 / grid, 0.05 / grid, (*shape, grid + 1))
    return (values @ np.linalg.pinv(at_knots)).astype(np.float32)


@cache
def _pieces(grid: int, degree: int) -> NDArray[np.float32]:
    """(basis functions, cells, degree + 1): each function as polynomials, for `_piecewise`."""
    pieces = np.zeros((grid + degree, grid + 2 * degree + 2, degree + 1), np.float32)
    functions = np.arange(grid + degree)
    for cell in range(degree + 1):
        piece = sum(
            (-1) ** i * comb(degree + 1, i) * polypow([cell - i, 1], degree)
            for i in range(cell + 1)
        )
        pieces[functions, functions + cell + 1] = piece / factorial(degree)
    return pieces


@jax.custom_vjp
def _piecewise(polynomials: Array, x: Array) -> Array:
    """`polynomials` is (inputs, cells, degree + 1), in rising powers of t, the place in a cell.

    The first and the last cell are 0, and stand for everything beyond the knots.
    """
    return _horner(polynomials, *_locate(polynomials, x))


def _cells_per_unit(polynomials: Array) -> float:
    _, cells, powers = polynomials.shape
    return cells / 2 - powers


def _locate(polynomials: Array, x: Array) -> tuple[Array, Array]:
    cells = polynomials.shape[1]
    place = jnp.clip(x * _cells_per_unit(polynomials) + cells / 2, 0, cells - 1)
    cell = jnp.floor(place)
    return cell, place - cell


def _horner(polynomials: Array, cell: Array, t: Array) -> Array:
    _, cells, powers = polynomials.shape
    value = jnp.zeros_like(t)
    for power in reversed(range(powers)):
        # A chain of choices runs on vector registers. A gather does not, and takes twice as long.
        coefficient, choices = jnp.zeros_like(t), polynomials[:, :, power, None, None]
        for index in range(1, cells - 1):
            coefficient = jnp.where(cell == index, choices[:, index], coefficient)
        value = value * t + coefficient
    return value


def _piecewise_forward(polynomials: Array, x: Array) -> tuple[Array, tuple[Array, Array]]:
    return _piecewise(polynomials, x), (polynomials, x)


def _piecewise_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """Autodiff would sum over all points for each cell and power. Here one pass does it."""
    polynomials, x = saved
    inputs, cells, powers = polynomials.shape
    cell, t = _locate(polynomials, x)
    lanes = max(powers, 4)  # four numbers are added at once, which is quicker than three
    moments = jnp.repeat(slope[..., None], lanes, axis=-1)
    for power in range(1, powers):
        moments *= jnp.where(jnp.arange(lanes) >= power, t[..., None], 1)
    # Neighbours mostly share a cell. With four totals for each, no addition waits for the last.
    first = 4 * cells * jnp.arange(inputs)[:, None, None] + (jnp.arange(x.shape[2]) & 3)
    totals = jnp.zeros((inputs * cells * 4, lanes))
    totals = totals.at[first + 4 * cell.astype(jnp.int32)].add(moments, wrap_negative_indices=False)
    sums = totals.reshape(inputs, cells, 4, lanes).sum(axis=2)
    derivatives = polynomials[..., 1:] * np.arange(1, powers) * _cells_per_unit(polynomials)
    return sums[..., :powers], slope * _horner(derivatives, cell, t)


_piecewise.defvjp(_piecewise_forward, _piecewise_backward)
