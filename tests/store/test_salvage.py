import json

import pytest

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.store.paths import Layout
from doe_ml.store.reader import read_stored
from doe_ml.study.file.load import load_study


def finished(folder, trials, **keys):
    study = {"factors": {"a": list(range(trials))}, "maximize": "y", "design": "factorial"}
    (path := folder / "s.yaml").write_text(json.dumps(study | keys))
    doe_ml.tell(path, [row | {"y": row["a"] / 7} for row in doe_ml.ask(path)])
    return load_study(path), Layout.beside(path).database


@pytest.mark.parametrize("keys", [{}, {"fixed": {"data": "a/long/path/to/the/data.csv"}}])
@pytest.mark.parametrize("trials", [4, 100])
def test_a_few_bytes_cut_off_cost_no_result(tmp_path, caplog, trials, keys):
    study, file = finished(tmp_path, trials, **keys)
    before = read_stored(study)
    file.write_bytes(cut := file.read_bytes()[:-20])
    assert read_stored(study) == before
    assert read_status(study).trials.done == trials
    assert file.read_bytes() == cut
    assert doe_ml.ask(study.path) == []
    assert file.with_name("results.damaged-1.sqlite").read_bytes() == cut
    assert f"kept as results.damaged-1.sqlite. Results recovered: {trials}." in caplog.text
    assert read_stored(study) == before


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: data[:-100],
        lambda data: data[:-5000],
        lambda data: data[:-4096] + b"\xff" * 4096,
    ],
)
def test_only_what_is_lost_is_asked_for_again(tmp_path, harm):
    study, file = finished(tmp_path, 200)
    before = read_stored(study).outcomes
    file.write_bytes(harm(file.read_bytes()))
    again = {row["trial"] for row in doe_ml.ask(study.path)}
    assert 0 < len(again) < 100
    assert read_stored(study).outcomes == {k: v for k, v in before.items() if k not in again}
