"""The whole network: shared embeddings, the explicit and implicit towers, and the loss.

A vanilla KAN is an implicit tower with a spline on every edge. A DNN has ReLU layers in its place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from doe_ml.errors import DoeError
from doe_ml.models.dense import Dense, dense_layers, mlp
from doe_ml.models.karsein.encoding import Encoding, Inputs
from doe_ml.models.karsein.fields import NO_VALUE
from doe_ml.models.karsein.layers import Layer, apply_layer, mix, new_layer, sparsity, with_products
from doe_ml.models.settings.karsein import Settings
from doe_ml.models.training import Step

SPARE_ROWS = 100  # the authors' tables have these, which narrows their starting values
MAX_NUMBERS = 2**28  # in one array; training needs about 30 bytes for each


class Weights(NamedTuple):
    """A network's parameters. A part that it lacks is empty."""

    table: Any  # (ids of all fields, embedding_dim)
    explicit: Sequence[Layer] = ()
    head: Sequence[Dense] = ()  # from the explicit tower's vector to a number
    implicit: Sequence[Layer] = ()
    dense: Sequence[Dense] = ()


class Trace(NamedTuple):
    logits: Array
    vectors: Array  # (categorical fields, embedding_dim, rows)
    explicit: list[Array]  # each layer's inputs, as (inputs, embedding_dim, rows)
    implicit: list[Array]  # as (inputs, 1, rows)


@dataclass(frozen=True)
class Network:
    """What compiled code depends on, besides shapes. Calling it gives the training loss."""

    degree: int
    product_layers: tuple[int, ...]
    join: str

    def __call__(self, weights: Weights, batch: tuple[Inputs, Array], step: Step) -> Array:
        inputs, labels = batch
        losses = optax.sigmoid_binary_cross_entropy(self.trace(weights, inputs).logits, labels)
        loss: Array = step.mean(losses) + step.extras * penalty(weights)
        return loss

    @partial(jax.jit, static_argnums=0)
    def logits(self, weights: Weights, inputs: Inputs) -> Array:
        return self.trace(weights, inputs).logits

    def trace(self, weights: Weights, inputs: Inputs) -> Trace:
        rows = len(inputs.numeric)
        vectors = _embed(weights.table, inputs.ids, rows)
        x = jnp.concatenate([vectors.reshape(-1, rows), inputs.numeric.T])[:, None]
        if weights.dense:
            return Trace(mlp(weights.dense, x[:, 0].T)[:, 0], vectors, [], [])
        explicit: list[Array] = []
        implicit: list[Array] = []
        for layer in weights.implicit:
            implicit.append(x)
            x = apply_layer(layer, x, self.degree)
        if not weights.explicit:
            return Trace(x[0, 0], vectors, explicit, implicit)

        hidden = vectors
        for number, layer in enumerate(weights.explicit):
            explicit.append(
                with_products(vectors, hidden) if number in self.product_layers else hidden
            )
            hidden = apply_layer(layer, explicit[-1], self.degree)
        logits = mlp(weights.head, hidden[0].T)[:, 0]
        if weights.implicit:
            logits += jax.nn.sigmoid(x[0, 0]) if self.join == "sigmoid" else x[0, 0]
        return Trace(logits, vectors, explicit, implicit)


def network_for(settings: Settings) -> Network:
    """Describe the network without its unused settings, so that they do not recompile."""
    if settings.model == "dnn":
        return Network(0, (), "")
    if settings.model == "kan" or settings.towers == "implicit":
        return Network(settings.degree, (), "")
    layers = range(len(settings.explicit_widths) + 1)
    products = tuple(number for number in layers if number in settings.product_layers)
    return Network(settings.degree, products, settings.join if settings.towers == "both" else "")


def penalty(weights: Weights) -> Any:
    """Compute the sparsity penalty at reg = 1."""
    return 0.0 if weights.dense else 0.1 * sparsity([*weights.explicit, *weights.implicit])


def new_weights(settings: Settings, encoding: Encoding, random: np.random.Generator) -> Weights:
    fields, dim = len(encoding.vocabularies), settings.embedding_dim
    weights = Weights(_new_table(encoding, dim, random))
    widths = [fields * dim + len(encoding.means), *settings.hidden_widths, 1]
    if settings.model == "dnn":
        return weights._replace(dense=dense_layers(widths, random))

    def layer(inputs: int, outputs: int, points_per_row: int) -> Layer:
        per_edge = settings.model == "kan"
        splines = settings.grid + settings.degree if per_edge else 1
        _check_size("a layer", inputs * splines * max(points_per_row * settings.batch, outputs))
        return new_layer(inputs, outputs, settings.grid, settings.degree, per_edge, random)

    towers = settings.towers if settings.model == "karsein" else "implicit"
    if towers != "explicit":
        weights = weights._replace(implicit=[layer(*shape, 1) for shape in pairwise(widths)])
    if towers == "explicit" and not fields:
        raise DoeError("the explicit tower needs a categorical field. Use `towers: implicit`.")
    if towers == "implicit" or not fields:
        return weights
    explicit = [
        layer(fields * (1 + inputs) if number in settings.product_layers else inputs, outputs, dim)
        for number, (inputs, outputs) in enumerate(pairwise([fields, *settings.explicit_widths, 1]))
    ]
    head = random.normal(0, np.sqrt(2 / (dim + 1)), (dim, 1)).astype(np.float32)
    return weights._replace(explicit=explicit, head=[Dense(head, np.zeros(1, np.float32))])


def _new_table(encoding: Encoding, dim: int, random: np.random.Generator) -> Any:
    rows = sum(vocabulary.capacity for vocabulary in encoding.vocabularies.values())
    _check_size("the embedding table", rows * dim)
    table = np.zeros((rows, dim), np.float32)
    for vocabulary in encoding.vocabularies.values():
        used = len(vocabulary.labels) + 1
        sd = np.sqrt(2 / (used + SPARE_ROWS + dim))
        table[vocabulary.rows][:used] = random.normal(0, sd, (used, dim))
    return table


def _check_size(part: str, numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise DoeError(
            f"{part} would hold {numbers:,} numbers at once, and the limit is {MAX_NUMBERS:,}. "
            "Lower batch, embedding_dim, the widths or vocabulary, or drop some columns."
        )


def _embed(table: Array, ids: Sequence[Array], rows: int) -> Array:
    """(fields, embedding_dim, rows): for each field, the mean of a row's vectors."""
    if not ids:
        return jnp.zeros((0, table.shape[1], rows))
    slots = jnp.concatenate(ids, axis=1).T
    counted = [field != NO_VALUE for field in ids]
    shares = jnp.concatenate([mask / mask.sum(axis=1, keepdims=True) for mask in counted], axis=1)
    vectors = jnp.take(table, slots, axis=0, mode="clip") * shares.T[..., None]
    slots_of_field = np.repeat(np.eye(len(ids)), [field.shape[1] for field in ids], axis=1)
    return mix(jnp.array(slots_of_field), vectors.mT)
