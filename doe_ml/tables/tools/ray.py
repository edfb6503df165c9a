"""Ray Tune's trials: its frames with `config/` columns, and the table that it prints."""

from dataclasses import replace

import numpy as np
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.study.domains import Floats
from doe_ml.tables.infer.measured import Layout
from doe_ml.tables.infer.names import plain
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.infer.response import read_response
from doe_ml.tables.tools.source import (
    Request,
    SourceTable,
    find_response,
    own_columns,
    prefixed,
    unmarked,
)

STATUS = "trial_status"  # which only an experiment's folder gives
PLANNED_ID = r"[0-9a-f]{5}_\d{5,}"  # grid and random search number their trials

_PRINTED = ("Trial name", "status", "loc", "iter", "training_iteration", "total time (s)")


def read_frame(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    """`get_dataframe()` or `results_df`, or every report of every trial."""
    own = own_columns(frame, ("trial_id", "training_iteration", STATUS))
    # With a dot in older versions, and in `result.json`.
    settings = prefixed(frame, "config/") or (
        "training_iteration" in own and prefixed(frame, "config.")
    )
    if not settings:
        return None
    settings = {column: name for column, name in settings.items() if not name.startswith("__")}
    logged = [name for name in frame.select_dtypes("number").columns if name not in settings]
    source = SourceTable(frame, find_response(frame, request.response, logged), "Ray", settings)
    trial, length = own.get("trial_id"), own.get("training_iteration")
    if trial and length and frame[trial].dropna().duplicated().any():
        source = _last_reports(source, trial, length)
    return _described(source, request, trial, own.get(STATUS), length)


def read_console(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    """The trial's name and status, the parameters, Ray's usual metrics, and then the user's."""
    own = own_columns(frame, _PRINTED)
    if not {"Trial name", "status"} <= own.keys():
        return None
    frame = frame[frame[own["status"]].astype(str).str.contains(r"\w")]  # not the table's rules
    if frame.empty:
        raise TableError("no row of this table of Ray's has a trial's status.")
    response, order = unmarked(frame, own.values(), request)
    source = SourceTable(frame, response, "Ray", layout=Layout(order, exported=True, fixed=True))
    if "iter" in own and "total time (s)" in own:
        names = list(frame.columns)
        before = [name for name in names[: names.index(own["iter"])] if name in order]
        for usual in ("loss", "acc"):  # `mean_accuracy` and `mean_loss` stand before `iter`
            if before[-1:] == [usual] and frame[usual].dtype.kind == "f":
                before.pop()
        if response not in before:
            source = replace(source, settings={name: name for name in before}, layout=None)
    length = own.get("iter", own.get("training_iteration"))
    return _described(source, request, own["Trial name"], own["status"], length)


def _last_reports(source: SourceTable, trial: str, length: str) -> SourceTable:
    """One row for each trial, with the last value of each metric, and the response's curve."""
    frame = source.frame.assign(**{length: _numbers(source.frame, length)})
    frame = frame.rename_axis("row").sort_values(length, kind="stable")
    trials = frame[trial].to_numpy()
    for column, name in (source.settings or {}).items():
        if (changes := frame[column].astype(str).groupby(trials).nunique() > 1).any():
            raise TableError(
                f"{name} changes during the trial {changes.idxmax()}, as in population based "
                "training, so no score belongs to one setting. Such a search cannot be analysed."
            )
    last = frame.groupby(trials).last()
    curves: dict[str, dict[int, float]] = {name: {} for name in last.index}
    reports = zip(trials, frame[length], _numbers(frame, source.response), strict=True)
    for name, step, value in reports:
        if name in curves and np.isfinite(step):
            curves[name][int(step)] = value
    # `last` passes over NaN, which at the very end is a run that diverged.
    last[source.response] = [own[max(own)] if own else np.nan for own in curves.values()]
    return replace(source, frame=last, curves=list(curves.values()))


def _described(
    source: SourceTable, request: Request, trial: str | None, status: str | None, length: str | None
) -> SourceTable:
    frame = source.frame
    searched = trial and not frame[trial].dropna().astype(str).str.contains(PLANNED_ID).any()
    chosen = " A searcher chose them, so they are observational." if searched else ""
    source = replace(
        source,
        observational=True if searched else None,
        drawn=trial is not None,
        notes=(inferred(f"These are Ray Tune trials.{chosen}"),),
        blank_is_none=True,
        states=frame[status].astype(str) if status else pd.Series("done", frame.index),
    )
    return _with_short_runs(source, request, _numbers(frame, length)) if length else source


def _with_short_runs(source: SourceTable, request: Request, steps: Floats) -> SourceTable:
    """Ray marks no trial as pruned: a scheduler's victims just have fewer iterations."""
    assert source.states is not None
    values = read_response(source.frame, source.response, source.states).values
    scored = np.isfinite(values) & np.isfinite(steps)
    if not request.pruning or not scored.any():
        return source
    short = scored & (steps < _full_lengths(source, np.where(scored, steps, np.nan)))
    if not short.any():
        return source
    text = (
        f"{short.sum():,} trials ran fewer iterations than the others, so they are taken as "
        "stopped early; --no-pruning overrides."
    )
    states = source.states.mask(short, "stopped")
    return replace(source, states=states, steps=steps, notes=(*source.notes, inferred(text)))


def _full_lengths(source: SourceTable, steps: Floats) -> Floats:
    """The longest run's, unless a setting such as `epochs` gives each trial a length of its own."""
    longest, ran = np.nanmax(steps), np.isfinite(steps)
    for column in source.settings or (source.layout.order if source.layout else ()):
        planned = _numbers(source.frame, column)
        if not (planned[ran] >= 1).all() or len(np.unique(planned[ran])) < 2:
            continue
        named = any(word in plain(column) for word in ("epoch", "step", "iter", "round"))
        reports = np.nanmax(steps / planned) if named else 1.0  # for each epoch, say
        full = np.minimum(planned * reports, longest)
        reached = np.isclose(steps, full)
        if (steps <= full + 1e-6)[ran].all() and len(np.unique(full[reached])) > 1:
            return np.asarray(full - 1e-6)
    return np.full(len(steps), longest)


def _numbers(frame: pd.DataFrame, column: str) -> Floats:
    return pd.to_numeric(frame[column], errors="coerce").to_numpy(float, na_value=np.nan)
