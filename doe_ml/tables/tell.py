"""Results of a study's own trials, from a table that another scheduler or a person has filled."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from doe_ml.errors import TableError, suggestion
from doe_ml.secrets import without_logins
from doe_ml.study.file.factors import RESERVED_NAMES
from doe_ml.study.levels import Level, is_number, spell
from doe_ml.study.study import Study
from doe_ml.study.trials import Ending, Outcome, Trial
from doe_ml.tables.infer.names import matches, plain
from doe_ml.tables.read import formats
from doe_ml.tables.read.cut_off import may_be_cut_off
from doe_ml.tables.read.escaping import read_level, unguard
from doe_ml.tables.read.file import contents, parse
from doe_ml.tables.read.header import check_distinct, find_header, table_cells

ROUNDING = 0.006  # a spreadsheet saves 0.000123456 as 1.23E-04
_UNDER_WAY = ("running", "preempted", "requeued")  # a value beside these is only an early one
# Also the words of Slurm, Optuna, MLflow and W&B. None is a trial that has not ended.
_STATUSES: dict[str, Ending | None] = {
    **dict.fromkeys(("done", "ok", "success", "succeeded", "complete", "completed"), "done"),
    **dict.fromkeys(("failed", "fail", "failure", "error", "diverged"), "failed"),
    **dict.fromkeys(("crashed", "killed", "oom", "out_of_memory", "node_fail"), "crashed"),
    **dict.fromkeys(("cancelled", "canceled", "pruned"), "failed"),
    "finished": "done",
    "timeout": "timeout",
    **dict.fromkeys(("", "pending", "queued", "waiting", *_UNDER_WAY), None),
}


@dataclass(frozen=True)
class ToldRow:
    """One row of a table given to `doe tell`."""

    row: object
    trial: str
    outcome: Outcome | None  # None where the trial has not ended
    host: str | None
    stated: Mapping[str, Any]  # what the row says of the trial's seed and settings
    whole: bool  # telling the row stores all that it says

    def contradiction(self, trial: Trial, study: Study) -> str | None:
        """Describe a setting or seed in which the row differs from its trial, if any."""
        planned = {**study.fixed, **trial.settings, "seed": trial.seed}
        for name, cell in self.stated.items():
            if name not in planned or _agrees(cell, planned[name]):
                continue
            if not _agrees(cell, without_logins(planned[name])):  # as an export spells it
                found, wanted = spell(cell), spell(planned[name])
                return study.mask(f"{name} is {found}, but {trial.id} has {wanted}")
        return None


def read_told_rows(table: Path | pd.DataFrame, study: Study) -> tuple[list[ToldRow], list[str]]:
    """Read the rows, and notes on what was skipped. Raises `TableError` for an unclear row."""
    try:
        if isinstance(table, Path):
            data = contents(table)  # once, as a job may still be writing it
            frame = _without_doubtful_end(data, parse(data, ["trial", study.metric]))
        else:
            data, frame = b"", formats.index_as_columns(table)
        names = [unguard(str(name)) for name in frame.columns]
        check_distinct(names)
        columns = _Columns(names, study)
        nans = _spelt_nan(data, frame, names.index(columns.objective)) if columns.objective else ()
        rows = []
        for row, *cells in frame.itertuples(name=None):
            filled = {name: cell for name, cell in zip(names, cells, strict=True) if _filled(cell)}
            rows.append(columns.read(row, filled, row in nans))
        notes = list(frame.attrs.get("notes", ()))
        if notes and not rows:
            raise TableError(f"it has no whole row. {notes[-1]}")
        return rows, notes
    except TableError as error:
        raise TableError(f"{table}: {error}" if isinstance(table, Path) else str(error)) from None


def rows_frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows as a frame. NaN is spelt out, as in a frame it could not be told from a blank."""
    listed = [rows] if isinstance(rows, Mapping) else list(rows)
    if not all(hasattr(row, "items") for row in listed):
        raise TableError("each result must be a mapping, with its `trial` and the metrics by name.")
    spelt = [{k: "nan" if _is_nan(v) else v for k, v in row.items()} for row in listed]
    return pd.DataFrame(spelt, index=range(1, len(spelt) + 1), dtype=object)


class _Columns:
    """What each column of the table is for."""

    def __init__(self, names: Sequence[str], study: Study) -> None:
        self._metric = study.metric
        given = ("seed", *study.space.names, *study.fixed)
        # Exact names go first, as the factors `c` and `C` may both exist.
        self._stated = {name: name for name in given if name in names}
        self._free = [name for name in names if name not in self._stated]
        self._trial = self._take("trial") or self._take("trial_id") or self._take("id")
        if self._trial is None:
            raise TableError("it has no column named trial. Keep that column of `doe ask`.")
        self._status = self._take("status") or self._take("state")
        self.objective = self._take(f"metric.{study.metric}") or self._take(study.metric)
        self._stated |= {n: c for n in given if n not in self._stated and (c := self._take(n))}
        for name in (*RESERVED_NAMES, "git_commit", "packages"):
            self._take(name)
        if self.objective is None and len(near := matches(study.metric, self._free)) == 1:
            self.objective = self._take(near[0])
        if self.objective is None and self._status is None:
            advice = suggestion(study.metric, self._free) if self._free else "Add one."
            raise TableError(f"it has no column named {study.metric}, the objective. {advice}")
        others = {rule.metric for rule in study.require} - {study.metric}
        self._required = {n: self._take(f"metric.{n}") or self._take(n) for n in sorted(others)}
        self._details = {
            name: self._take(f"trial.{name}") or self._take(name)
            for name in ("seconds", "error", "host")
        }

    def read(self, row: object, cells: Mapping[Any, Any], is_nan: bool) -> ToldRow:
        if self._trial not in cells:
            raise TableError(f"row {row} names no trial.")
        word = plain(str(cells.get(self._status, "")))
        if word not in _STATUSES:
            known = ["done", "failed", "timeout", "crashed", "pending"]
            raise TableError(f"row {row}: the status {word} is unknown. {suggestion(word, known)}")
        status, metrics = _STATUSES[word], dict(self._metrics(cells))
        seconds, error, host = (cells.get(column) for column in self._details.values())
        if (value := math.nan if is_nan else cells.get(self.objective)) is not None:
            if (number := _number(value)) is not None:
                metrics[self._metric] = number
            elif status in (None, "done"):
                raise TableError(
                    f"row {row}: {self._metric} is {spell(value)}, which is not a number. For a "
                    "trial that gave none, leave it blank and write failed in a status column."
                )
        for name, column in self._required.items():
            if (number := _number(cells.get(column))) is not None:
                metrics[name] = number
            elif column in cells and status in (None, "done"):
                raise TableError(f"row {row}: {name} is {spell(cells[column])}, not a number.")
        outcome = None
        if status or (self._metric in metrics and word not in _UNDER_WAY):
            cause = unguard(error) if isinstance(error, str) else None
            outcome = self._outcome(status or "done", metrics, cause, _number(seconds))
        added = cells.keys() & {*self._free, self.objective, *self._required.values()}
        numbers = all(_number(cells[name]) is not None for name in added)
        unkept = error is not None and not (outcome and outcome.error)
        return ToldRow(
            whole=not unkept and (numbers and outcome.metrics == metrics if outcome else not added),
            row=row,
            trial=str(cells[self._trial]).strip().lower(),
            outcome=outcome,
            host=None if host is None else str(host),
            stated={name: cells[at] for name, at in self._stated.items() if at in cells},
        )

    def _outcome(
        self, status: Ending, metrics: dict[str, float], cause: str | None, seconds: float | None
    ) -> Outcome:
        if seconds is not None and not 0 <= seconds < math.inf:
            seconds = None
        scored = math.isfinite(metrics.get(self._metric, math.nan))
        if status == "done" and scored:
            return Outcome("done", metrics, None, seconds)
        if scored:  # the last value before a crash is no result
            del metrics[self._metric]
        if status == "done":
            status, cause = "failed", cause or f"the trial has no finite {self._metric}."
        return Outcome(status, metrics, cause or f"the table gave the status {status}.", seconds)

    def _metrics(self, cells: Mapping[str | None, Any]) -> Iterator[tuple[str, float]]:
        for name in filter(None, [*self._free, self._details["error"]]):
            number = _number(cells.get(name))
            if number is not None and name != self._metric and not name.startswith("Unnamed: "):
                yield name.removeprefix("metric."), number

    def _take(self, wanted: str) -> str | None:
        alike = [name for name in self._free if plain(name) == plain(wanted)]
        if not alike:
            return None
        self._free.remove(found := wanted if wanted in alike else alike[0])
        return found


def _without_doubtful_end(data: bytes, frame: pd.DataFrame) -> pd.DataFrame:
    """A result that was cut off would steer the study, while one that waits costs nothing."""
    if not data[-1:].isdigit() or data.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf")):
        return frame
    if formats.is_json(text := formats.decode(data)):
        return frame
    grid = formats.delimited_grid(text)
    if grid.index[-1] != frame.index[-1] or not may_be_cut_off(text, grid):
        return frame
    frame.attrs["notes"].append(
        f"Skipped the last row: row {frame.index[-1]} may be cut off. "
        "If it is whole, end it with a line break."
    )
    return frame.iloc[:-1]


def _spelt_nan(data: bytes, frame: pd.DataFrame, position: int) -> set[object]:
    """The rows of a text file that say `nan`, which is a result, while a blank is none yet."""
    if data and frame.iloc[:, position].isna().any():
        name = frame.columns[position]
        with suppress(TableError, KeyError):
            text = formats.decode(data)
            if formats.is_json(text):
                lines = enumerate(text.splitlines(), 1)
                return {row for row, line in lines if f'"{name}":NaN' in line.replace(": ", ":")}
            grid = formats.delimited_grid(text)
            cells = table_cells(grid, find_header(grid, ["trial", name])[1])[0][name]
            return set(cells.index[cells.str.fullmatch("-?nan", case=False)])
    return set()


def _is_nan(cell: Any) -> bool:
    return not isinstance(cell, str) and math.isnan(_number(cell) or 0)


def _filled(cell: Any) -> bool:
    return not (pd.api.types.is_scalar(cell) and (pd.isna(cell) or cell == ""))


def _number(cell: Any) -> float | None:
    if hasattr(cell, "item") and not getattr(cell, "ndim", 0):
        cell = cell.item()
    if isinstance(cell, str) or is_number(cell):
        with suppress(ValueError, OverflowError):
            return cell if isinstance(cell, int) and abs(cell) < 2**63 else float(cell)
    return None


def _agrees(cell: Any, level: Level) -> bool:
    """Whether a cell may be the level, after a spreadsheet or pandas has saved it again."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, str):
        cell = unguard(cell)
        if plain(cell) in (plain(str(level)), plain(spell(level))) or read_level(cell) == level:
            return True
        cell = cell.replace(",", ".")
    found, planned = _number(cell), _number(level)
    if isinstance(level, str) and level.endswith("%") and (percent := _number(level[:-1])):
        planned = percent / 100
    if found is None or planned is None:
        return bool(cell == level) or plain(spell(cell)) == plain(spell(level))
    exact = isinstance(planned, int) and abs(planned) < 10**6
    return math.isclose(found, planned, rel_tol=0 if exact else ROUNDING)
