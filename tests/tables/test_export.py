import csv
import io
import json
import math

import pyarrow.parquet
import pytest

from doe_ml.errors import DoeError
from doe_ml.outputs import TableLedger
from doe_ml.study.file.load import load_study
from doe_ml.study.levels import identity
from doe_ml.study.trials import Outcome
from doe_ml.tables.export import Listing, export_file, write_csv

ODD = [None, "null", True, 1, 1.0, [64, 32], "=cmd()", 'a,\r"b', "a\rb", "é"]
STUDY = load_study(
    {
        "factors": {"size": [1, 2], "odd": {"levels": ODD, "when": {"size": 2}}},
        "maximize": "y",
    }
)
POINTS = [{"size": 1}, *({"size": 2, "odd": level} for level in ODD)]
TRIALS = [STUDY.trials("design", [point])[0] for point in POINTS]
METRICS = {"y": -0.1, "size": 9, "metric.size": 8, "status": 7, "=x": math.nan}
OUTCOMES = {TRIALS[0].id: Outcome("done", METRICS), TRIALS[1].id: Outcome("timeout")}
LISTING = Listing(STUDY, TRIALS, OUTCOMES, running={TRIALS[2].id})


def as_csv(listing):
    write_csv(listing, file := io.StringIO(newline=""))
    return list(csv.DictReader(io.StringIO(file.getvalue(), newline="")))


def test_csv_spells_each_level_its_own_way():
    rows = as_csv(LISTING)
    assert [row["odd"] for row in rows] == [
        *("", "null", '"null"', "true", "1", "1.0", "[64, 32]", "'=cmd()", 'a,\r"b', "a\rb", "é")
    ]
    assert [row["status"] for row in rows[:4]] == ["done", "timeout", "running", "pending"]


def test_no_metric_takes_the_place_of_another_column():
    assert list(as_csv(LISTING)[0].items())[4:] == [
        *(("status", "done"), ("size", "1"), ("odd", ""), ("y", "-0.1"), ("'=x", "nan")),
        *(("metric.size", "8"), ("metric.metric.size", "9"), ("metric.status", "7")),
    ]


def test_an_error_stays_text():
    outcomes = {TRIALS[0].id: Outcome("failed", error="=boom()", seconds=2.5)}
    (row,) = as_csv(Listing(STUDY, TRIALS[:1], outcomes, (), {TRIALS[0].id: ("node", None, "{}")}))
    assert [row[name] for name in ("error", "seconds", "host")] == ["'=boom()", "2.5", "node"]


def test_json_lines_keep_types_and_leave_absent_factors_out(tmp_path):
    export_file(LISTING, path := tmp_path / "out.jsonl", TableLedger(tmp_path / "ledger"))
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert "odd" not in rows[0]
    assert rows[0]["=x"] is None
    assert identity([row["odd"] for row in rows[1:]]) == identity(ODD)


def test_parquet_has_plain_columns_where_it_can_and_json_where_not(tmp_path):
    export_file(LISTING, path := tmp_path / "out.parquet", TableLedger(tmp_path / "ledger"))
    table = pyarrow.parquet.read_table(path)
    assert [str(table[name].type) for name in ("size", "y")] == ["int64", "double"]
    assert json.loads(table.schema.metadata[b"doe.json_columns"]) == ["odd"]
    absent, *cells = table["odd"].to_pylist()
    assert absent is None
    assert identity(list(map(json.loads, cells))) == identity(ODD)


@pytest.mark.parametrize(
    ("name", "message"), [("out.xlsx", "must end in"), ("absent/out.csv", "cannot write")]
)
def test_a_bad_destination_is_refused(tmp_path, name, message):
    with pytest.raises(DoeError, match=message):
        export_file(LISTING, tmp_path / name, TableLedger(tmp_path / "ledger"))
    assert not list(tmp_path.iterdir())
