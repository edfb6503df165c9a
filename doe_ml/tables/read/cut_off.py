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
    *above, last = grid.tail(ROWS_COMPARED).fillna("").to_numpy().tolist()
    at = max((at for at, cell in enumerate(last) if cell), default=0)
    if not last[at] or not text.endswith(last[at]):
        return False
    if _UNFINISHED.fullmatch(last[at]):
        return True
    peers = [row for row in above if _NUMBER.fullmatch(row[at])]
    if len(peers) < 2 or not _NUMBER.fullmatch(last[at]):
        return False
    return all(any(row[at + 1 :]) for row in peers)
