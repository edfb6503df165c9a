"""Fitting, scoring and probing a constrained network in a worker, which keeps the data."""

import json

import numpy as np

from doe_ml.models.constrained.fitting import fit
from doe_ml.models.constrained.probes import curves, probe, task_metrics
from doe_ml.models.dense import count_parameters
from doe_ml.runners.constrained.data import CouponData, TableData
from doe_ml.runners.constrained.options import (
    COUPON,
    ConstrainedOptions,
    TrialSettings,
    check_metric,
)
from doe_ml.runners.protocol import Job, Setup
from doe_ml.study.trials import derive_seed


class Trainer:
    def __init__(self, setup: Setup, options: ConstrainedOptions) -> None:
        self._data = (CouponData if options.data == COUPON else TableData)(setup, options)
        self._defaults = options.model_dump(include=set(TrialSettings.model_fields))
        check_metric(self._data.task, options, setup)

    def run(self, job: Job) -> dict[str, float]:
        for note in self._data.notes:
            print(note)
        settings = TrialSettings(**self._defaults | dict(job.settings))
        fitting, validation, test = self._data.split(settings, derive_seed(job.seed, "data"))
        model = fit(
            *fitting,
            self._data.monotone,
            settings,
            task=self._data.task,
            validation=validation,
            seed=derive_seed(job.seed, "model"),
        )
        job.folder.mkdir(parents=True, exist_ok=True)
        np.savez(job.folder / "model.npz", **model.arrays())
        (job.folder / "curves.json").write_text(json.dumps(curves(model, validation.features)))
        # Probes use validation rows, so that a study may require or choose by them.
        return {
            **task_metrics(model, *validation),
            **{f"test_{name}": value for name, value in task_metrics(model, *test).items()},
            **probe(model, *validation, seed=derive_seed(job.seed, "probes")),
            "parameters": count_parameters(model.params),
        }
