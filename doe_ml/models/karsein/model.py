"""Fit a model to a table, predict with it, explain it, and keep it as arrays."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from doe_ml.errors import TableError
from doe_ml.models.batches import Epochs
from doe_ml.models.dense import count_parameters
from doe_ml.models.karsein.encoding import Encoding, Inputs, Vocabulary, encode, learn_encoding
from doe_ml.models.karsein.explanation import THRESHOLD, Explanation, explain
from doe_ml.models.karsein.fields import Fields, Schema, infer_schema, read_fields
from doe_ml.models.karsein.network import Network, Weights, network_for, new_weights
from doe_ml.models.karsein.pruning import harmless, prune, with_idle_fields
from doe_ml.models.metrics import log_loss, log_losses
from doe_ml.models.settings.karsein import Settings, read_settings
from doe_ml.models.training import Adam, Trained, pad_rows, train

LR_DECAY = 0.9  # after each epoch
SAMPLE_ROWS = 512  # on which inputs are measured
JUDGING_ROWS = 10_000  # at most, on which fields are judged
VALIDATION_SHARE = 0.1

Labelled = tuple[Fields, NDArray[np.bool_]]


@dataclass(frozen=True)
class Model:
    settings: Settings
    encoding: Encoding
    weights: Weights
    training: Trained | None = None  # its losses and speed; `to_arrays` does not keep them

    @property
    def parameters(self) -> int:
        """Count the parameters outside the embedding table."""
        return count_parameters(self.weights._replace(table=None))

    def predict(self, table: pd.DataFrame | Fields) -> NDArray[np.float64]:
        """Predict the probability that each row is positive."""
        return np.exp(-log_losses(True, self.logits(table)))

    def logits(self, table: pd.DataFrame | Fields) -> NDArray[np.float32]:
        inputs = encode(self._fields(table), self.encoding)
        return _logits(network_for(self.settings), self.weights, inputs, self.settings.batch)

    def explain(
        self,
        table: pd.DataFrame | Fields,
        labels: ArrayLike | None = None,
        threshold: float = THRESHOLD,
    ) -> Explanation:
        """What each input contributes, on a random sample of the table's rows.

        With the `labels` of rows that the model did not train on, idle fields are pruned too, and
        the `threshold` is lowered until cutting the inputs below it does no harm.
        """
        fields = self._fields(table)
        if not len(fields):
            raise TableError("an explanation needs rows to look at, and the table has none.")
        rows = np.random.default_rng(0).permutation(len(fields))[:JUDGING_ROWS]
        sample = encode(fields.take(np.resize(rows, SAMPLE_ROWS)), self.encoding)
        at = partial(explain, network_for(self.settings), self.weights, sample, self.encoding)
        if labels is None:
            return at(threshold)
        fields, positive = fields.take(rows), _truth(labels, len(fields))[rows]

        def losses(explanation: Explanation) -> NDArray[np.float64]:
            return log_losses(positive, self.pruned(explanation).logits(fields))

        return with_idle_fields(harmless(at, threshold, losses), self.encoding.schema.kinds, losses)

    def pruned(self, explanation: Explanation) -> "Model":
        weights, encoding = prune(self.weights, self.encoding, explanation)
        return replace(self, weights=weights, encoding=encoding)

    def to_arrays(self) -> dict[str, Any]:
        """Give the model as arrays for `np.savez`, none of which needs pickle."""
        about = {"settings": self.settings.model_dump(), "encoding": asdict(self.encoding)}
        leaves = jax.tree.leaves_with_path(self.weights)
        arrays = {_array_name(path): np.asarray(leaf) for path, leaf in leaves}
        return arrays | {"about": np.frombuffer(json.dumps(about).encode(), np.uint8)}

    @staticmethod
    def from_arrays(arrays: Mapping[str, Any]) -> "Model":
        about = json.loads(arrays["about"].tobytes())
        settings, saved = read_settings(about["settings"]), about["encoding"]
        vocabularies = {name: Vocabulary(**v) for name, v in saved["vocabularies"].items()}
        schema = Schema(**saved["schema"])
        encoding = Encoding(schema, vocabularies, saved["means"], saved["scales"])
        blank = new_weights(settings, encoding, np.random.default_rng(0))
        weights = jax.tree.map_with_path(lambda path, _: arrays[_array_name(path)], blank)
        return Model(settings, encoding, weights)

    def _fields(self, table: pd.DataFrame | Fields) -> Fields:
        return table if isinstance(table, Fields) else read_fields(table, self.encoding.schema)


def fit(
    table: pd.DataFrame,
    labels: ArrayLike,
    *,
    numeric: Collection[str] = (),
    categorical: Collection[str] = (),
    multi_valued: Mapping[str, str] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Model:
    """Every column of `table` is a field, and `labels` are true or false, or 1 or 0.

    A tenth of the rows is held out to choose the best epoch. See `Settings` for the keywords.
    """
    chosen, table = read_settings(settings), pd.DataFrame(table)
    positive = _truth(labels, len(table))
    if positive.all() or not positive.any():
        raise TableError("the labels have only one class: nothing can be learned.")
    fields = read_fields(table, infer_schema(table, numeric, categorical, multi_valued))
    order = np.random.default_rng(seed).permutation(len(table))
    held_out, rest = np.split(order, [int(np.ceil(VALIDATION_SHARE * len(order)))])
    training, validation = ((fields.take(rows), positive[rows]) for rows in (rest, held_out))
    return fit_split(training, validation, chosen, seed)


def fit_split(training: Labelled, validation: Labelled, settings: Settings, seed: int) -> Model:
    """Train a model, and keep the epoch with the least log loss on `validation`."""
    encoding, network = learn_encoding(training[0], settings.vocabulary), network_for(settings)
    held_out = encode(validation[0], encoding)

    def validate(weights: Weights) -> float:
        return log_loss(validation[1], _logits(network, weights, held_out, settings.batch))

    trained = train(
        network,
        new_weights(settings, encoding, np.random.default_rng([seed, 1])),
        (encode(training[0], encoding), training[1].astype(np.float32)),
        Epochs(settings.epochs, settings.batch),
        Adam(settings.lr, LR_DECAY, settings.weight_decay),
        seed=seed,
        extras=settings.reg,
        validate=validate,
    )
    return Model(settings, encoding, trained.params, trained)


def _truth(labels: ArrayLike, rows: int) -> NDArray[np.bool_]:
    given = pd.Series(np.ravel(labels))
    if len(given) != rows or not given.isin([0, 1, False, True]).all():
        raise TableError("each row needs one label, true or false. Try `table.rating >= 3`.")
    return given.to_numpy(bool)


def _logits(network: Network, weights: Weights, inputs: Inputs, batch: int) -> NDArray[np.float32]:
    """In batches of one size, so that memory and compiled code do not depend on the rows."""
    rows = len(inputs.numeric)
    logits = np.empty(rows + -rows % batch, np.float32)
    padded = jax.tree.map(partial(pad_rows, length=len(logits)), inputs)
    for start in range(0, rows, batch):
        part = slice(start, start + batch)
        logits[part] = network.logits(weights, jax.tree.map(itemgetter(part), padded))
    return logits[:rows]


def _array_name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
