"""The four architectures. Each maps encoded rows (rows, inputs) to a score f (rows,).

A network holds only what changes the compiled code. Its `wiring` holds the arrays that are not
trained, among them all that a seed or `enforce` decides, so that those never recompile.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.random import Generator
from numpy.typing import NDArray

from doe_ml.models.constrained.calibrators import calibrate, evenly, knots_for, project_heights
from doe_ml.models.constrained.lattices import INTERPOLATIONS, coordinates, project_corners
from doe_ml.models.dense import dense_layers, mlp
from doe_ml.models.settings.constrained import Embedding, Interpolation, Settings

Arrays = dict[str, Any]
Rows = NDArray[np.float32]
Mask = NDArray[np.bool_]

UNITS_IN_A_GROUP = 6


class Network(Protocol):
    def start(
        self, settings: Settings, x: Rows, monotone: Mask, random: Generator
    ) -> tuple[Arrays, Arrays]:
        """The first parameters, not yet projected, and the wiring."""

    def score(self, params: Arrays, wiring: Arrays, x: Array) -> Array: ...

    def project(self, params: Arrays, wiring: Arrays) -> Arrays:
        """Feasible parameters: near the given ones, and equal to them if they are feasible."""


def network_for(settings: Settings) -> Network:
    networks: dict[str, Network] = {
        "mlp": Perceptron(settings.embedding),
        "lattice": LatticeEnsemble(settings.interpolation),
        "dln": DeepLattice(settings.interpolation),
        "smm": SmoothMinMax(),
    }
    return networks[settings.model]


@dataclass(frozen=True)
class Perceptron:
    """The control: an embedding, then `depth` ReLU layers. It guarantees no direction."""

    embedding: Embedding

    def start(
        self, settings: Settings, x: Rows, monotone: Mask, random: Generator
    ) -> tuple[Arrays, Arrays]:
        widths = [x.shape[1], *[settings.width] * (settings.depth + 1), 1]
        embedding, *layers = dense_layers(widths, random)
        return {"embedding": embedding, "layers": layers}, {}

    def embed(self, params: Arrays, x: Array) -> Array:
        linear = mlp([params["embedding"]], x)
        if self.embedding == "softplus":
            return jax.nn.softplus(linear)
        return jax.nn.relu(linear) if self.embedding == "relu" else linear

    def score(self, params: Arrays, wiring: Arrays, x: Array) -> Array:
        return mlp(params["layers"], self.embed(params, x))[:, 0]

    def project(self, params: Arrays, wiring: Arrays) -> Arrays:
        if self.embedding != "clamped":
            return params
        layer = params["embedding"]
        return params | {"embedding": layer._replace(weights=jnp.maximum(layer.weights, 0))}


@dataclass(frozen=True)
class LatticeEnsemble:
    """Calibrators, then lattices on random subsets of the inputs, then their weighted sum."""

    interpolation: Interpolation

    def start(
        self, settings: Settings, x: Rows, monotone: Mask, random: Generator
    ) -> tuple[Arrays, Arrays]:
        axes = min(settings.lattice_dim, x.shape[1])
        subsets = _subsets(x.shape[1], axes, settings.lattices, random)
        params, wiring = _start_lattices(settings, x, monotone, monotone[subsets], random)
        return params, wiring | {"subsets": subsets}

    def score(self, params: Arrays, wiring: Arrays, x: Array) -> Array:
        points = calibrate(wiring["knots"], params["heights"], x.T)[wiring["subsets"]]
        return _weighted_sum(params, INTERPOLATIONS[self.interpolation](params["corners"], points))

    def project(self, params: Arrays, wiring: Arrays) -> Arrays:
        return _project_lattices(params, wiring)


@dataclass(frozen=True)
class DeepLattice:
    """You et al. (2017): calibrators around a linear embedding and around a layer of lattices."""

    interpolation: Interpolation

    def start(
        self, settings: Settings, x: Rows, monotone: Mask, random: Generator
    ) -> tuple[Arrays, Arrays]:
        axes = min(settings.lattice_dim, x.shape[1])
        count, knots = settings.lattices, settings.knots
        params, wiring = _start_lattices(settings, x, monotone, np.ones((axes, count)), random)
        monotone_axes = np.tile(np.arange(axes)[:, None] < axes / 2, count)
        # Calibrated inputs spread by about 0.3, so the units spread over the knots on [-2, 2].
        mixing = random.normal(0, 2 / np.sqrt(x.shape[1]), (axes * count, x.shape[1]))
        mixing = np.where(monotone, abs(mixing) * monotone_axes.reshape(-1, 1), mixing)
        params |= {
            "mixing": mixing,
            "shifts": np.zeros(axes * count),
            "unit_heights": evenly(0, 1, knots, axes * count),
            "last_heights": evenly(0, 1, knots, count),
        }
        return params, wiring | {"monotone_axes": monotone_axes & settings.enforce}

    def score(self, params: Arrays, wiring: Arrays, x: Array) -> Array:
        knots, axes = len(params["heights"]), wiring["monotone_axes"].shape
        calibrated = calibrate(wiring["knots"], params["heights"], x.T)
        units = params["mixing"] @ (calibrated - 0.5) + params["shifts"][:, None]
        points = calibrate(jnp.asarray(evenly(-2, 2, knots, 1)), params["unit_heights"], units)
        values = INTERPOLATIONS[self.interpolation](params["corners"], points.reshape(*axes, -1))
        last = calibrate(jnp.asarray(evenly(0, 1, knots, 1)), params["last_heights"], values)
        return _weighted_sum(params, last)

    def project(self, params: Arrays, wiring: Arrays) -> Arrays:
        params, monotone_units = _project_lattices(params, wiring), wiring["monotone_axes"].ravel()
        from_monotone = jnp.where(monotone_units[:, None], jnp.maximum(params["mixing"], 0), 0)
        return params | {
            "mixing": jnp.where(wiring["monotone"], from_monotone, params["mixing"]),
            "unit_heights": project_heights(params["unit_heights"], monotone_units),
            "corners": params["corners"].clip(0, 1),
            "last_heights": project_heights(params["last_heights"], wiring["enforce"]),
        }


@dataclass(frozen=True)
class SmoothMinMax:
    """Igel (2024): a soft minimum over groups of a soft maximum over increasing linear units.

    Each unit has its own output of an MLP of the free inputs, so the two kinds can interact.
    """

    def start(
        self, settings: Settings, x: Rows, monotone: Mask, random: Generator
    ) -> tuple[Arrays, Arrays]:
        inputs, units = x.shape[1], settings.groups * UNITS_IN_A_GROUP
        log_slopes = random.normal(-1.5, 0.5, (inputs, units))
        params = {
            "slopes": log_slopes if settings.enforce else np.exp(log_slopes),
            "free": dense_layers([inputs, settings.width, units], random),
            "log_sharpness": np.zeros(()),
        }
        return params, {"monotone": monotone, "enforce": np.array(settings.enforce)}

    def score(self, params: Arrays, wiring: Arrays, x: Array) -> Array:
        monotone, enforce, raw = wiring["monotone"], wiring["enforce"], params["slopes"]
        slopes = jnp.where(enforce, jnp.exp(raw * enforce), raw)  # an unused exp must not overflow
        units = (x * monotone) @ slopes + mlp(params["free"], x * ~monotone)
        sharpness = jnp.exp(params["log_sharpness"])
        groups = jax.nn.logsumexp(sharpness * units.T.reshape(UNITS_IN_A_GROUP, -1, len(x)), axis=0)
        return -jax.nn.logsumexp(-groups, axis=0) / sharpness

    def project(self, params: Arrays, wiring: Arrays) -> Arrays:
        return params


def _subsets(inputs: int, axes: int, lattices: int, random: Generator) -> NDArray[np.int32]:
    """(axes, lattices) input numbers. Lattices are added until every input has a place."""
    lattices = max(lattices, -(-inputs // axes))
    priority = random.random((inputs, lattices))
    priority[random.permutation(inputs), np.arange(inputs) % lattices] = -1
    return priority.argsort(axis=0)[:axes].astype(np.int32)


def _start_lattices(
    settings: Settings, x: Rows, monotone: Mask, rising_axes: NDArray[Any], random: Generator
) -> tuple[Arrays, Arrays]:
    """What both lattice networks have. The lattices start as planes, and their sum near 0."""
    axes, count = rising_axes.shape
    planes = coordinates(axes) @ rising_axes / axes
    params = {
        "heights": evenly(0, 1, settings.knots, x.shape[1]),
        "corners": planes + random.normal(0, 0.02, planes.shape),
        "weights": np.full(count, 4 / count),
        "bias": np.array(-4 * planes.mean()),
    }
    wiring = {
        "knots": knots_for(x, settings.knots),
        "monotone": monotone & settings.enforce,
        "monotone_axes": rising_axes.astype(bool) & settings.enforce,
        "enforce": np.array(settings.enforce),
    }
    return params, wiring


def _project_lattices(params: Arrays, wiring: Arrays) -> Arrays:
    return params | {
        "heights": project_heights(params["heights"], wiring["monotone"]),
        "corners": project_corners(params["corners"], wiring["monotone_axes"]),
        "weights": jnp.maximum(params["weights"], jnp.where(wiring["enforce"], 0, -jnp.inf)),
    }


def _weighted_sum(params: Arrays, values: Array) -> Array:
    total: Array = (params["weights"][:, None] * values).sum(axis=0) + params["bias"]
    return total
