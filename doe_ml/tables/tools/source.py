"""The interface of the readers: a table and a request in, a `SourceTable` out."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeAlias

import pandas as pd

from doe_ml.errors import TableError, listing, suggestion
from doe_ml.results.pruning import Curve
from doe_ml.results.results import Note
from doe_ml.study.domains import Floats, Mask
from doe_ml.tables.infer.folds import Folds
from doe_ml.tables.infer.measured import Layout
from doe_ml.tables.infer.names import hint, matches, plain


@dataclass(frozen=True)
class Request:
    """What the user asked of the table."""

    response: str | None
    maximize: bool
    by_fold: bool  # each of scikit-learn's folds is to be a row
    pruning: bool  # runs that are shorter than others were stopped for doing badly


@dataclass(frozen=True)
class SourceTable:
    """A table with one trial in each row, and what its tool's rules say of it."""

    frame: pd.DataFrame
    response: str
    tool: str | None = None
    # The parameters, where the tool marks them, each with its name without a prefix.
    settings: Mapping[str, str] | None = None
    layout: Layout | None = None  # where it mixes them, unmarked, with logged values
    blocks: Sequence[str] = ()
    observational: bool | None = None
    drawn: bool = (
        False  # its tool draws points at random or from a grid, unless they show otherwise
    )
    notes: tuple[Note, ...] = ()
    typed: bool = False  # each cell has the type that was meant, so 1 and 1.0 are two levels
    blank_is_none: bool = False  # the tool writes `None` as a blank
    pruned_are_worse: bool = True  # in this response
    folds: Folds | None = None  # of the cross-validation that the block repeats
    # These have an entry for each row.
    states: "pd.Series[str] | None" = None  # in place of the table's own status column
    steps: Floats | None = None
    curves: Sequence[Curve] | None = None

    def take(self, rows: Mask) -> "SourceTable":
        return replace(
            self,
            frame=self.frame[rows],
            states=None if self.states is None else self.states[rows],
            steps=None if self.steps is None else self.steps[rows],
            curves=None if self.curves is None else list(compress(self.curves, rows)),
        )


Reader: TypeAlias = Callable[[pd.DataFrame, Request], SourceTable | None]  # None: another's table


def find_response(frame: pd.DataFrame, wanted: str | None, among: Collection[str] = ()) -> str:
    """The response's column. Those in `among` are tried first, and offered if none matches."""
    if wanted is None:
        raise TableError(
            f"name the response with --maximize or --minimize. {_candidates(frame, among)}"
        )
    names = list(frame.columns)
    found = [wanted] if wanted in names else matches(wanted, among) or matches(wanted, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise TableError(f'the response "{wanted}" could be {listing(found, "or")}. Name one.')
    near = suggestion(wanted, names)
    raise TableError(
        f'the response "{wanted}" is not a column. '
        + (f"{near} " if near.endswith("?") else "")
        + _candidates(frame, among)
    )


def prefixed(frame: pd.DataFrame, prefix: str) -> dict[str, str]:
    """The columns with this prefix in any letter case, each with the rest of its name."""
    return {name: name[len(prefix) :] for name in frame.columns if name.lower().startswith(prefix)}


def own_columns(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """Those of a tool's own names that the table has, each with the column's spelling.

    The tool's spelling goes first, as a parameter `name` may stand beside the run's `Name`.
    """
    alike = {plain(column): column for column in reversed(frame.columns)}
    return {
        name: name if name in frame.columns else alike[plain(name)]
        for name in names
        if plain(name) in alike
    }


def unmarked(frame: pd.DataFrame, own: Collection[str], request: Request) -> tuple[str, list[str]]:
    """The response, and in their order with it the columns that are not the tool's `own`."""
    response = find_response(frame, request.response)
    return response, [name for name in frame.columns if name not in own or name == response]


def _candidates(frame: pd.DataFrame, among: Collection[str]) -> str:
    numeric = list(among) or [str(name) for name in frame.select_dtypes("number")]
    if not numeric:
        return f"No column holds only numbers; the columns are {listing(frame.columns, limit=20)}."
    numeric.sort(key=lambda name: hint(name) != "measurement")
    return f"The candidates are {listing(numeric, limit=20)}."
