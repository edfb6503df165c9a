"""The response of each row, and which rows failed, were pruned or never finished."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.results.results import Note
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.tables.infer.names import plain, spell_rows
from doe_ml.tables.read.escaping import unguard
from doe_ml.tables.read.numbers import NO_NUMBER

Fate: TypeAlias = Literal["evidence", "final", "unfinished"]  # of pruned trials

_DONE = r"done|completed?|finished|ok|success(ful)?|succeeded|terminated"
_FAILED = r"fail(ed|ure)?|error(ed)?|crash(ed)?|timeout|timed_out|killed|oom|diverged"
_PRUNED = r"pruned|(early_)?stopped"
_UNFINISHED = (
    r"running|pending|waiting|scheduled|queued|cancell?ed|paused|abandoned|candidate|staged|stale"
)


@dataclass(frozen=True)
class Response:
    values: Floats  # NaN unless the trial ran to its end
    pruned: Mask
    last: Floats  # the same with what pruned trials had reached
    finished: Mask
    status_column: str | None
    notes: tuple[Note, ...]

    def take(self, rows: Mask) -> "Response":
        arrays = {
            name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)
        }
        return replace(self, **arrays)  # type: ignore[arg-type]


def read_response(
    frame: pd.DataFrame,
    name: str,
    states: "pd.Series[str] | None" = None,
    pruned_are: Fate = "evidence",
) -> Response:
    """`states` say how the trials ended. Without them, a status column does, if there is one."""
    status_column = _status_column(frame)
    if states is None:
        states = frame[status_column] if status_column else pd.Series("done", frame.index)
    failed, pruned, unfinished = (_are(states, kind) for kind in (_FAILED, _PRUNED, _UNFINISHED))
    if pruned_are == "unfinished":
        pruned, unfinished = np.zeros_like(pruned), unfinished | pruned
    last = _numbers(frame[name], name, ignored=failed | pruned | unfinished)
    # A huge value is a diverged loss, or the largest float standing for infinity, as in MLflow.
    last[failed | unfinished | (np.abs(last) > MAX_MAGNITUDE)] = np.nan
    if pruned_are == "final":
        pruned = pruned & np.isnan(last)
    values = np.where(pruned, np.nan, last)
    failed = np.isnan(values) & ~pruned & ~unfinished
    if np.isnan(values).all():
        stopped = f" {pruned.sum():,} were stopped early, and have no final score." * int(
            pruned.any()
        )
        raise TableError(f"no row is a finished trial with a number in {name}.{stopped}")
    notes = []
    if failed.any():
        text = f"Counted as failed, with no usable {name}: {spell_rows(frame.index[failed])}."
        notes.append(Note("failed_rows", text))
    if unfinished.any():
        words = ", ".join(sorted(set(map(plain, states[unfinished].astype(str)))))
        text = f"Left out as unfinished ({words}): {spell_rows(frame.index[unfinished])}."
        notes.append(Note("unfinished_rows", text))
    return Response(values, pruned, last, ~unfinished, status_column, tuple(notes))


def passed_over(response: Response, rows: "pd.Index[Any]", name: str, maximize: bool) -> list[Note]:
    """A warning if the best value of all is a pruned trial's, which might have converged."""
    score = response.last if maximize else -response.last
    best = int(np.nanargmax(score))
    if score[best] <= np.nanmax(score[~response.pruned]):
        return []
    text = (
        f"The best {name} of all, {response.last[best]:.5g} in {spell_rows([rows[best]])}, is "
        "from a run that was stopped early, so it was passed over. If such runs had converged, "
        "and were not cut short for doing badly, give --no-pruning."
    )
    return [Note("passed_over", text)]


def _status_column(frame: pd.DataFrame) -> str | None:
    known = "|".join((_DONE, _FAILED, _PRUNED, _UNFINISHED))
    named = (
        n for n in frame.columns if re.fullmatch(r"((run|trial|job)_)?(status|state)", plain(n))
    )
    return next((name for name in named if _are(frame[name], known).mean() > 0.5), None)


def _are(states: "pd.Series[Any]", kind: str) -> Mask:
    codes, distinct = pd.factorize(states.astype(str))
    words = (re.sub(r"^trial(state|status)\.", "", plain(str(word))) for word in distinct)
    return np.array([*(bool(re.fullmatch(kind, word)) for word in words), False])[codes]


def _numbers(cells: "pd.Series[Any]", name: str, ignored: Mask) -> Floats:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    if cells.dtype.kind in "iufb":
        return cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
    codes, distinct = pd.factorize(cells.astype(str))
    numbers = list(map(_number, distinct.tolist()))
    unread = np.array([number is None for number in numbers] + [False])[codes] & ~ignored
    if unread.any():
        cell, others = str(cells[unread].iloc[0]), int(unread.sum()) - 1
        advice = (
            "Its comma could mark decimals or thousands: write a decimal point, and no separator."
            if re.fullmatch(r"-?\d+,\d+", cell)
            else "Write a number alone, or leave the cell blank if the trial failed."
        )
        raise TableError(
            f'row {cells.index[unread][0]}: the response {name} is "{cell[:60]}", which is not a '
            f"number{f' (nor are {others:,} more of its cells)' * bool(others)}. {advice}"
        )
    return np.array([*numbers, None], dtype=float)[codes]


def _number(cell: str) -> float | None:
    try:
        return float(unguard(cell).replace("_", " "))  # Python alone reads 1_0 as ten
    except ValueError:
        word = cell.strip().casefold()
        if re.fullmatch(NO_NUMBER, word) or re.fullmatch(f"none|null|{_FAILED}", word):
            return np.nan
        return {"true": 1.0, "false": 0.0}.get(word)
