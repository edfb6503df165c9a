"""Reading a table from a file, as people and programs really save them."""

import gzip
import io
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from doe_ml.errors import TableError
from doe_ml.tables.infer.names import is_export
from doe_ml.tables.read import formats
from doe_ml.tables.read.cut_off import is_cut_off
from doe_ml.tables.read.header import find_header, table_cells
from doe_ml.tables.read.numbers import with_numbers

MAX_BYTES = 2 * 1024**3

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: str | Path, must_have: Sequence[str] = ()) -> pd.DataFrame:
    """CSV, TSV, Markdown, Excel, JSON Lines or Parquet, told by its content.

    Columns of numbers are numeric and blanks are missing; `None` stays text. The columns named in
    `must_have` locate the header row and the sheet; the caller checks that they are there.
    The index holds the file's own row numbers, and `attrs["notes"]` says what was skipped.
    """
    try:
        return parse(contents(Path(path)), must_have)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None


def contents(path: Path) -> bytes:
    """A file's bytes, unpacked if it is gzipped."""
    try:
        check_size(path.stat().st_size)
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as file:
                data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise TableError(f"it cannot be read ({reason}). Check the path and the file.") from None
    check_size(len(data))
    return data


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"it holds more than the limit of {MAX_BYTES / 1024**3:g} GiB. "
            "Keep only the columns that you need, or save it as Parquet."
        )


def parse(data: bytes, must_have: Sequence[str]) -> pd.DataFrame:
    """What `read_table` gives for a file with these contents."""
    if (frame := _parse(data, must_have)).empty:
        raise TableError("it has no rows of data.")
    return frame


def _parse(data: bytes, must_have: Sequence[str]) -> pd.DataFrame:
    if data.startswith(b"PAR1"):
        return formats.parquet_frame(data)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _from_grids(formats.sheet_grids(data), must_have)
    text = formats.decode(data)
    if not text or text.isspace():
        raise TableError("it is empty.")
    if formats.is_json(text):
        frame = formats.json_frame(text)
        if frame.empty or is_export(frame.columns):
            return frame
        frame = frame.infer_objects()
        return frame.assign(**with_numbers(frame.select_dtypes("str").fillna("")))
    grid = formats.delimited_grid(text)
    if len(grid) < 2 or not is_cut_off(text, grid):
        return _from_grids({"": grid}, must_have)
    cut = f"row {grid.index[-1]} seems cut off. If it is whole, end it with a line break."
    if (frame := _from_grids({"": grid.iloc[:-1]}, must_have)).empty:
        raise TableError(cut)
    frame.attrs["notes"].append(f"Skipped the last row: {cut}")
    return frame


def _from_grids(grids: Mapping[str, pd.DataFrame], must_have: Sequence[str]) -> pd.DataFrame:
    headers = {sheet: find_header(grid, must_have) for sheet, grid in grids.items()}
    # Of the sheets that name the columns, the longest: the others tend to summarise it.
    sheet = max(grids, key=lambda sheet: (headers[sheet][0], len(grids[sheet])))
    named, header = headers[sheet]
    if named < 0:
        raise TableError("it is empty.")
    cells, notes = table_cells(grids[sheet], header)
    if len(grids) > 1:
        notes.insert(0, f'Read the sheet "{sheet}", one of {len(grids)}.')
    frame = with_numbers(cells)
    for name in frame.select_dtypes("number"):
        if is_export(frame.columns) and _spelling_matters(cells[name], frame[name].nunique()):
            frame[name] = cells[name].mask(cells[name] == "")
        elif cells[name].str.endswith("%").any():
            notes.append(f"Read the percentages in {name} as fractions: 85% is 0.85.")
    frame.attrs["notes"] = notes
    return frame


def _spelling_matters(cells: "pd.Series[str]", values: int) -> bool:
    """In a doe export, 1 and 1.0 are two levels, and `10%` is text."""
    spellings = cells[cells != ""].drop_duplicates()
    return len(spellings) > values or bool(spellings.str.endswith("%").any())
