"""Noticing that a text table ends in the middle of a number, as while a job still writes it."""

import re

import pandas as pd

ROWS_COMPARED = 20
ENOUGH_DECIMALS = 6  # a cut after so many changes nothing
BLOCK = 1024  # buffers and disks fill up at multiples of this many bytes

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
    """Whether a last number that looks whole is in doubt, as 0.9 is below 0.93 and 0.85.

    This errs towards doubt, so it is for a row that can wait until it is given again.
    """
    end, peers = _open_end(text, grid)
    if not _NUMBER.fullmatch(end):
        return False
    if len(text.encode()) % BLOCK == 0:
        return True
    usual = [_decimals(row[0]) for row in peers]
    # Printed in full, a ratio such as 147/150 is short by chance, so that takes more rows to tell.
    enough = 5 if min(usual, default=0) > 2 * ENOUGH_DECIMALS else 2
    return len(usual) >= enough and _decimals(end) < min(*usual, ENOUGH_DECIMALS)


def _open_end(text: str, grid: pd.DataFrame) -> tuple[str, list[list[str]]]:
    """The last cell, if no line end follows it; and from there on, each row with a number there."""
    *above, last = grid.tail(ROWS_COMPARED).fillna("").to_numpy().tolist()
    at = max((at for at, cell in enumerate(last) if cell), default=0)
    end = last[at] if text.endswith(last[at]) else ""
    return end, [row[at:] for row in above if _NUMBER.fullmatch(row[at])]


def _decimals(number: str) -> int:
    """With an exponent, as many as there can be: all of the digits before it are there."""
    return 17 if "e" in number.lower() else len(number.replace(",", ".").partition(".")[2])
