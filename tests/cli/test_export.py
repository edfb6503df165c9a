import csv
import json

import pytest

from doe_ml.campaign.run import run_study
from doe_ml.study.file.load import load_study


@pytest.fixture
def study(tmp_path):
    text = "maximize: y\nfactors: {a: [1, 2], b: [null, x]}\ndesign: factorial"
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path / "study.yaml")


def test_before_any_run_the_plan_is_listed(doe, study):
    header, *rows = doe("export", "study.yaml", text=False).stdout.splitlines(keepends=True)
    assert header == b"trial,stage,replicate,seed,status,a,b,y\n"
    assert [row.split(b",")[4] for row in rows] == [b"pending"] * 4


def test_a_file_has_the_results_and_on_request_their_origin(doe, study):
    run_study(study, lambda a, b: {"y": a / 3 + (b is None), "epochs": 5})
    assert doe("export", "study.yaml", "-o", "out.csv", "--details").stdout == ""
    rows = list(csv.DictReader((study.folder / "out.csv").read_text().splitlines()))
    found = {(row["a"], row["b"]): float(row["y"]) for row in rows}
    assert found == {(str(a), b): a / 3 + (b == "null") for a in (1, 2) for b in ("null", "x")}
    assert rows[0]["epochs"] == "5"
    assert rows[0]["host"]
    assert {"python", "numpy"} <= json.loads(rows[0]["packages"]).keys()
