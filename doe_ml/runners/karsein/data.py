"""The karsein runner's data, as fields and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from doe_ml.errors import TableError, listing
from doe_ml.models.karsein import clicks
from doe_ml.models.karsein.fields import Fields, Schema, infer_schema, read_fields
from doe_ml.runners.data.datasets import clean_column, find_class, in_one_form, only_labels_rows
from doe_ml.runners.karsein import movielens
from doe_ml.runners.karsein.options import KarseinOptions
from doe_ml.study.domains import Ints
from doe_ml.study.levels import spell
from doe_ml.tables.infer.names import find_column, spell_rows
from doe_ml.tables.read.file import read_table


@dataclass(frozen=True)
class ClickData:
    fields: Fields
    positive: NDArray[np.bool_]
    groups: Ints | None
    notes: Sequence[str]  # how the columns were read, and what was left out


def load_data(path: Path | None, options: KarseinOptions) -> ClickData:
    """Read the click log, or generate one where there is no path. Raises `TableError`."""
    frame, options = _read(path, options)
    try:
        return _from_frame(frame, options)
    except TableError as error:
        raise TableError(f"{path or options.data}: {error}") from None


def _read(path: Path | None, options: KarseinOptions) -> tuple[pd.DataFrame, KarseinOptions]:
    """The table, and the options with what a known data set implies."""
    implied: dict[str, Any]
    if path is None:
        frame, implied = clicks.click_log(options.rows), {"target": clicks.TARGET}
    elif movielens.is_movielens(path):
        frame, implied = movielens.read_movielens(path), {"target": movielens.TARGET}
        if options.positive is None and options.target in (None, movielens.TARGET):
            implied["positive_from"] = movielens.POSITIVE_FROM
        if movielens.NUMERIC not in options.categorical:
            implied["numeric"] = [movielens.NUMERIC]
    else:
        frame, implied = read_table(path, must_have=[options.target or ""]), {}
    return frame, options.model_copy(update=implied | options.model_dump(exclude_defaults=True))


def _from_frame(frame: pd.DataFrame, options: KarseinOptions) -> ClickData:
    names, notes = list(frame.columns), list(frame.attrs.get("notes", ()))
    target = find_column(options.target or "", names, "target")
    groups = options.groups and find_column(options.groups, names, "groups")
    dropped, numeric, categorical = (
        [find_column(name, names, option) for name in getattr(options, option)]
        for option in ("drop", "numeric", "categorical")
    )
    separators = {find_column(n, names, "multi_valued"): s for n, s in options.multi_valued.items()}

    labels = clean_column(frame[target], categorical=False)
    if (blank := labels.isna()).any():
        notes.append(f"Left out, as {target} is missing: {spell_rows(frame.index[blank])}.")
        frame, labels = frame[~blank], labels[~blank]
    positive = _positive_rows(labels, options)
    classes = listing(map(spell, sorted(labels[positive].unique().tolist())))
    notes.append(f"Positive: {positive.sum():,} rows, where {target} is {classes}.")
    if groups and (blank := frame[groups].isna()).any():
        raise TableError(
            f"every row needs a {groups}, but {spell_rows(frame.index[blank])} lack it."
        )

    columns = {}
    for name in (name for name in names if name not in (target, groups, *dropped)):
        column = in_one_form(frame[name]) if frame[name].dtype == "str" else frame[name]
        if name in categorical or name in separators:
            columns[name] = column
        elif name in numeric or _holds_fractions(column):
            columns[name] = clean_column(column, categorical=False)
        elif column.dtype != object and only_labels_rows(column):
            notes.append(f'Left out the column "{name}", which only labels the rows.')
        else:
            columns[name] = column
    table = pd.DataFrame(columns)
    schema = infer_schema(
        table,
        [name for name in numeric if name in table],
        [name for name in categorical if name in table],
        {name: separator for name, separator in separators.items() if name in table},
    )
    codes = frame[groups].factorize()[0] if groups else None
    return ClickData(read_fields(table, schema), positive, codes, [*notes, *_kinds(schema)])


def _holds_fractions(column: "pd.Series[Any]") -> bool:
    """Whether text is mostly measurements, which a `?` or a slip must not turn into categories."""
    if column.dtype.kind != "O":
        return False
    values = column.dropna().astype("str").drop_duplicates()
    return bool(values.str.fullmatch(r"[-+]?\d*\.\d+([eE][-+]?\d+)?").mean() > 0.5)


def _positive_rows(labels: "pd.Series[Any]", options: KarseinOptions) -> NDArray[np.bool_]:
    if labels.dtype != float:
        labels = labels.str.lower()
    values = sorted(labels.unique().tolist())
    if not values:
        raise TableError(f"the target {labels.name} is blank in every row.")
    if len(values) < 2:
        raise TableError(f"the target {labels.name} has only one class: nothing can be learned.")
    if options.positive_from is not None:
        if labels.dtype != float:
            raise TableError(
                f"positive_from needs numbers, but {labels.name} holds {listing(values)}. "
                "Correct that, or name the class with `positive`."
            )
        if not values[0] < options.positive_from <= values[-1]:
            raise TableError(
                f"positive_from: {options.positive_from:g} leaves only one class, as {labels.name} "
                f"runs from {values[0]:g} to {values[-1]:g}. Choose a value between them."
            )
        return labels.to_numpy() >= options.positive_from
    if options.positive is None and len(values) > 2:
        raise TableError(
            f"the target {labels.name} has {len(values)} values: {listing(map(spell, values))}. "
            "Say which count as positive, with `positive_from: NUMBER` or `positive: VALUE`."
        )
    wanted = values[-1] if options.positive is None else options.positive
    return np.asarray(labels == values[find_class(wanted, values)])


def _kinds(schema: Schema) -> list[str]:
    by_kind: dict[str, list[str]] = {}
    for name, kind in schema.kinds.items():
        by_kind.setdefault(kind, []).append(name)
    return [f"Read as {kind}: {listing(names, limit=100)}." for kind, names in by_kind.items()]
