"""The response of each row, and which rows failed or never finished."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.results.results import Note
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.tables.infer.names import plain, spell_rows
from doe_ml.tables.read.numbers import NO_NUMBER

_DONE = r"done|completed?|finished|ok|success(ful)?|succeeded|terminated"
_FAILED = r"fail(ed|ure)?|error(ed)?|crash(ed)?|timeout|timed_out|killed|oom|diverged"
_UNFINISHED = r"running|pending|waiting|scheduled|queued|cancell?ed|pruned"


@dataclass(frozen=True)
class Response:
    values: Floats  # NaN where the trial failed
    finished: Mask
    status_column: str | None
    notes: tuple[Note, ...]


def read_response(frame: pd.DataFrame, name: str) -> Response:
    status_column, failed, unfinished = _states(frame)
    values = _numbers(frame[name], name, ignored=failed | unfinished)
    failed = (failed | ~np.isfinite(values)) & ~unfinished
    if (failed | unfinished).all():
        raise TableError(f"no row is a finished trial with a number in {name}.")
    values[failed | unfinished] = np.nan
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        # A diverged loss, or the largest float standing for infinity, as in MLflow.
        failed, values[huge] = failed | huge, np.nan
    notes = []
    if failed.any():
        text = f"Counted as failed, with no usable {name}: {spell_rows(frame.index[failed])}."
        notes.append(Note("failed_rows", text))
    if unfinished.any():
        states = sorted(set(map(plain, frame[status_column][unfinished].astype(str))))
        text = (
            f"Left out as unfinished ({', '.join(states)}): {spell_rows(frame.index[unfinished])}."
        )
        notes.append(Note("unfinished_rows", text))
    return Response(values, ~unfinished, status_column, tuple(notes))


def _states(frame: pd.DataFrame) -> tuple[str | None, Mask, Mask]:
    """The column that says how each trial ended, the failed rows and the unfinished ones."""
    for name in frame.columns:
        if re.fullmatch(r"((run|trial|job)_)?(status|state)", plain(name)):
            codes, distinct = pd.factorize(frame[name].astype(str))
            words = [plain(str(word)).removeprefix("trialstate.") for word in distinct]
            done, failed, unfinished = (
                np.array([*(bool(re.fullmatch(kind, word)) for word in words), False])[codes]
                for kind in (_DONE, _FAILED, _UNFINISHED)
            )
            if (done | failed | unfinished).mean() > 0.5:
                return name, failed, unfinished
    return None, np.zeros(len(frame), dtype=bool), np.zeros(len(frame), dtype=bool)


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
        return float(cell.replace("_", " "))  # Python alone reads 1_0 as ten
    except ValueError:
        word = cell.strip().casefold()
        if re.fullmatch(NO_NUMBER, word) or re.fullmatch(f"none|null|{_FAILED}", word):
            return np.nan
        return {"true": 1.0, "false": 0.0}.get(word)
