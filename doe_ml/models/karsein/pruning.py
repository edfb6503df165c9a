"""Cutting weak inputs and idle fields out of a trained network."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from doe_ml.models.karsein.encoding import Encoding
from doe_ml.models.karsein.explanation import Explanation
from doe_ml.models.karsein.layers import Layer
from doe_ml.models.karsein.network import Weights

MARGIN = 0.01  # of the log loss: the most that dropping an idle field, or all weak inputs, may add
MOST_HALVINGS = 20


def prune(
    weights: Weights, encoding: Encoding, explanation: Explanation
) -> tuple[Weights, Encoding]:
    """Cut the edges of each pruned input, and hold each pruned field at its mean."""
    towers: dict[str, Any] = {"explicit": [*weights.explicit], "implicit": [*weights.implicit]}
    for report in explanation.layers:
        base, scale, coefficients = jax.device_get(towers[report.tower][report.number])
        cut = Layer(base * report.kept, scale * report.kept, coefficients)
        towers[report.tower][report.number] = cut

    table, held = np.array(weights.table), explanation.pruned_fields
    for name, mean in zip(encoding.vocabularies, explanation.mean_vectors, strict=True):
        if name in held:
            table[encoding.vocabularies[name].rows] = mean
    named_scales = zip(encoding.schema.numeric, encoding.scales, strict=True)
    scales = [0 if name in held else scale for name, scale in named_scales]
    return weights._replace(table=table, **towers), replace(encoding, scales=scales)


def harmless(
    at: Callable[[float], Explanation],
    threshold: float,
    losses: Callable[[Explanation], NDArray[np.float64]],
) -> Explanation:
    """The explanation `at` the highest threshold, by halves, that adds under MARGIN to the loss.

    A field that matters may be spread over many inputs, each of them weak.
    """
    found = at(threshold)
    allowed = (1 + MARGIN) * losses(replace(found, layers=(), pruned_fields=())).mean()
    for halvings in range(1, MOST_HALVINGS + 1):
        if not found.layers or losses(replace(found, pruned_fields=())).mean() <= allowed:
            break
        found = at(threshold / 2**halvings)
    return found


def with_idle_fields(
    explanation: Explanation,
    fields: Iterable[str],
    losses: Callable[[Explanation], NDArray[np.float64]],
) -> Explanation:
    """Prune each field whose removal raises the loss by less than MARGIN, and not clearly.

    The strength of inputs cannot tell this. Layers have no bias and pass on only products, so a
    network gives an idle field one large vector for all its values, and uses it as a constant.
    Fields go one at a time, so that of two that say the same, one stays.
    """
    # With every input in place: weak inputs may add up to a field that matters.
    judged = replace(explanation, layers=(), pruned_fields=())
    before = losses(judged)
    for name in fields:
        without = replace(judged, pruned_fields=(*judged.pruned_fields, name))
        after = losses(without)
        rise, error = (after - before).mean(), 2 * (after - before).std() / np.sqrt(len(after))
        if rise - error <= 0 and rise + error < MARGIN * before.mean():
            judged, before = without, after
    return replace(explanation, pruned_fields=judged.pruned_fields)
