"""Optuna's trials, in the layout of `trials_dataframe()`, which its stores are read into too."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from doe_ml.errors import TableError, listing, suggestion
from doe_ml.results.pruning import Curve
from doe_ml.results.results import Note
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.read.formats import check_shape
from doe_ml.tables.tools.source import Request, SourceTable, find_response, own_columns, prefixed

METRIC_NAMES = "study:metric_names"  # the attribute that `set_metric_names` sets

_CURVES = "intermediate_values"
_OBJECTIVE = re.compile(r"(?i)values?(_.+)?")


@dataclass
class StoredTrial:
    state: str
    values: dict[int, float | None] = field(default_factory=dict)  # by objective
    cells: dict[str, Any] = field(default_factory=dict)  # parameters and attributes, by column
    curve: dict[int, float] = field(default_factory=dict)

    def set_parameter(self, name: str, stored: float, distribution: str) -> None:
        """Optuna stores each setting as a float, and a category as its position."""
        kind, choices = _distribution(distribution)
        number = int(stored) if kind.startswith("Int") else stored
        self.cells[f"params_{name}"] = choices[int(stored)] if choices else number


@dataclass
class StoredStudy:
    name: str
    directions: list[str] = field(default_factory=list)
    metric_names: list[str] = field(default_factory=list)
    trials: list[StoredTrial] = field(default_factory=list)  # by number


def study_frame(studies: Sequence[StoredStudy], wanted: str | None) -> pd.DataFrame:
    """One study's trials. `attrs["objectives"]` has the direction of each objective's column."""
    study = _chosen(studies, wanted)
    suffixes = [f"_{name}" for name in study.metric_names or range(len(study.directions))]
    columns = [f"values{suffix}" for suffix in suffixes]
    if len(columns) == 1:
        columns = ["value" + suffixes[0] * bool(study.metric_names)]
    rows = [
        {"number": number, "state": trial.state, _CURVES: trial.curve}
        | {column: trial.values.get(at) for at, column in enumerate(columns)}
        | trial.cells
        for number, trial in enumerate(study.trials)
    ]
    names = sorted(set().union(*rows))
    check_shape(len(rows), len(names))
    frame = pd.DataFrame(rows, index=pd.RangeIndex(len(rows), name="row"), columns=names)
    frame.attrs["objectives"] = dict(zip(columns, study.directions, strict=True))
    if len(studies) > 1:
        frame.attrs["notes"] = [f'Read the study "{study.name}", one of {len(studies)}.']
    return frame


def read(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    settings = prefixed(frame, "params_")
    own = own_columns(frame, ("number", "state", "value", "system_attrs_grid_id"))
    if not (settings and own):
        return None
    directions = frame.attrs.get("objectives", {})
    objectives = list(directions) or [name for name in frame.columns if _OBJECTIVE.fullmatch(name)]
    # Objectives that were given names still answer to their usual ones.
    usual = {f"values_{at}": name for at, name in enumerate(directions)}
    usual |= {"value": objectives[0]} if len(objectives) == 1 else {}
    wanted = request.response and usual.get(request.response, request.response)
    response = find_response(frame, wanted, [*objectives, *prefixed(frame, "user_attrs_")])

    planned = "system_attrs_grid_id" in own  # its grid sampler does not look at results
    notes = [
        inferred(
            "This is an Optuna grid search."
            if planned
            else "This is an Optuna history. A tuner chose its trials, so it is observational."
        )
    ]
    goal = "maximize" if request.maximize else "minimize"
    if directions.get(response, goal) != goal:
        text = f"The study was run to {directions[response]} {response}, not to {goal} it."
        notes.append(Note("other_direction", text))
    curves = _curves(frame)
    return SourceTable(
        frame,
        response,
        "Optuna",
        settings,
        observational=not planned,
        notes=tuple(notes),
        blank_is_none=True,
        states=frame[own["state"]].astype(str) if "state" in own else None,
        # The pruner judged the objective, which says nothing of any other goal.
        pruned_are_worse=response in objectives and directions.get(response, goal) == goal,
        steps=np.array([max(one, default=np.nan) for one in curves], float) if curves else None,
        curves=curves,
    )


def _curves(frame: pd.DataFrame) -> list[Curve] | None:
    """A store's, or those of `trials_dataframe(attrs=[..., "intermediate_values"])`."""
    if _CURVES in frame.columns and "objectives" in frame.attrs:
        return list(frame[_CURVES])
    steps = {name: int(at) for name, at in prefixed(frame, f"{_CURVES}_").items() if at.isdigit()}
    if not steps:
        return None
    values = frame[list(steps)].apply(pd.to_numeric, errors="coerce").to_numpy(float).tolist()
    return [{at: x for at, x in zip(steps.values(), row, strict=True) if x == x} for row in values]


def _chosen(studies: Sequence[StoredStudy], wanted: str | None) -> StoredStudy:
    tried = {study.name: study for study in studies if study.trials}
    if not tried:
        raise TableError("it holds no study with a trial.")
    if wanted in tried or (wanted is None and len(tried) == 1):
        return tried[wanted or next(iter(tried))]
    names = listing((f'"{name}" ({len(one.trials):,})' for name, one in tried.items()), limit=40)
    if wanted is None:
        raise TableError(
            f"it holds several studies, with these numbers of trials: {names}. "
            "Choose one with --study NAME."
        )
    raise TableError(f'it has no trials of a study "{wanted}". {suggestion(wanted, tried)}')


@lru_cache(maxsize=1024)
def _distribution(text: str) -> tuple[str, list[Any]]:
    found = json.loads(text)
    return found["name"], found["attributes"].get("choices", [])
