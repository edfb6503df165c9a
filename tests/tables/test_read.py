import gzip

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.errors import TableError
from doe_ml.tables.read import file as read
from doe_ml.tables.read import formats
from doe_ml.tables.read.file import read_table

CLEAN = """model,lr,steps,y
réseau,0.001,1000,0.5
réseau,0.01,20000,-1234.25
tree,0.001,20000,0.75
tree,0.01,1000,0.125
"""
EXPECTED = {
    "model": ["réseau", "réseau", "tree", "tree"],
    "lr": [0.001, 0.01, 0.001, 0.01],
    "steps": [1000, 20000, 20000, 1000],
    "y": [0.5, -1234.25, 0.75, 0.125],
}
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
MARKDOWN = "\n".join(f"| {row.replace(',', ' | ')} |" for row in [HEADER, "--,-:,:-,--", *ROWS])
JSON_LINES = pd.DataFrame(EXPECTED).to_json(orient="records", lines=True)

SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1000", "1.000").replace("20000", "20.000"),
    "thousands commas": CLEAN.replace("1000", '"1,000"').replace("-1234.25", '"-1,234.25"'),
    "percent": CLEAN.replace("0.75", "75%"),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Results of March\nmetric,y\n\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "units": "\n".join([HEADER, ",,(count),%", *ROWS]),
    "total": CLEAN + "Total,,42000,3\n",
    "mean": CLEAN + "Mean,,,3\n",
    "footnote": CLEAN + "\nAll runs on one GPU\n",
    "comment": "\n".join([HEADER, *ROWS[:2], "# second day", *ROWS[2:]]),
    "empty rows": CLEAN.replace("\n", "\n,,,\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header again": "\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "markdown": f"Some results:\n\n{MARKDOWN}\n",
    "json lines": JSON_LINES,
    "json lines in a fence": f"```json\n{JSON_LINES}```\n",
    "json numbers as text": JSON_LINES.replace("0.001", '"0.001"').replace("0.01", '"0.01"'),
    "json array": pd.DataFrame(EXPECTED).to_json(orient="records", indent=2),
    "parquet": pd.DataFrame(EXPECTED).to_parquet(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, must_have=("y",)):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, must_have)

    return save


@pytest.mark.parametrize("must_have", [(), ("Y ",)])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, way, must_have):
    frame = saved(SAVED[way], must_have)
    assert frame.to_dict("list") == EXPECTED
    assert frame["steps"].dtype == "int64"


def test_rows_keep_their_numbers_and_skipped_ones_are_named(saved):
    frame = saved("Title\n\n" + SAVED["total"])
    assert list(frame.index) == [4, 5, 6, 7]
    assert frame.attrs["notes"] == ["Skipped row 8: a total or a footnote."]


def test_none_is_text_and_a_blank_is_missing(saved):
    frame = saved("depth,region,y\nNone,NA,1\n3,EU,NA\n5,,2\n")
    assert list(frame["depth"]) == ["None", "3", "5"]
    assert list(frame["region"].fillna("blank")) == ["NA", "EU", "blank"]
    assert list(frame["y"].fillna(-1)) == [1, -1, 2]


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ('x,y\n"64,32",0.5\n"128,64",0.6\n', ["64,32", "128,64"]),
        ("x;y\n1,250;1\n2,500;2\n", ["1,250", "2,500"]),
        ("x;y\nNone;0,5\n0,1;0,6\n0,2;0,7\n", ["None", "0.1", "0.2"]),
        ("x,y\nmax,1\nsum,2\nmean,3\n", ["max", "sum", "mean"]),
        ("x,y\nmax,1\nmax,2\nmean,3\nmean,4\n", ["max", "max", "mean", "mean"]),
    ],
)
def test_levels_that_resemble_something_else_stay_levels(saved, text, cells):
    assert list(saved(text)["x"]) == cells


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=8))
def test_floats_are_read_to_the_last_bit(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("floats") / "table.csv"
    path.write_text("x,y\n" + "".join(f"a,{number!r}\n" for number in numbers))
    assert list(read_table(path)["y"]) == numbers


def test_a_workbook_gives_the_sheet_with_the_response_and_fills_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for line in range(20):
        book.active.append(["note", line])
    sheet = book.create_sheet("runs")
    for row in [["March"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        sheet.append(row)
    sheet.merge_cells("A4:A5")
    book.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx", ["y"])
    assert frame.to_dict("list") == EXPECTED
    assert list(frame.index) == [4, 5, 6, 7]


def test_inner_json_objects_become_columns(saved):
    assert saved('{"config": {"lr": 1}, "y": 2}').to_dict("list") == {"config.lr": [1], "y": [2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "is empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "row 1 holds only numbers"),
        ("x,x,y\n1,2,3\n", 'more than one column is named "x"'),
        ("x,y\n1,2\n1,2,5\n3,4\n", "row 3 has more cells"),
        ("x,y\n" + "1,2\n" * 300 + "1,2,5\n", "line 302"),
        ('x,y\n"a,1\nb,2\n', "stray quote"),
        ('{"y": 1}\n{"y": \n', "line 2 is not valid JSON"),
        ('{"y": 1}\n[2]\n', "row 2 is not a JSON object"),
        (b"PAR1 cut short", "as Parquet"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_file_gets_its_name_and_the_cause(saved, content, message):
    with pytest.raises(TableError, match=f"table.csv: .*{message}"):
        saved(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TableError, match=r"absent\.csv.*No such file"):
        read_table(tmp_path / "absent.csv")


def test_limits_hold_also_after_unpacking(saved, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 3)
    with pytest.raises(TableError, match="the limits are 3 rows"):
        saved(CLEAN)
    monkeypatch.setattr(read, "MAX_BYTES", 1000)
    with pytest.raises(TableError, match="more than the limit"):
        saved(gzip.compress(CLEAN.encode() * 100))
