"""A file's bytes as a grid of text or, where the format keeps types, as a frame.

Either is indexed by the file's own row numbers, counted from 1.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import chardet
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.tables.infer.names import is_export

MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 100_000

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BINARY = re.compile("[\x00-\x08\x0e-\x1a]")
_NOT_JSON = re.compile(r"^(```|//|#).*", re.MULTILINE)  # code fences and comments
_MARKDOWN_RULE = re.compile(r"^(?=.*\|)[ |:]*-[ |:-]*\r?$", re.MULTILINE)


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            f"the table has {rows:,} rows and {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. "
            "Keep only the rows and columns that you need."
        )


def decode(data: bytes) -> str:
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding="cp1252"
    )
    text = data.decode(found["encoding"] or "utf-8", errors="backslashreplace")
    if len(_BINARY.findall(text, 0, 1000)) > 10:
        raise TableError("it is not text, Excel or Parquet. Save it as CSV, encoded in UTF-8.")
    return text


def delimited_grid(text: str) -> pd.DataFrame:
    """CSV with any usual separator, or a Markdown table."""
    text = text.replace("\0", "")
    if _MARKDOWN_RULE.search(text[:SAMPLE_CHARACTERS]):
        return _markdown_grid(text)
    widths = {separator: _widths(text[:SAMPLE_CHARACTERS], separator) for separator in "\t;,|"}
    separator = max(widths, key=lambda separator: _agreement(widths[separator]))
    # The sample may end inside a very long first line.
    width = max([*widths[separator], text.partition("\n")[0].count(separator) + 1])
    check_shape(text.count("\n"), width)
    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        problem = str(error).rpartition("error: ")[2].strip()
        raise TableError(
            f"its rows do not line up ({problem}). Look there for a stray quote, or for a cell "
            f"that holds {separator!r} and is not in quotes."
        ) from None
    return _numbered(grid)


def sheet_grids(data: bytes) -> dict[str, pd.DataFrame]:
    """Every sheet of a workbook, by name."""
    from python_calamine import CalamineError, CalamineWorkbook

    grids = {}
    merges = b"opendocument" not in data[:100]  # calamine cannot read those of an .ods file
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
            check_shape(sheet.total_height, sheet.total_width)
            rows = sheet.to_python(skip_empty_area=False)
            cells = [[_cell_text(cell) for cell in row] for row in rows]
            # Cells merged downwards give their level to each row.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in cells[top + 1 : bottom + 1]:
                    row[left : left + 1] = cells[top][left : left + 1]
            grids[name] = _numbered(pd.DataFrame(cells, dtype=str))
    except CalamineError as error:
        raise TableError(
            f"it cannot be opened as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None
    return grids


def parquet_frame(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        frame = (table := file.read()).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"it cannot be read as Parquet ({error}). Save it again.") from None
    for name in (one.name for one in table.schema if pa.types.is_struct(one.type)):
        # Parquet gives each dictionary the keys of all, and pandas then makes floats of integers.
        whole = (cell or {} for cell in table[name].to_pylist())
        frame[name] = [{key: x for key, x in cell.items() if x is not None} for cell in whole]
    if listed := (file.schema_arrow.metadata or {}).get(b"doe.json_columns"):
        # Text in an export is exact, and a column that mixes types holds JSON.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), object))
        for name in json.loads(listed):
            cells = [json.loads(cell) if isinstance(cell, str) else cell for cell in frame[name]]
            frame[name] = pd.Series(cells, dtype=object)
    return _numbered(index_as_columns(frame))


def is_json(text: str) -> bool:
    return "".join(_NOT_JSON.sub("", text[:1000]).split()).startswith(("{", "[{"))


def json_frame(text: str) -> pd.DataFrame:
    """JSON Lines, or one array of objects. Inner objects become columns such as `config.lr`."""
    text = _NOT_JSON.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    if text.lstrip().startswith("["):
        records = {at: _object(one, at) for at, one in enumerate(_json(text, 1), 1)}
    else:
        records = dict(json_lines(text))
    rows = list(records.values())
    if rows and not is_export(rows[0]):  # there, an object is a level
        rows = list(map(flattened, rows))
    check_shape(len(rows), len(set().union(*rows)))
    return pd.DataFrame(rows, index=pd.Index(list(records), name="row"), dtype=object)


def json_lines(text: str, growing: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. A `growing` log may end in a line that is not yet whole."""
    check_shape(text.count("\n"), 1)
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, _object(_json(line, number), number)
        except TableError:
            if not growing or number < len(lines):
                raise


def flattened(record: dict[str, Any], separator: str = ".") -> dict[str, Any]:
    """The record with the entries of inner objects under keys such as `config.lr`."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            inner = flattened(value, separator)
            flat |= {f"{key}{separator}{name}": cell for name, cell in inner.items()}
        else:
            flat[key] = value
    return flat


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with each named level of its index as a column, as `groupby` leaves factors."""
    named = [name for name in frame.index.names if name not in (None, "row", *frame.columns)]
    return frame.reset_index(named) if named else frame


def _widths(sample: str, separator: str) -> list[int]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    return [len(row) for row in islice(rows, SAMPLE_ROWS)]


def _agreement(widths: list[int]) -> tuple[int, int]:
    """How many rows a separator splits alike, and into how many cells."""
    counts = Counter(width for width in widths if width > 1)
    return max(((count, width) for width, count in counts.items()), default=(0, 0))


def _markdown_grid(text: str) -> pd.DataFrame:
    rows = {
        number: [cell.strip(" *`") for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))]
        for number, line in enumerate(text.split("\n"), 1)
        if "|" in line and not _MARKDOWN_RULE.match(line)
    }
    grid = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="row"), dtype=str)
    return grid.fillna("")


def _cell_text(cell: object) -> str:
    # A workbook stores every number as a float.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise TableError(
            f"line {first_line + error.lineno - 1} is not valid JSON ({error.msg}, at character "
            f"{error.colno}). JSON Lines has one whole object on each line."
        ) from None


def _object(record: Any, row: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise TableError(f'row {row} is not a JSON object such as {{"lr": 0.1, "y": 2}}.')
    return record
