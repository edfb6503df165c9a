"""A fitted network, with all that it needs to predict from the user's own columns."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from doe_ml.models.constrained.encoding import Floats, Input, Output, encode
from doe_ml.models.constrained.networks import Arrays, Mask, Network, Perceptron, Rows, network_for
from doe_ml.models.constrained.table import as_table
from doe_ml.models.settings.constrained import Settings
from doe_ml.models.training import pad_rows

ROWS_PER_CALL = 512  # always the same, so that scoring is compiled once
BOX_MARGIN = 0.25


@dataclass(frozen=True)
class Model:
    settings: Settings
    inputs: tuple[Input, ...]
    output: Output
    params: Arrays
    wiring: Arrays
    extent: Rows  # (2, inputs): the least and the greatest encoded fitting value

    @property
    def monotone(self) -> Mask:
        return np.array([one.monotone for one in self.inputs])

    @property
    def box(self) -> Rows:
        """The extent, widened on both sides: where the prior is asked to hold."""
        low, high = self.extent
        return np.stack([low - BOX_MARGIN * (high - low), high + BOX_MARGIN * (high - low)])

    def predict(self, features: Any) -> Floats:
        """Predict in the target's units, or a classifier's probability of 1."""
        return self.output.predictions(self.scores(self.encode(features)))

    def encode(self, features: Any) -> Rows:
        return encode(self.inputs, as_table(features))

    def scores(self, x: Rows) -> Floats:
        """The network's f at encoded rows."""
        return _in_parts(partial(_score, network_for(self.settings), self.params, self.wiring), x)

    def embeddings(self, x: Rows) -> Floats:
        """Apply the first layer of an `mlp` to encoded rows."""
        return _in_parts(partial(_embed, Perceptron(self.settings.embedding), self.params), x)

    def arrays(self) -> dict[str, Any]:
        """Give the model as arrays for `np.savez`, none of which needs pickle."""
        description = {
            "settings": self.settings.model_dump(include=set(Settings.model_fields)),
            "inputs": [asdict(one) for one in self.inputs],
            "output": asdict(self.output),
        }
        named = jax.tree.leaves_with_path({"params": self.params, "wiring": self.wiring})
        weights = {_name(path): np.asarray(array) for path, array in named}
        return {"description": json.dumps(description), "extent": self.extent, **weights}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Model":
        """Rebuild a model from `np.load(path)`."""
        description, extent = json.loads(str(arrays["description"])), arrays["extent"]
        settings = Settings(**description["settings"])
        inputs = tuple(Input(**one) for one in description["inputs"])
        params, wiring = network_for(settings).start(
            settings, extent, np.zeros(len(inputs), bool), np.random.default_rng(0)
        )
        loaded = jax.tree.map_with_path(
            lambda path, _: jax.device_put(arrays[_name(path)]),
            {"params": params, "wiring": wiring},
        )
        return cls(settings, inputs, Output(**description["output"]), extent=extent, **loaded)


def _in_parts(compiled: Callable[[Rows], Array], x: Rows) -> Floats:
    parts = (x[start : start + ROWS_PER_CALL] for start in range(0, len(x), ROWS_PER_CALL))
    padded = [compiled(pad_rows(part, ROWS_PER_CALL)) for part in parts]
    return np.concatenate(padded, dtype=float)[: len(x)]


_embed = jax.jit(Perceptron.embed, static_argnums=0)


@partial(jax.jit, static_argnums=0)
def _score(network: Network, params: Arrays, wiring: Arrays, x: Array) -> Array:
    return network.score(params, wiring, x)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
