"""KarSein's layer, the vanilla KAN's, and the product step.

Activations are (inputs, coordinates, rows). In the implicit tower there is one coordinate.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from doe_ml.models.karsein.splines import basis, noise_splines, splines


class Layer(NamedTuple):
    """Edge (r, i) carries base[r, i] silu(x_i) + scale[r, i] spline(x_i)."""

    base: Any  # (outputs, inputs)
    scale: Any  # (outputs, inputs)
    coefficients: Any  # (inputs, grid + degree); a vanilla KAN has these for each output

    @property
    def spline_per_edge(self) -> bool:
        return bool(self.coefficients.ndim == 3)


def new_layer(
    inputs: int, outputs: int, grid: int, degree: int, per_edge: bool, random: np.random.Generator
) -> Layer:
    bound = np.sqrt(6 / (1.05 * inputs))
    base, scale = random.uniform(-bound, bound, (2, outputs, inputs)).astype(np.float32)
    shape = (outputs, inputs) if per_edge else (inputs,)
    return Layer(base, scale, noise_splines(shape, grid, degree, random))


def apply_layer(layer: Layer, x: Array, degree: int) -> Array:
    if layer.spline_per_edge:
        weights = (layer.scale[..., None] * layer.coefficients).reshape(len(layer.scale), -1)
        functions = basis(x[:, 0], layer.coefficients.shape[2] - degree, degree)
        curves = functions.reshape(-1, *x.shape[1:])
    else:
        weights, curves = layer.scale, splines(layer.coefficients, x, degree)
    return mix(layer.base, jax.nn.silu(x)) + mix(weights, curves)


def sparsity(layers: Sequence[Layer]) -> Array:
    """Sum over layers the L1 norm of the scales and the entropy of their shares."""
    longest = max(layer.scale.size for layer in layers)
    # As one array, all layers compile as quickly as one. The zeros add nothing.
    scales = [jnp.pad(layer.scale.ravel(), (0, longest - layer.scale.size)) for layer in layers]
    sizes = jnp.abs(jnp.stack(scales))
    shares = sizes / jnp.maximum(sizes.sum(axis=1, keepdims=True), 1e-12)
    return (sizes - shares * jnp.log(shares + 1e-4)).sum()


@jax.custom_vjp
def with_products(fields: Array, hidden: Array) -> Array:
    """The rows of `fields`, then each of them times each row of `hidden`, which runs fastest."""
    return jnp.concatenate([fields, (fields[:, None] * hidden).reshape(-1, *fields.shape[1:])])


def _products_forward(fields: Array, hidden: Array) -> tuple[Array, tuple[Array, Array]]:
    return with_products(fields, hidden), (fields, hidden)


def _products_backward(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    """On a CPU, these loops are twenty times faster than XLA's own sums over a leading axis."""
    fields, hidden = saved
    direct, pairs = slope[: len(fields)], slope[len(fields) :].reshape(-1, *hidden.shape)
    to_fields = jax.lax.fori_loop(
        0, len(hidden), lambda j, total: total + pairs[:, j] * hidden[j], direct
    )
    to_hidden = jax.lax.fori_loop(
        0, len(fields), lambda i, total: total + pairs[i] * fields[i], jnp.zeros_like(hidden)
    )
    return to_fields, to_hidden


with_products.defvjp(_products_forward, _products_backward)


def mix(weights: Array, x: Array) -> Array:
    """Weighted sums over the first axis of `x`. By default, a GPU would keep three digits."""
    flat = jnp.matmul(weights, x.reshape(len(x), -1), precision="highest")
    return flat.reshape(-1, *x.shape[1:])
