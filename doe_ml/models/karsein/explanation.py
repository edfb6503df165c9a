"""What a trained network uses: the strength and curve of each input, and which survive."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from doe_ml.models.karsein.encoding import Encoding, Inputs
from doe_ml.models.karsein.layers import Layer
from doe_ml.models.karsein.network import Network, Weights
from doe_ml.models.karsein.readout import Cubics, curves, fit_cubics
from doe_ml.models.karsein.splines import basis, splines

THRESHOLD = 0.01


@dataclass(frozen=True)
class Input:
    name: str  # `user`, `user * ad`, `user[3]` for one coordinate, or `h2` for a hidden unit
    fields: tuple[str, ...]  # the columns that it takes directly


@dataclass(frozen=True)
class LayerReport:
    tower: str
    number: int
    inputs: Sequence[Input]
    strengths: NDArray[Any]  # (outputs, inputs): each edge's mean size, at its largest coordinate
    kept: NDArray[np.bool_]  # (inputs,)
    curves: NDArray[Any]  # silu + spline at CURVE_POINTS, for each input, or a KAN's each edge
    cubics: Cubics | None  # a KAN has no read-out

    @property
    def name(self) -> str:
        return f"{self.tower}.{self.number}"

    @property
    def pruned_share(self) -> float:
        return float(1 - self.kept.mean())

    @property
    def survivors(self) -> list[Input]:
        return [one for one, kept in zip(self.inputs, self.kept, strict=True) if kept]


@dataclass(frozen=True)
class Explanation:
    layers: Sequence[LayerReport]  # a DNN has none
    pruned_fields: tuple[str, ...]  # shown to be idle; or, unjudged, left with no input
    mean_vectors: NDArray[Any]  # (categorical fields, embedding_dim), to stand in for those

    @property
    def pruned_share(self) -> float:
        """Give the share of all layers' inputs that is pruned."""
        kept = [flag for layer in self.layers for flag in layer.kept]
        return float(1 - np.mean(kept)) if kept else 0.0


def explain(
    network: Network, weights: Weights, sample: Inputs, encoding: Encoding, threshold: float
) -> Explanation:
    """Measure each input, and prune those with no edge of mean size above `threshold`."""
    reports = []
    mean_vectors, towers = jax.device_get(_observe(network, weights, sample))
    for tower, observed in towers.items():
        for number, (x, values, strengths) in enumerate(observed):
            layer = getattr(weights, tower)[number]
            inputs = list(_inputs(tower, number, len(x), network, encoding, weights.table.shape[1]))
            kept = strengths.max(axis=0) > threshold
            cubics = None if layer.spline_per_edge else fit_cubics(x, values)
            drawn = curves(layer, network.degree)
            reports.append(LayerReport(tower, number, inputs, strengths, kept, drawn, cubics))
    if weights.implicit and weights.implicit[0].spline_per_edge:
        reports = _prune_nodes(reports, threshold)
    used = {name for report in reports for one in report.survivors for name in one.fields}
    unused = tuple(name for name in encoding.schema.kinds if reports and name not in used)
    return Explanation(reports, unused, mean_vectors)


def _prune_nodes(reports: list[LayerReport], threshold: float) -> list[LayerReport]:
    """A KAN's hidden node needs a strong edge in as well as out (Liu et al., arXiv 2404.19756)."""
    return reports[:1] + [
        replace(report, kept=report.kept & (before.strengths.max(axis=1) > threshold))
        for before, report in pairwise(reports)
    ]


@partial(jax.jit, static_argnums=0)
def _observe(network: Network, weights: Weights, sample: Inputs) -> tuple[Array, dict[str, Any]]:
    trace = network.trace(weights, sample)
    return trace.vectors.mean(axis=2), {
        tower: [
            _observe_layer(layer, x, network.degree)
            for layer, x in zip(getattr(weights, tower), getattr(trace, tower), strict=True)
        ]
        for tower in ("explicit", "implicit")
    }


def _observe_layer(layer: Layer, x: Array, degree: int) -> tuple[Array, Array | None, Array]:
    """`x` (inputs, coordinates, rows), silu + spline there, and the edges' strengths."""
    silu = jax.nn.silu(x)

    def strengths(base: Array, scale: Array, spline: Array) -> Array:
        edges = base[:, None, None] * silu + scale[:, None, None] * spline
        return jnp.abs(edges).mean(axis=2).max(axis=1)

    if layer.spline_per_edge:
        functions = basis(x[:, 0], layer.coefficients.shape[2] - degree, degree)
        per_edge = jnp.einsum("oij,ijr->oir", layer.coefficients, functions)[:, :, None]
        return x, None, jax.vmap(strengths)(layer.base, layer.scale, per_edge)
    spline = splines(layer.coefficients, x, degree)
    by_output = jax.lax.map(lambda w: strengths(w[0], w[1], spline), (layer.base, layer.scale))
    return x, silu + spline, by_output


def _inputs(
    tower: str, number: int, count: int, network: Network, encoding: Encoding, dim: int
) -> Iterator[Input]:
    fields = [Input(name, (name,)) for name in encoding.vocabularies]
    if tower == "implicit" and number == 0:
        yield from (Input(f"{one.name}[{d}]", one.fields) for one in fields for d in range(dim))
        yield from (Input(name, (name,)) for name in encoding.schema.numeric)
        return
    products = tower == "explicit" and number in network.product_layers
    units = count // len(fields) - 1 if products else count
    previous = [Input(f"h{unit}", ()) for unit in range(units)] if number else fields
    yield from fields if products else previous
    if products:
        for left, right in product(fields, previous):
            yield Input(f"{left.name} * {right.name}", left.fields + right.fields)
