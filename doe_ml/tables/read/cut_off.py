"""Noticing that a text table ends in the middle of a number, as while a job still writes it."""

import re

import pandas as pd

ROWS_COMPARED = 20

_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")
_UNFINISHED = re.compile(r"[+-]?\d+(?:[.,]|(?:[.,]\d*)?[eE][+-]?)")


def is_cut_off(text: str, grid: pd.DataFrame) -> bool:
    """Whether the last line has no line end and stops short.

    Many editors leave out the line end, so it takes a second sign: a number such as `0.`, or fewer
    cells than the rows above have. Few decimals are no sign, as programs print 0.98 and 1.0.
    """
    end, peers = _open_end(text, grid)
    if _UNFINISHED.fullmatch(end):
        return True
    return bool(_NUMBER.fullmatch(end)) and len(peers) > 1 and all(any(row[1:]) for row in peers)


def may_be_cut_off(text: str, grid: pd.DataFrame) -> bool:
    """Whether the last line has no line end, and nothing else shows it to be whole.

    0.9 may be all that is left of 0.93, so this is for a row that can wait until it is given again.
    """
    if re.search(r"[\r\n]\s*$|[\"|]$", text[-100:]):
        return False
    end = grid.fillna("").iloc[-1, -1]
    return not re.match(r"[^\W\d]", str(end))  # a word in the last column follows all numbers


def _open_end(text: str, grid: pd.DataFrame) -> tuple[str, list[list[str]]]:
    """The last cell, if no line end follows it; and from there on, each row with a number there."""
    *above, last = grid.tail(ROWS_COMPARED).fillna("").to_numpy().tolist()
    at = max((at for at, cell in enumerate(last) if cell), default=0)
    end = last[at] if text.endswith(last[at]) else ""
    return end, [row[at:] for row in above if _NUMBER.fullmatch(row[at])]
