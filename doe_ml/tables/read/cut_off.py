"""Noticing that a text table ends in the middle of a number, as while a job still writes it."""

import re

import pandas as pd

ROWS_COMPARED = 20
MANY_DECIMALS = 4  # more than people type, so a program wrote the column

_NUMBER = re.compile(r"[+-]?\d+(?:[.,](\d+))?(?:[eE][+-]?\d+)?")
_UNFINISHED = re.compile(r"[+-]?\d+(?:[.,]|(?:[.,]\d*)?[eE][+-]?)")


def is_cut_off(text: str, grid: pd.DataFrame) -> bool:
    """Whether the last line has no line end and stops short.

    Many editors leave out the line end, so it takes a second sign: a number such as `0.`, fewer
    cells than the rows above have, or at most half of their decimals.
    """
    *above, last = grid.tail(ROWS_COMPARED).fillna("").to_numpy().tolist()
    at = max((at for at, cell in enumerate(last) if cell), default=0)
    if not last[at] or not text.endswith(last[at]):
        return False
    if _UNFINISHED.fullmatch(last[at]):
        return True
    peers = [(row, found) for row in above if (found := _NUMBER.fullmatch(row[at]))]
    if len(peers) < 2 or not (number := _NUMBER.fullmatch(last[at])):
        return False
    if all(any(row[at + 1 :]) for row, _ in peers):
        return True
    fewest = min(len(found[1] or "") for _, found in peers)
    plain = "e" not in last[at].lower()
    return plain and fewest >= max(MANY_DECIMALS, 2 * len(number[1] or ""))
