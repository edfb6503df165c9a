"""How well a model predicts, and keeps its priors. Zero on a sample is evidence, not proof."""

from typing import Any

import numpy as np
from numpy.random import Generator

from doe_ml.models.constrained.encoding import Floats
from doe_ml.models.constrained.model import Model
from doe_ml.models.constrained.networks import Mask, Rows
from doe_ml.models.constrained.objective import Scorer, squared_bends
from doe_ml.models.constrained.table import as_target
from doe_ml.models.metrics import auc

PROBES = 500
ROUGHNESS_ROWS = 100
RAISE = 0.05  # of an input's range
TOLERANCE = 1e-5
JITTER = 0.1  # standard deviations
CURVE_POINTS, CURVE_ROWS = 21, 48


def task_metrics(model: Model, features: Any, target: Any) -> dict[str, float]:
    scores = model.scores(model.encode(features))
    y = as_target(target, len(scores), model.output.classify)
    loss = model.output.loss(y, scores)
    if model.output.classify:
        accuracy = float(np.mean((scores > 0) == y))
        return {"accuracy": accuracy, "log_loss": loss, "auc": auc(y, scores)}
    return {"mse": loss, "mae": float(np.mean(abs(model.output.predictions(scores) - y)))}


def probe(model: Model, features: Any, target: Any, seed: int = 0) -> dict[str, float]:
    """Measure how well a model keeps its priors, on held-out rows and on points of the box."""
    random, held_out = np.random.default_rng(seed), model.encode(features)
    y = as_target(target, len(held_out), model.output.classify)
    on = held_out[random.permutation(len(held_out))[:PROBES]]
    low, high = model.box
    off = random.uniform(low, high, (PROBES, on.shape[1])).astype(np.float32)
    both, raises = np.concatenate([on, off]), RAISE * np.ptp(model.extent, axis=0)
    falls = violations(model.scores, both, raises, model.monotone)
    return {
        "violation_on": violation_rate(falls[:, : len(on)]),
        "violation_off": violation_rate(falls[:, len(on) :]),
        "largest_drop": float(falls.max(initial=0)),
        "roughness": roughness(model.scores, on[:ROUGHNESS_ROWS]),
        "min_output": float(model.output.predictions(model.scores(both)).min()),
        "perturbed_loss": _perturbed_loss(model, held_out, y, random),
    } | _embedding(model, both)


def violations(f: Scorer, x: Rows, raises: Rows, monotone: Mask) -> Floats:
    """(monotone inputs, rows): how far f drops when the input is raised, or 0 if it does not.

    Beyond |f| = 1 the tolerance is relative, as the rounding error of single precision is.
    """
    before = f(x)
    after = [f(x + step) for step in np.diag(raises)[monotone]]
    drops: Floats = before - np.reshape(after, (-1, len(x)))
    return np.where(drops <= TOLERANCE * np.maximum(1, abs(before)), 0, drops)


def violation_rate(drops: Floats) -> float:
    return int(np.count_nonzero(drops)) / max(drops.size, 1)


def roughness(f: Scorer, x: Rows) -> float:
    """The mean squared second difference, over the rows and all inputs."""
    axes = np.eye(x.shape[1], dtype=np.float32)
    return float(np.mean([squared_bends(f, x, along, np) for along in axes]))


def curves(model: Model, features: Any) -> dict[str, dict[str, list[float]]]:
    """For each numeric column that varies, in its own units: the mean `prediction` over some of
    the rows as the column takes each of `values`, and its calibrator, if it has one."""
    x = model.encode(features)
    rows, found = x[:: -(-len(x) // CURVE_ROWS)], {}
    for index, one in enumerate(model.inputs):
        if one.kind != "number" or not one.scale:
            continue
        rising = slice(None, None, 1 if one.scale > 0 else -1)
        low, high = model.extent[:, index]
        grid, points = np.linspace(low, high, CURVE_POINTS), np.tile(rows, (CURVE_POINTS, 1))
        points[:, index] = grid.repeat(len(rows))
        predictions = model.output.predictions(model.scores(points)).reshape(CURVE_POINTS, -1)
        curve = {"values": one.natural(grid), "prediction": predictions.mean(axis=1)}
        if "knots" in model.wiring:
            curve["knots"] = one.natural(np.asarray(model.wiring["knots"])[:, index])
            curve["heights"] = np.asarray(model.params["heights"])[:, index]
        found[one.column] = {name: values[rising].tolist() for name, values in curve.items()}
    return found


def _perturbed_loss(model: Model, x: Rows, target: Floats, random: Generator) -> float:
    numbers = np.array([one.kind == "number" and one.scale != 0 for one in model.inputs])
    noise = random.standard_normal(x.shape, np.float32) * numbers
    return model.output.loss(target, model.scores(x + JITTER * noise))


def _embedding(model: Model, x: Rows) -> dict[str, float]:
    """Clamping constrains the embedding's weights, and the other choices its values."""
    if model.settings.model != "mlp":
        return {}
    clamped = model.settings.embedding == "clamped"
    values = np.asarray(model.params["embedding"].weights) if clamped else model.embeddings(x)
    return {"embedding_min": float(values.min()), "embedding_zeros": float(np.mean(values == 0))}
