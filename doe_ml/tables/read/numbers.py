"""Numbers as people and spreadsheets write them: 0,5 and 1,000 and 85%."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

# What programs write in place of a number that they do not have. `None` is not here: it is a level.
NO_NUMBER = r"(?i)|-?nan|<?na>?|n/a|#[a-z/0]+[!?]?|[-–—]+"

_EXPONENT = r"(?:[eE][+-]?\d+| ?%)?"
_PLAIN = r"(?i)[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"
_PATTERNS = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    rf"{_EXPONENT}|(?i:[+-]?inf(?:inity)?)"
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class _Spellings:
    """A column's distinct cells, and which of them are numbers under each decimal mark."""

    text: "pd.Series[str]"
    numeric: Mapping[str, "pd.Series[bool]"]

    @property
    def mark(self) -> str | None:
        """The decimal mark that reads more of the cells, if they are mostly numbers."""
        point, comma = (int(self.numeric[mark].sum()) for mark in ".,")
        if point == comma or 2 * max(point, comma) < (self.text != "").sum():
            return None
        return "." if point > comma else ","


def with_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """Columns of text as numbers where all their cells are; a blank becomes missing.

    The file as a whole settles whether 1,250 is a thousand or one and a quarter. Where nothing
    in it does, the cell stays text.
    """
    factorized = {name: pd.factorize(cells[name]) for name in cells}
    spellings = {name: _spellings(pd.Series(found[1])) for name, found in factorized.items()}
    votes = Counter(column.mark for column in spellings.values())
    usual = None if votes["."] == votes[","] else max(".,", key=votes.__getitem__)
    columns = {}
    for name, (codes, distinct) in factorized.items():
        values = _values(pd.Series(distinct), spellings[name], usual)
        columns[name] = values.array.take(codes)
    return pd.DataFrame(columns, index=cells.index)


def _spellings(distinct: "pd.Series[str]") -> _Spellings:
    text = distinct
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-")
    if text.str.startswith("'-").any():  # as MLflow guards against formulas
        text = text.str.replace(r"^'-", "-", regex=True)
    return _Spellings(text, {mark: text.str.fullmatch(_PATTERNS[mark]) for mark in ".,"})


def _values(distinct: "pd.Series[str]", spellings: _Spellings, usual: str | None) -> pd.Series:
    text, mark = spellings.text, spellings.mark or usual
    # Among decimal points, 64,32 is a pair of layer widths. No such list starts with a zero.
    if mark == "," != usual and not text.str.match(r"[+-]?0,").any():
        mark = None
    numeric = spellings.numeric[mark or "."]
    if mark is None:
        numeric = numeric & ~text.str.contains(",", regex=False)
    others = text[~numeric]
    missing = others.str.fullmatch(NO_NUMBER)
    if not numeric.any() or numeric.sum() < (~missing).sum():
        return distinct.mask(distinct == "")
    numbers = _standard(text[numeric], mark or ".")
    if not missing.all():
        return distinct.mask(numeric, numbers).mask(distinct == "")
    whole = numeric.all() and numbers.str.fullmatch(r"-?\d{1,18}").all()
    # Arrow rounds correctly, where pandas' own parser can be off in the last digit.
    parsed = pa.array(numbers).cast(pa.int64() if whole else pa.float64())
    return pd.Series(np.asarray(parsed), numbers.index).reindex(distinct.index)


def _standard(numbers: "pd.Series[str]", mark: str) -> "pd.Series[str]":
    """The same numbers as a program would write them."""
    if mark == "." and numbers.str.fullmatch(_PLAIN).all():
        return numbers
    ungrouped = numbers.str.replace("[, '’]" if mark == "." else "[. '’]", "", regex=True)
    return ungrouped.str.replace(",", ".").str.replace("%", "e-2")
