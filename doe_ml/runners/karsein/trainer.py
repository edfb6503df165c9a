"""Training and scoring in a worker, which keeps the data and the compiled code."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from doe_ml.models.karsein.explanation import Explanation, LayerReport
from doe_ml.models.karsein.model import Model, fit_split
from doe_ml.models.karsein.readout import CURVE_POINTS
from doe_ml.models.metrics import auc, log_loss
from doe_ml.models.settings.karsein import read_settings
from doe_ml.runners.data.splits import hold_out
from doe_ml.runners.karsein.data import load_data
from doe_ml.runners.karsein.options import KarseinOptions, data_path
from doe_ml.runners.options import blaming
from doe_ml.runners.protocol import Job, Setup
from doe_ml.study.domains import Ints

CACHED_SPLITS = 8


class Trainer:
    """Trains one trial at a time. The constructor refuses what would spoil them all."""

    def __init__(self, setup: Setup, options: KarseinOptions) -> None:
        self._setup, self._held_out = setup, options.held_out
        with blaming(setup, "data"):
            self._data = load_data(data_path(options, setup), options)
        if (rarer := np.bincount(self._data.positive).min()) * options.held_out < 1:
            raise setup.error(
                f"the rarer class has {rarer} rows, too few to leave one each for validation and "
                "test. Bring more rows, or raise held_out.",
                "data",
            )
        self._splits = lru_cache(CACHED_SPLITS)(self._split)
        self._splits(0)

    def run(self, job: Job) -> dict[str, float]:
        data = self._data
        print(*data.notes, sep="\n")
        training, validation, test = (
            (data.fields.take(rows), data.positive[rows]) for rows in self._splits(job.seed)
        )
        model = fit_split(training, validation, read_settings(dict(job.settings)), job.seed)
        explanation = model.explain(*validation)
        _save(model, explanation, job.folder)
        assert model.training
        metrics = {}
        for prefix, (fields, positive) in ("", validation), ("test_", test):
            logits = model.logits(fields)
            metrics[f"{prefix}auc"] = auc(positive, logits)
            metrics[f"{prefix}log_loss"] = log_loss(positive, logits)
        return metrics | {
            "parameters": model.parameters,
            "pruned_share": explanation.pruned_share,
            "pruned_auc": auc(validation[1], model.pruned(explanation).logits(validation[0])),
            "best_epoch": model.training.best_round,
            "train_rows_per_s": model.training.rows_per_s,
            "compile_seconds": model.training.compile_seconds,
        }

    def _split(self, seed: int) -> tuple[Ints, Ints, Ints]:
        """Training, validation and test rows."""
        positive, groups = self._data.positive, self._data.groups
        rows = np.arange(len(positive))
        try:
            training, held_out = hold_out(rows, positive, groups, 2 * self._held_out, seed)
            return training, *hold_out(held_out, positive, groups, 0.5, seed)
        except ValueError:
            problem = "there are too few groups to hold some out for validation and for test."
            raise self._setup.error(f"{problem} Raise held_out.", "groups") from None


def _save(model: Model, explanation: Explanation, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "weights.npz", **model.to_arrays())
    if explanation.layers:
        curves: dict[str, Any] = {layer.name: layer.curves for layer in explanation.layers}
        np.savez(folder / "curves.npz", x=CURVE_POINTS, **curves)
    found = {
        "pruned_fields": explanation.pruned_fields,
        "layers": {layer.name: _layer_record(layer) for layer in explanation.layers},
    }
    (folder / "explanation.json").write_text(json.dumps(found))


def _layer_record(layer: LayerReport) -> dict[str, Any]:
    inputs: list[dict[str, Any]] = []
    for index, one in enumerate(layer.inputs):
        kept, strength = bool(layer.kept[index]), float(layer.strengths[:, index].max())
        inputs.append({"name": one.name, "kept": kept, "strength": strength})
        if kept and layer.cubics:
            inputs[-1]["cubic"] = layer.cubics.coefficients[index].tolist()
            inputs[-1]["rmse"] = layer.cubics.rmse[index].tolist()
    return {"pruned_share": layer.pruned_share, "inputs": inputs}
