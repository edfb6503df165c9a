"""Fully connected layers. They start in NumPy, which has nothing to compile."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array


class Dense(NamedTuple):
    weights: Any  # (inputs, outputs)
    bias: Any  # (outputs,)


def dense_layers(widths: Sequence[int], random: np.random.Generator) -> list[Dense]:
    """Layers from `widths[0]` inputs to `widths[-1]` outputs, uniform on ±1/√inputs."""

    def draw(inputs: int, *shape: int) -> Any:
        return (random.uniform(-1, 1, shape) / np.sqrt(max(inputs, 1))).astype(np.float32)

    return [Dense(draw(n, n, outputs), draw(n, outputs)) for n, outputs in pairwise(widths)]


def mlp(
    layers: Sequence[Dense], x: Array, activation: Callable[[Array], Array] = jax.nn.relu
) -> Array:
    """Map (..., inputs) to (..., outputs) through the layers. The last is linear."""
    for layer in layers[:-1]:
        x = activation(x @ layer.weights + layer.bias)
    outputs: Array = x @ layers[-1].weights + layers[-1].bias
    return outputs


def count_parameters(params: Any) -> int:
    return sum(np.size(array) for array in jax.tree.leaves(params))
