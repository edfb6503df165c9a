"""A table as fields: categorical, multi-valued or numeric. Nothing here is learned from rows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from doe_ml.errors import TableError, suggestion

Kind = Literal["categorical", "multi_valued", "numeric"]

MAX_VALUES = 256  # in one cell of a multi-valued field
FEW_VALUES = 20  # so many lose nothing by having a vector each
NO_VALUE = -1
USUAL_SEPARATOR = "|"
# These match a column's name in lower case, with `_` between its words.
_MEASURE = re.compile(
    r"^(n|num|total)_|(^|_)(age|counts?|cnt|time(stamp)?|ts|price|amount|income|duration|length"
    r"|seconds|minutes|days|years|clicks|views|visits|impressions)$"
)
_LABEL = re.compile(r"(id|code|key|hash|zip|user|item|ip)$")


@dataclass(frozen=True)
class Schema:
    """The kind of each column that is a field."""

    kinds: Mapping[str, Kind]
    separators: Mapping[str, str]  # where not the usual one

    @property
    def numeric(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "numeric"]


@dataclass(frozen=True)
class Categories:
    labels: NDArray[np.object_]  # text; a gap in a single-valued field is the label ""
    codes: NDArray[np.int32]  # (rows, slots): places in `labels`, then NO_VALUE


@dataclass(frozen=True)
class Fields:
    schema: Schema
    categorical: Mapping[str, Categories]  # multi-valued ones too
    numeric: NDArray[np.float64]  # (rows, numeric fields), with NaN for a gap

    def __len__(self) -> int:
        return len(self.numeric)

    def take(self, rows: NDArray[np.integer]) -> "Fields":
        taken = {name: Categories(c.labels, c.codes[rows]) for name, c in self.categorical.items()}
        return Fields(self.schema, taken, self.numeric[rows])


def infer_schema(
    frame: pd.DataFrame,
    numeric: Collection[str] = (),
    categorical: Collection[str] = (),
    multi_valued: Mapping[str, str] | None = None,
) -> Schema:
    """Measurements are numeric; lists, and text such as `a|b`, multi-valued; the rest categorical.

    The arguments overrule that. `multi_valued` gives the separator of each such column.
    """
    frame, separators = _as_frame(frame), dict(multi_valued or {})
    named: dict[Kind, Collection[str]] = {
        "numeric": numeric,
        "categorical": categorical,
        "multi_valued": separators,
    }
    stated: dict[str, Kind] = {}
    for kind, names in named.items():
        for name in [names] if isinstance(names, str) else names:
            if stated.setdefault(name, kind) != kind:
                raise TableError(f"{name} cannot be both {stated[name]} and {kind}. Keep one.")
    _check_columns(frame, stated)
    if frame.columns.empty:
        raise TableError("there is no column to predict from.")
    return Schema({n: stated.get(n) or _kind(frame[n]) for n in frame.columns}, separators)


def read_fields(frame: pd.DataFrame, schema: Schema) -> Fields:
    frame = _as_frame(frame)
    _check_columns(frame, schema.kinds)
    categorical, numeric = {}, []
    for name, kind in schema.kinds.items():
        if kind == "numeric":
            numeric.append(_numbers(frame[name]))
        elif kind == "categorical":
            categorical[name] = _single_valued(frame[name])
        else:
            separator = schema.separators.get(name, USUAL_SEPARATOR)
            categorical[name] = _multi_valued(frame[name], separator)
    return Fields(schema, categorical, np.reshape(numeric, (len(numeric), len(frame))).T)


def _as_frame(table: Any) -> pd.DataFrame:
    """From a mapping of columns too, or a matrix, whose columns are named 0, 1, ..."""
    return pd.DataFrame(table).rename(columns=str)


def _check_columns(frame: pd.DataFrame, names: Collection[str]) -> None:
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise TableError(f"two columns are named {twice}. Rename one.")
    for name in names:
        if name not in frame.columns:
            raise TableError(f"there is no column {name}. {suggestion(name, frame.columns)}")


def _kind(column: "pd.Series[Any]") -> Kind:
    values = column.dropna()
    if column.dtype.kind in "fiu":
        return "numeric" if (values % 1 > 0).any() or _is_measure(values) else "categorical"
    if column.dtype.kind != "O":
        return "categorical"
    if column.dtype == object and values.map(pd.api.types.is_list_like).any():
        return "multi_valued"
    # A title may hold a stray separator.
    share = values.astype("str").str.contains(USUAL_SEPARATOR, regex=False).mean()
    return "multi_valued" if share > 0.01 else "categorical"


def _is_measure(whole: "pd.Series[Any]") -> bool:
    """Whole numbers named like a count, or that are Unix times of recent decades."""
    name = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", str(whole.name)).lower().strip("_")
    if whole.nunique() <= FEW_VALUES or _LABEL.search(name):
        return False
    times = any(whole.between(9e8 * unit, 2.5e9 * unit).all() for unit in (1, 1000))
    return times or bool(_MEASURE.search(name))


def _numbers(column: "pd.Series[Any]") -> NDArray[np.float64]:
    numbers = pd.to_numeric(column, errors="coerce")
    if len(words := column[numbers.isna() & column.notna()]):
        raise TableError(
            f'{column.name} is numeric, but row {words.index[0]} holds "{words.iloc[0]}". '
            "Correct that, or list the column under `categorical`."
        )
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values) & column.notna().to_numpy(), values, np.nan)


def _single_valued(column: "pd.Series[Any]") -> Categories:
    codes, values = _hashable(column).factorize(use_na_sentinel=False)
    return _categories(list(map(_label, values)), codes)


def _multi_valued(column: "pd.Series[Any]", separator: str) -> Categories:
    cell_of_row, cells = _hashable(column).factorize(use_na_sentinel=False)
    lists = [cell if isinstance(cell, tuple) else _label(cell).split(separator) for cell in cells]
    lists = [list(filter(None, map(_label, values))) for values in lists]
    lengths = np.array(list(map(len, lists)), int)
    if (longest := lengths.max(initial=1)) > MAX_VALUES:
        raise TableError(
            f"{column.name} has {longest} values in one row, and the limit is {MAX_VALUES}. "
            "Keep the latest or the commonest."
        )
    flat = _categories([label for labels in lists for label in labels], np.arange(lengths.sum()))
    codes = np.full((len(lists), longest), NO_VALUE, np.int32)
    codes[np.arange(longest) < lengths[:, None]] = flat.codes.ravel()
    return Categories(flat.labels, codes[cell_of_row])


def _categories(labels: list[str], codes: NDArray[np.integer]) -> Categories:
    merged, distinct = pd.factorize(np.array(labels, object))
    return Categories(distinct, merged[codes, None].astype(np.int32))


def _hashable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    if column.dtype != object:
        return column
    cells = [tuple(cell) if pd.api.types.is_list_like(cell) else cell for cell in column]
    return pd.Series(cells, dtype=object)


def _label(value: Any) -> str:
    """7, 7.0 and "7" are one id: a single gap turns a column of whole numbers into floats."""
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, pd.Timestamp):  # a day, as a CSV spells it
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()
