"""A column as its distinct levels and a code for each row, so that each level is read once."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from doe_ml.study.domains import EXACT_DIGITS, Floats, Ints, Mask
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.study.levels import Level, identity, is_number
from doe_ml.tables.read.escaping import read_level, unguard

MAX_LISTED = 12  # a numeric column with more distinct values is a range
MAX_LEVELS = 2_000  # of a categorical factor or a block
BLANK = -1

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")  # of a function, which differs from run to run
_DECIMAL = re.compile(r"[+-]?(\d+\.\d*|\.\d+|\d+(?=e))(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Column:
    """A column's levels all occur and are sorted, so the order of rows changes nothing."""

    name: str
    codes: Ints  # an index into `levels`, or BLANK
    levels: Sequence[Level]
    numeric: bool  # the levels are all numbers, and meant as quantities
    respelt: tuple[str, ...] = ()  # levels that were written in several ways

    @cached_property
    def filled(self) -> Mask:
        return self.codes > BLANK

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    @property
    def listed(self) -> bool:
        return not self.numeric or len(self.levels) <= MAX_LISTED

    @property
    def continuous(self) -> bool:
        """Whether it has too many numbers for each to be a level, with or without some words."""
        if self.numeric:
            return not self.listed
        return MAX_LISTED < sum(map(is_number, self.levels)) < len(self.levels)

    @property
    def varies(self) -> bool:
        return len(self.levels) + (not self.filled.all()) > 1

    @cached_property
    def mostly_numbers(self) -> bool:
        return self.numeric or 2 * sum(map(is_number, self.levels)) > len(self.levels)

    @property
    def repeats(self) -> bool:
        """Whether a level has two rows or more, on average."""
        return 2 * len(self.levels) <= int(self.counts.sum())

    def spread(self, by_level: Floats) -> Floats:
        """Turn a value for each level into a value for each row, with NaN at a blank."""
        return np.append(by_level, np.nan)[self.codes]

    def take(self, rows: Mask) -> "Column":
        return self if rows.all() else self.recoded(self.codes[rows])

    def recoded(self, codes: Ints) -> "Column":
        """The column with other rows, less the levels that no longer occur."""
        used = np.flatnonzero(replace(self, codes=codes).counts)
        renumbered = np.full(len(self.levels) + 1, BLANK)
        renumbered[used] = np.arange(len(used))
        levels = [self.levels[index] for index in used.tolist()]
        # `None` among numbers may just have gone.
        numeric = self.numeric or (_quantities(levels) and not all(map(is_number, self.levels)))
        return replace(self, codes=renumbered[codes], levels=levels, numeric=numeric)

    def with_level(self, rows: Mask, level: Level) -> "Column":
        """The column with `level` in these rows."""
        codes = np.where(rows, len(self.levels), self.codes)
        return replace(sorted_column(self.name, codes, [*self.levels, level]), respelt=self.respelt)


def read_column(name: str, cells: "pd.Series[Any]", tool: str | None, typed: bool) -> Column:
    """The levels of a column that `tool` wrote. If it is `typed`, every spelling is meant."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        # To pandas 1, 1.0 and True are one value, and a list is no value at all.
        codes, _ = pd.factorize(np.array(list(map(repr, cells)), dtype=object))
        distinct = cells.iloc[np.unique(codes, return_index=True)[1]].tolist()
    else:
        codes, found = pd.factorize(cells, sort=cells.dtype.kind in "iuf")
        if cells.dtype.kind in "iuf" and _clean(numbers := found.to_numpy()):
            # pandas turns whole numbers into floats where their column has a blank.
            whole = (codes == BLANK).any() and ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
            return Column(name, codes, (numbers.astype(int) if whole else numbers).tolist(), True)
        distinct = found.tolist()
    blank = [index for index, cell in enumerate(distinct) if _is_blank(cell)]
    # Beside another kind of blank, or among a tool's typed parameters, `None` is meant.
    if len(blank) > 1 or (typed and tool != "doe"):
        blank = [index for index in blank if distinct[index] is not None]
    if blank:
        codes = np.where(np.isin(codes, blank), BLANK, codes)
    if typed:
        written = isinstance(cells.dtype, pd.StringDtype)
        levels = [read_level(unguard(cell)) if written else _plain(cell) for cell in distinct]
        return sorted_column(name, codes, levels)
    if len(distinct) > MAX_LEVELS and _is_prose(distinct):
        return Column(name, codes, distinct, numeric=False)  # ids, which can be no factor
    column = _unified(name, codes, list(map(typed_level, distinct)))
    if tool is None and _numbers_as_labels(column, distinct):
        return sorted_column(name, codes, [str(cell).strip() for cell in distinct])
    return replace(column, numeric=False) if cells.dtype == "category" else column


def sorted_column(name: str, codes: Ints, levels: Sequence[Level]) -> Column:
    """A column from levels in any order, some of which may be equal or unused."""
    used = np.flatnonzero(Column(name, codes, levels, numeric=False).counts).tolist()
    keys = {index: identity(levels[index]) for index in used}
    ordered = sorted({key: levels[at] for at, key in keys.items()}.values(), key=_natural_order)
    position = {identity(level): index for index, level in enumerate(ordered)}
    renumbered = np.full(len(levels) + 1, BLANK)
    renumbered[used] = [position[key] for key in keys.values()]
    return Column(name, renumbered[codes], ordered, _quantities(ordered))


def typed_level(cell: Any) -> Level:
    """The level that a cell spells in JSON, in Python or in a spreadsheet."""
    if not isinstance(cell, str):
        return _plain(cell)
    text = _ADDRESS.sub(">", unicodedata.normalize("NFC", unguard(cell.strip())))
    if text.casefold() in ("true", "false"):
        return text.casefold() == "true"
    if _DECIMAL.fullmatch(text):
        return _plain(float(text))
    if text == "None" or text.startswith(("(", "[", "{")):
        try:
            with warnings.catch_warnings(action="ignore"):
                return _plain(ast.literal_eval(text))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            pass
    return _plain(read_level(text))


def combinations_of(columns: Sequence[Column], rows: int) -> tuple[Ints, int]:
    """Number each row's combination of levels, and count the combinations."""
    key, span = np.zeros(rows, dtype=np.intp), 1
    for column in columns:
        width = len(column.levels) + 1
        if span * width >= 2**62:
            key, span = pd.factorize(key)[0], rows
        key *= width
        key += column.codes
        span *= width
    key, distinct = pd.factorize(key)
    return key, len(distinct)


def count_combinations(*columns: Column) -> int:
    return combinations_of(columns, len(columns[0].codes))[1]


def _unified(name: str, codes: Ints, levels: list[Level]) -> Column:
    """One level for `Adam` and `adam`, or for 1 and 1.0: the spelling that most rows use."""
    as_written = Column(name, codes, levels, numeric=False)
    spellings: dict[object, list[int]] = {}
    for index, level in enumerate(levels):
        if is_number(level):
            spellings.setdefault(_without_fuzz(level), []).append(index)
        elif isinstance(level, str) and len(level) > 1:  # single letters differ by case
            folded = unicodedata.normalize("NFKC", level).casefold()
            spellings.setdefault(" ".join(folded.split()), []).append(index)
    respelt = []
    for alike in (alike for alike in spellings.values() if len(alike) > 1):
        usual = levels[max(alike, key=lambda at: (as_written.counts[at], identity(levels[at])))]
        if isinstance(usual, str) and any(levels[index] != usual for index in alike):
            respelt.append(usual)
        for index in alike:
            levels[index] = usual
    return replace(sorted_column(name, codes, levels), respelt=tuple(sorted(respelt)))


def _clean(numbers: Floats) -> bool:
    """Whether sorted numbers can be computed with, and no two differ by rounding alone."""
    if not (np.abs(numbers.astype(float)) < MAX_MAGNITUDE).all():
        return False
    many = len(numbers) > MAX_LEVELS
    return many or len(set(map(_without_fuzz, numbers.tolist()))) == len(numbers)


def _without_fuzz(number: float) -> float:
    """0.3 for 0.30000000000000004."""
    return number if number % 1 == 0 else float(f"{number:.{EXACT_DIGITS}g}")


def _numbers_as_labels(column: Column, cells: Sequence[Any]) -> bool:
    """Whether a frame keeps a few numbers as text, which is how one marks categories."""
    if not column.numeric or not all(isinstance(cell, str) for cell in cells):
        return False
    return column.listed or (column.repeats and set(map(type, column.levels)) == {int})


def _is_prose(cells: Sequence[Any]) -> bool:
    return not any(is_number(typed_level(cell)) for cell in cells[:: len(cells) // 10])


def _is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is np.ma.masked or pd.isna(cell) is True


def _plain(value: Any) -> Level:
    """A value as JSON can hold it. An estimator, or any other object, goes by its description."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if is_number(value):
        return value if abs(value) < MAX_MAGNITUDE else str(value)
    if value is None or isinstance(value, bool):
        return value
    return _ADDRESS.sub(">", value if isinstance(value, str) else " ".join(str(value).split()))


def _quantities(levels: Sequence[Level]) -> bool:
    """Whether these are numbers with an order, which 1 and 1.0 as two levels are not."""
    return all(map(is_number, levels)) and len(set(levels)) == len(levels)


def _natural_order(level: Level) -> tuple[int, Any, str]:
    """Booleans, numbers, then text with `layer2` before `layer10`; `None` comes last."""
    if isinstance(level, int | float):
        return is_number(level), level, identity(level)
    pieces: list[Any] = re.split(
        r"(\d{1,18})", level.casefold() if isinstance(level, str) else identity(level)
    )
    pieces[1::2] = map(int, pieces[1::2])
    return 2 + (level is None), pieces, identity(level)
