"""A study's trials as a table: CSV for spreadsheets, JSON Lines and Parquet for exact values."""

import csv
import json
import math
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO, TypeAlias

from doe_ml.errors import TableError
from doe_ml.outputs import TableLedger, write_table
from doe_ml.secrets import without_logins
from doe_ml.study.file.factors import RESERVED_NAMES
from doe_ml.study.levels import Level
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Trial
from doe_ml.tables.read.escaping import guard, write_level

DETAILS = ("seconds", "error", "host", "git_commit", "packages")
ORDER_NAMES = ("trial", "stage", "replicate", "seed")


@dataclass(frozen=True)
class Listing:
    """A study's trials and their outcomes, as the rows of `doe export`."""

    study: Study
    trials: Sequence[Trial]
    outcomes: Mapping[str, Outcome]
    running: Collection[str] = ()
    origins: Mapping[str, tuple[str, str | None, str]] | None = None  # set to add `DETAILS`

    @property
    def columns(self) -> list[str]:
        factors, metrics, details = self.study.space.names, self.metrics, self.details
        return [*RESERVED_NAMES, *factors, *metrics.values(), *details.values()]

    @property
    def settings(self) -> Collection[str]:
        """The columns that hold levels."""
        return self.study.space.names

    @cached_property
    def metrics(self) -> dict[str, str]:
        """The column of each metric, the objective first."""
        ended = (self.outcomes[t.id] for t in self.trials if t.id in self.outcomes)
        others = {name for outcome in ended for name in outcome.metrics} - {self.study.metric}
        taken = [*RESERVED_NAMES, *self.study.space.names]
        return _free_names([self.study.metric, *sorted(others)], taken, "metric.")

    @cached_property
    def details(self) -> dict[str, str]:
        taken = [*self.study.space.names, *self.metrics.values()]
        return {} if self.origins is None else _free_names(DETAILS, taken, "trial.")

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield the rows, with no key for an absent factor, and None for a null level."""
        for trial in self.trials:
            outcome = self.outcomes.get(trial.id)
            waiting = "running" if trial.id in self.running else "pending"
            status = outcome.status if outcome else waiting
            start = (trial.id, trial.stage, trial.replicate, trial.seed, status)
            row: dict[str, Any] = dict(zip(RESERVED_NAMES, start, strict=True))
            row |= without_logins(trial.settings)
            if outcome:
                row |= {self.metrics[name]: value for name, value in outcome.metrics.items()}
            if outcome and self.origins and trial.id in self.origins:
                facts = (outcome.seconds, outcome.error, *self.origins[trial.id])
                pairs = zip(self.details.values(), facts, strict=True)
                row |= {name: fact for name, fact in pairs if fact is not None}
            yield row


@dataclass(frozen=True)
class PendingTrials:
    """Trials with all that it takes to run them elsewhere, the fixed settings too."""

    study: Study
    trials: Sequence[Trial]

    @property
    def columns(self) -> list[str]:
        return [*ORDER_NAMES, *self.settings]

    @property
    def settings(self) -> Collection[str]:
        fixed = (name for name in self.study.fixed if name not in ORDER_NAMES)
        return [*self.study.space.names, *fixed]

    def rows(self) -> Iterator[dict[str, Any]]:
        for trial in self.trials:
            start = (trial.id, trial.stage, trial.replicate, trial.seed)
            row = dict(zip(ORDER_NAMES, start, strict=True), **trial.settings)
            yield row | {name: level for name, level in self.study.fixed.items() if name not in row}


Sheet: TypeAlias = Listing | PendingTrials


def write_csv(listing: Sheet, file: TextIO) -> None:
    factors = set(listing.settings)
    spell_text = cache(lambda text: guard(write_level(text)))

    def cell(name: str, value: Level) -> object:
        if type(value) in (int, float):
            return value
        if name not in factors:
            return guard(value)
        return spell_text(value) if isinstance(value, str) else write_level(value)

    columns = listing.columns
    # The writer quotes both kinds of line break only with its own ending, which upsets awk and cut.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")))
    writer.writerow(map(guard, columns))
    writer.writerows(
        [cell(name, row[name]) if name in row else "" for name in columns] for row in listing.rows()
    )


def export_to(listing: Sheet, path: Path | None, ledger: TableLedger) -> None:
    """Write to a file, or else as CSV on standard output."""
    if path:
        return export_file(listing, path, ledger)
    try:
        # Not through `sys.stdout`, which would try again, and fail again, as Python ends.
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
            write_csv(listing, file)
    except BrokenPipeError:  # as under `head`
        pass
    except OSError as error:
        raise TableError(f"cannot write the table: {error.strerror}.") from None


def export_file(listing: Sheet, path: Path, ledger: TableLedger) -> None:
    """Write in the format of the suffix. It replaces only a file that the `ledger` vouches for."""
    if (write := _WRITERS.get(path.suffix.lower())) is None:
        raise TableError(f"{path}: the name must end in one of {', '.join(_WRITERS)}.")
    write_table(path, partial(write, listing), ledger)


def _csv_file(listing: Sheet, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(listing, file)


def _jsonl_file(listing: Sheet, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row in listing.rows():
            odd = [k for k, v in row.items() if isinstance(v, float) and not math.isfinite(v)]
            file.write(json.dumps(row | dict.fromkeys(odd)) + "\n")


def _parquet_file(listing: Sheet, path: Path) -> None:
    """A column has one type, so a factor that mixes types, or has a null level, is JSON text."""
    import pyarrow
    import pyarrow.parquet

    rows, arrays, as_json = list(listing.rows()), {}, []
    metrics = listing.metrics.values() if isinstance(listing, Listing) else ()
    for name in listing.columns:
        values = [row.get(name) for row in rows]
        present = [row[name] for row in rows if name in row]
        if name in listing.settings and not _one_plain_type(present):
            values = [json.dumps(row[name]) if name in row else None for row in rows]
            as_json.append(name)
        elif name in metrics and {*map(type, present)} != {int}:
            values = pyarrow.array([v if v is None else float(v) for v in values], "float64")
        arrays[name] = values
    table = pyarrow.table(arrays, metadata={"doe.json_columns": json.dumps(as_json)})
    with path.open("wb") as file:
        pyarrow.parquet.write_table(table, file)


def _one_plain_type(levels: Sequence[Level]) -> bool:
    kinds = set(map(type, levels))
    if kinds == {int}:
        return all(abs(level) < 2**63 for level in levels)
    return len(kinds) <= 1 and kinds <= {bool, float, str}


def _free_names(names: Sequence[str], taken: Collection[str], prefix: str) -> dict[str, str]:
    """Each name as it is, or with the prefix where another column has it."""
    columns: dict[str, str] = {}
    for name in names:
        column = name
        while column in taken or (column != name and column in [*names, *columns.values()]):
            column = prefix + column
        columns[name] = column
    return columns


_WRITERS: dict[str, Callable[[Sheet, Path], None]] = {
    ".csv": _csv_file,
    ".jsonl": _jsonl_file,
    ".parquet": _parquet_file,
}
