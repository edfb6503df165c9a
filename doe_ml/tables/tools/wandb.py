"""The runs of Weights & Biases, from its API or from the runs table's download."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.tables.infer.measured import Layout
from doe_ml.tables.infer.names import matches
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.read.formats import check_shape, flattened
from doe_ml.tables.read.literals import read_mapping
from doe_ml.tables.tools.source import (
    Request,
    SourceTable,
    find_response,
    own_columns,
    prefixed,
    unmarked,
)

_OWN = (
    *("Name", "State", "Notes", "User", "Tags", "Created", "Runtime", "Sweep", "ID", "Updated"),
    *("End Time", "Group", "Job Type", "Hostname", "Description", "Commit", "GitHub", "Agent"),
    *("GPU Count", "GPU Type"),
)
_ADVICE = "Download the CSV of the project's runs table instead."
_LENGTHS = ("epoch", "_step")


def read_api(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    """A `config` and a `summary` for each run, as in the page's "Export data" snippet."""
    if len(packed := own_columns(frame, ("config", "summary"))) == 2:
        cells = [list(map(read_mapping, frame[column].tolist())) for column in packed.values()]
        if not all(map(any, cells)):
            return None
        parts = [
            _unpacked(frame[packed[key]], own, key) for key, own in zip(packed, cells, strict=True)
        ]
        frame = pd.concat([frame.drop(columns=list(packed.values())), *parts], axis=1)
    settings, logged = prefixed(frame, "config."), prefixed(frame, "summary.")
    if not (settings and logged):
        return None
    logged = {old: old if new in frame.columns else new for old, new in logged.items()}
    frame = frame.rename(columns=logged)
    wanted = request.response and logged.get(request.response, request.response)
    response = find_response(frame, wanted, [n for n in logged.values() if n[:1] != "_"])
    settings = {column: name for column, name in settings.items() if name[:1] != "_"}
    return replace(_runs(frame, response), settings=settings)


def read_download(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    """The visible columns, in the page's order: as a rule the config, and then the summary."""
    if any(name.endswith("__MIN") and " - " in name for name in frame.columns):
        raise TableError(f"this is the data of a W&B chart, with a column for each run. {_ADVICE}")
    own = own_columns(frame, _OWN)
    page = {"Name", "Created", "Runtime"} <= own.keys() or {"State", "Sweep"} <= own.keys()
    if not (page or {"_runtime", "_timestamp"} <= set(frame.columns)):
        return None
    if not own and "_step" in frame.columns and _counts_up(frame["_step"]):
        raise TableError(f"this is the history of one W&B run, with a row for each step. {_ADVICE}")
    if "Name" in frame.columns:  # then a `group` or a `state` is the user's
        own = {name: column for name, column in own.items() if name == column}
    response, order = unmarked(frame, {*own.values(), *prefixed(frame, "_")}, request)
    return replace(_runs(frame, response), layout=Layout(order, exported=True))


def _runs(frame: pd.DataFrame, response: str) -> SourceTable:
    notes = [inferred("These are W&B runs. No plan is on record, so they are observational.")]
    state = own_columns(frame, ["State"]).get("State")
    states = frame[state].astype(str).str.lower() if state else None
    length = next((found[0] for name in _LENGTHS if (found := matches(name, frame.columns))), None)
    steps = pd.to_numeric(frame[length], errors="coerce").to_numpy(float) if length else None
    if steps is not None:
        finished = steps if states is None else steps[states.eq("finished").to_numpy()]
        if len(ends := np.unique(finished[np.isfinite(finished)])) > 1:
            text = (
                f"The runs ended at {length} {ends[0]:g} to {ends[-1]:g}. Those that are not "
                "marked as killed or failed are taken to have their final scores."
            )
            notes.append(inferred(text))
    return SourceTable(
        frame,
        response,
        "W&B",
        observational=True,
        notes=tuple(notes),
        # That is how a sweep's early termination, or the user, ends a run that does badly.
        states=None if states is None else states.replace("killed", "stopped"),
        steps=steps,
    )


def _counts_up(steps: "pd.Series[Any]") -> bool:
    return steps.dtype.kind in "if" and steps.is_unique and steps.is_monotonic_increasing


def _unpacked(
    column: "pd.Series[Any]", cells: list[dict[str, Any] | None], prefix: str
) -> pd.DataFrame:
    if (unread := np.array([cell is None for cell in cells]) & column.notna().to_numpy()).any():
        raise TableError(
            f"row {column.index[unread][0]}: {column.name} is not a whole dictionary such as "
            "{'lr': 0.1}. A spreadsheet may have cut it short: export the runs again."
        )
    rows = [flattened({prefix: cell or {}}) for cell in cells]
    check_shape(len(rows), len(set().union(*rows)))
    return pd.DataFrame(rows, index=column.index, dtype=object).infer_objects()
