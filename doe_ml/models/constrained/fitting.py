"""Fitting a constrained network, in or out of a study."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from doe_ml.errors import TableError
from doe_ml.models.batches import Steps
from doe_ml.models.constrained.encoding import Floats, encode, learn_inputs, learn_output
from doe_ml.models.constrained.model import Model
from doe_ml.models.constrained.networks import Arrays, network_for
from doe_ml.models.constrained.objective import Extras, Objective, Projection
from doe_ml.models.constrained.table import Sample, as_table, as_target
from doe_ml.models.settings.constrained import VALIDATION, Direction, Settings, Task
from doe_ml.models.training import Adam, train

FEWEST_ROWS = 5
STEPS_PER_CHECKPOINT = (10, 100)  # one pass over the rows, but within these bounds
MOST_CHECKED_ROWS = 8192  # more would cost more than the training, and choose no better


def fit(
    features: Any,
    target: Any,
    monotone: Mapping[Any, Direction] | None = None,
    settings: Settings | None = None,
    *,
    task: Task | None = None,
    validation: tuple[Any, Any] | None = None,
    seed: int = 0,
) -> Model:
    """Trains with Adam, and keeps the checkpoint with the least loss on `validation`.

    `features` is a data frame, a mapping of columns or a matrix, and `monotone` names its columns.
    A target of zeros and ones is classified, unless `task` says otherwise. Without `validation`,
    a pair (features, target), a random fifth of the rows is held out.
    Raises `TableError` for unfit data, and FloatingPointError if training diverges.
    """
    settings, random = settings or Settings(), np.random.default_rng(seed)
    given = _checked(features, target, classify=task == "classification")
    classify = _is_classification(given.target, task)
    if validation:
        (table, y), held = given, _checked(*validation, classify)
    else:
        (table, y), held = _hold_out(given, random)
    held = held.take(slice(None, None, -(-len(held.target) // MOST_CHECKED_ROWS)))

    directions = {str(name): direction for name, direction in (monotone or {}).items()}
    inputs = learn_inputs(table, directions, flip=settings.directions == "flipped")
    output, network = learn_output(y, classify, settings.output), network_for(settings)
    x, held_x = encode(inputs, table), encode(inputs, held.features)
    params, wiring = network.start(settings, x, np.array([i.monotone for i in inputs]), random)
    extent = np.stack([x.min(axis=0), x.max(axis=0)])
    model = Model(settings, inputs, output, params, jax.device_put(wiring), extent)

    def validation_loss(params: Arrays) -> float:
        return output.loss(held.target, replace(model, params=params).scores(held_x))

    # On a few hundred rows, a network can overfit within 50 steps.
    per_round = int(np.clip(len(y) // settings.batch, *STEPS_PER_CHECKPOINT))
    trained = train(
        Objective(network, classify),
        params,
        (x, ((y - output.mean) / output.sd).astype(np.float32)),
        Steps(settings.steps, settings.batch, per_round),
        Adam(settings.lr),
        seed=int(random.integers(2**32)),
        extras=_extras(model),
        project=Projection(network),
        validate=validation_loss,
    )
    return replace(model, params=trained.params)


def _extras(model: Model) -> Extras:
    settings = model.settings
    return Extras(
        wiring=model.wiring,
        link=model.output.link,
        monotone=model.monotone,
        box=model.box,
        mono_weight=float(settings.mono_weight),
        smooth_weight=float(settings.smooth_weight),
        divergence=settings.mono_form == "divergence",
        mixed=settings.penalty_points == "mixed",
    )


def _checked(features: Any, target: Any, classify: bool) -> Sample:
    table = as_table(features)
    return Sample(table, as_target(target, len(table), classify))


def _hold_out(given: Sample, random: np.random.Generator) -> tuple[Sample, Sample]:
    if (rows := len(given.target)) < FEWEST_ROWS:
        raise TableError(f"fitting needs at least {FEWEST_ROWS} rows (got {rows}).")
    held, kept = np.split(random.permutation(rows), [round(VALIDATION * rows)])
    return given.take(kept), given.take(held)


def _is_classification(y: Floats, task: Task | None) -> bool:
    if task not in (None, "regression", "classification"):
        raise TableError(f"task is regression or classification (got {task}).")
    return bool(np.isin(y, (0, 1)).all()) and task != "regression"
