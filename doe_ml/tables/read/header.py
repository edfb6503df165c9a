"""Finding the table in a grid of text: its header, and the rows that hold no data."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from doe_ml.errors import TableError, listing
from doe_ml.tables.infer.names import matches, spell_rows
from doe_ml.tables.read.numbers import NO_NUMBER

SEARCHED_ROWS = 50  # from the top for the header, and from the bottom for totals

_NUMBER = re.compile(r"[+\-−]?[.,]?\d[\d.,' ]*([eE][+-]?\d+)?%?")
_TOTAL = re.compile(r"(?i)(grand |sub)?totals?:?")
_SUMMARY = re.compile(r"(?i)(sum|mean|average|avg|median|std|stdev|sd|min|max|count|overall):?")
_UNIT = re.compile(r"[(\[].*[)\]]|[^\d]{0,12}")


def find_header(grid: pd.DataFrame, must_have: Sequence[str]) -> tuple[int, int]:
    """How many of `must_have` the header row names, and its position."""
    rows = [[cell.strip() for cell in row] for row in grid.head(SEARCHED_ROWS).to_numpy().tolist()]
    filled = [sum(map(bool, row)) for row in rows]
    widest = max(filled, default=0)
    if not widest:
        return -1, 0

    def merit(position: int) -> tuple[int, bool, int]:
        row = rows[position]
        named = sum(bool(matches(name, row)) for name in must_have)
        # pandas writes no name above an index, so the first cell does not count.
        return named, not any(map(_NUMBER.fullmatch, row)), sum(map(bool, row[1:]))

    wide = [position for position, count in enumerate(filled) if 2 * count >= widest]
    # A title is one cell, and a header stands above every row that has a number and is as wide.
    wide = [position for position in wide if filled[position] > 1] or wide
    data = next((at for at in wide if filled[at] == widest and not merit(at)[1]), len(rows))
    best = max((position for position in wide if position <= data), key=merit)
    return merit(best)[0], best


def table_cells(grid: pd.DataFrame, header: int) -> tuple[pd.DataFrame, list[str]]:
    """The trimmed data cells under their names, and a sentence for each kind of row skipped."""
    grid = grid.iloc[header:].apply(lambda column: column.str.strip())
    blank = grid == ""
    grid = grid.loc[~blank.all(axis=1), ~blank.all(axis=0)]
    names, body = grid.iloc[0].tolist(), grid.iloc[1:]
    if all(_NUMBER.fullmatch(name) for name in names):
        raise TableError(f"row {grid.index[0]} holds only numbers. Add a row of column names.")

    skipped = []
    for reason, find in (
        ("the header again", _repeated_headers),
        ("a comment", _comments),
        ("a total or a footnote", _footer),
        ("units", _units),
    ):
        if len(body) and (rows := find(body, names)):
            body = body.drop(rows)
            skipped.append(f"Skipped {spell_rows(rows)}: {reason}.")
    if not names[-1] and (beyond := body.index[body.iloc[:, -1] != ""]).size:
        raise TableError(
            f"row {beyond[0]} has more cells than the header has names. Name every column, "
            "and put quotes around any cell that holds the separator."
        )
    names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    check_distinct(names)
    return body.set_axis(names, axis=1), skipped


def check_distinct(names: Sequence[str]) -> None:
    if repeated := [f'"{name}"' for name, count in Counter(names).items() if count > 1]:
        raise TableError(f"more than one column is named {listing(repeated)}. Rename one.")


def _repeated_headers(body: pd.DataFrame, names: list[str]) -> list[int]:
    """Left by a script that appends to its file, or by joining files."""
    suspects = body[body.iloc[:, -1] == names[-1]]
    return list(suspects.index[(suspects.iloc[:, 1:] == names[1:]).all(axis=1)])


def _comments(body: pd.DataFrame, names: list[str]) -> list[int]:
    suspects = body[body.iloc[:, 0].str.startswith(("#", "```"))]
    return list(suspects.index[suspects.iloc[:, -1] == ""])


def _footer(body: pd.DataFrame, names: list[str]) -> list[int]:
    """The last rows, where they sum up the others or remark on them."""
    rows = []
    for row, *cells in body.tail(SEARCHED_ROWS)[::-1].itertuples(name=None):
        position, label = next((at, cell) for at, cell in enumerate(cells) if cell)
        column = body.iloc[:, position]
        footnote = " " in label and sum(map(bool, cells)) == 1 < len(names) - 1
        # `mean` is also a kind of pooling, so it takes more than the word.
        summary = _SUMMARY.fullmatch(label) and (
            _NUMBER.fullmatch(column.iloc[0])
            or any(
                not cell and (body.iloc[:, at] != "").mean() > 0.75 for at, cell in enumerate(cells)
            )
            or (column.value_counts() > 1).sum() > 1
        )
        if not (_TOTAL.fullmatch(label) or summary or footnote) or (column == label).sum() > 1:
            break
        rows.append(row)
    return rows[::-1]


def _units(body: pd.DataFrame, names: list[str]) -> list[int]:
    """A first row with no number, of cells that occur nowhere below, above a column of numbers."""
    first, below = body.iloc[0].tolist(), body.iloc[1:]
    if below.empty or not all(map(_UNIT.fullmatch, first)):
        return []
    if any(cell and (below.iloc[:, at] == cell).any() for at, cell in enumerate(first)):
        return []
    pairs = zip(first, below.iloc[0].tolist(), strict=True)
    above_numbers = [cell for cell, under in pairs if _NUMBER.fullmatch(under)]
    dashes = all(not cell.strip("-") for cell in first)
    worded = any(not re.fullmatch(NO_NUMBER, cell) for cell in above_numbers)
    return [body.index[0]] if dashes or worded else []
