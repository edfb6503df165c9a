"""The last table of trials in what Ray Tune printed."""

import re
from itertools import takewhile

import pandas as pd

from doe_ml.errors import TableError
from doe_ml.tables.read.formats import check_shape, decode
from doe_ml.tables.read.header import check_distinct
from doe_ml.tables.read.numbers import with_numbers

_HEADER = re.compile(r"[|│] *Trial name[ |]+status\b", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_RULE = re.compile(r"[-+|:─├┤╰╯ ]*")
_HIDDEN = re.compile(r"\d+ more (trials not shown|[A-Z]+)")


def is_console(data: bytes) -> bool:
    text = data.replace(b"\0", b"") if b"\0" in data[:4] else data  # UTF-16, from PowerShell
    # The bar, or a byte of the drawn one in either encoding.
    return b"Trial name" in text and bool(re.search(rb"[|\x82\x02%] *Trial name[ |]+status", text))


def console_frame(data: bytes) -> pd.DataFrame:
    lines = [line.strip() for line in _COLOUR.sub("", decode(data)).split("\n")]
    top = max((at for at, line in enumerate(lines) if _HEADER.search(line)), default=0)
    # A job's log may put a time or a name before each line.
    start = found.start() if (found := _HEADER.search(lines[top])) else 0
    after = [(at, line[start:]) for at, line in enumerate(lines[top:], top + 1) if line]
    table = list(takewhile(lambda row: row[1].startswith(tuple("|│+├╰")), after))
    if hidden := _HIDDEN.search(" ".join(line for _, line in after[: len(table) + 2])):
        raise TableError(
            f'its last table of trials is incomplete ("{hidden[0]}"). '
            "Give the experiment's folder instead."
        )
    rule = next((at for at, (_, line) in enumerate(table) if _RULE.fullmatch(line)), 1)
    rows = {at: line for at, line in table[rule:] if not _RULE.fullmatch(line)}
    if not rows:
        raise TableError("its last table of trials has no rows.")
    heading = [line for _, line in table[:rule]]
    cells = _cells([*heading, *rows.values()])
    # Long names run on in a second line.
    names = ["".join(parts) for parts in zip(*cells[:rule], strict=True)]
    check_distinct(names)
    check_shape(len(rows), len(names))
    index = pd.Index(list(rows), name="row")
    frame = with_numbers(pd.DataFrame(cells[rule:], index, names, dtype=str))
    frame.attrs["notes"] = [f"Read the table at line {top + 1}, whose numbers Ray has rounded."]
    return frame


def _cells(lines: list[str]) -> list[list[str]]:
    """Split at the bars or, where Ray prints none, at three blanks that run through all lines."""
    inner = [line[1:].rstrip("|│") for line in lines]
    if "|" in inner[0]:
        cells = [[cell.strip() for cell in line.split("|")] for line in inner]
        if len(set(map(len, cells))) > 1:
            raise TableError("the rows of its last table of trials do not line up.")
        return cells
    width = max(map(len, inner))
    columns = zip(*(line.ljust(width) for line in inner), strict=True)
    used = "".join(" " if set(column) == {" "} else "x" for column in columns)
    spans = [found.span() for found in re.finditer(r"x+( {1,2}x+)*", used)]
    return [[line[start:end].strip() for start, end in spans] for line in inner]
