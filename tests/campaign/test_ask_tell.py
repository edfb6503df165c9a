import csv
import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import pandas as pd
import pytest

import doe_ml
from doe_ml.campaign.status import list_trials, read_status
from doe_ml.errors import DoeError, StoreError, TableError
from doe_ml.store.database import reading
from doe_ml.store.paths import Layout
from doe_ml.store.writer import writing
from doe_ml.study.file.load import load_study

GRID = {
    "factors": {"lr": [0.000123456, 0.5], "opt": ["=sgd", None], "wide": [True, False]},
    "fixed": {"layers": [64, 32]},
    "maximize": "y",
    "design": "factorial",
}
REFINING = {
    "factors": {"x": {"low": 0, "high": 1}, "z": {"low": 0, "high": 1}},
    "maximize": "y",
    "design": "ccd",
    "budget": 22,
    "refine": {"method": "quadratic", "batch": 2},
    "confirm": 3,
}


def smooth(x, z, seed, **_):
    return -((x - 0.3) ** 2) - (z - 0.6) ** 2 + random.Random(seed).gauss(0, 0.01) * x


@pytest.fixture
def study(tmp_path):
    (path := tmp_path / "study.yaml").write_text(json.dumps(GRID))
    return path


@pytest.fixture
def rows(study):
    return [row | {"y": n / 8 + 0.01, "loss": -n} for n, row in enumerate(doe_ml.ask(study))]


def stored(study):
    rows = list_trials(load_study(study)).rows()
    return [(row["status"], row.get("y"), row.get("loss")) for row in rows]


def tell_text(study, text):
    (table := study.with_name("results.csv")).write_text(text)
    return doe_ml.tell(study, table)


def test_all_stages_give_what_a_run_gives(study, tmp_path):
    for path in (study, twin := tmp_path / "twin.yaml"):
        path.write_text(json.dumps(REFINING))
    stages = set()
    while rows := doe_ml.ask(study):
        assert doe_ml.ask(study) == rows
        stages.add(rows[0]["stage"])
        doe_ml.tell(study, [{"trial": row["trial"], "y": smooth(**row)} for row in rows[::-2]])
    assert stages == {"design", "refine", "probe", "confirm"}
    assert read_status(load_study(study)).state == "finished"
    assert doe_ml.analyze(study).to_dict() == doe_ml.run(twin, smooth).to_dict()


def test_the_commands_speak_csv(doe, study):
    header, *lines = doe("ask", study).stdout.splitlines()
    assert header == "trial,stage,replicate,seed,lr,opt,wide,layers"
    assert {row[5] for row in csv.reader(lines)} == {"'=sgd", "null"}
    filled = "\n".join([f"{header},y", *(f"{line},{n}" for n, line in enumerate(lines))])
    assert "finished" in doe("tell", study, "/dev/stdin", input=filled).stdout
    assert doe("ask", study).stdout == f"{header}\n"


def test_a_full_disk_under_standard_output_is_an_error(doe, study):
    with Path("/dev/full").open("w") as full:
        done = doe("ask", study, status=2, capture_output=False, stdout=full, stderr=PIPE)
    assert done.stderr == "error: cannot write the table: No space left on device.\n"


def spreadsheet(frame, path):
    shown = frame.assign(lr=frame["lr"].map("{:.2E}".format).str.replace(".", ","))
    shown = shown.assign(wide=frame["wide"].astype(str).str.upper()).rename(columns={"y": " Y"})
    shown.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame[::-1].to_csv(path, sep="\t", index=False, encoding="utf-16"),
        lambda frame, path: frame.to_excel(path, index=False),
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda frame, path: frame.set_index("trial").to_parquet(path),
        lambda frame, path: pd.concat([frame, frame]).to_csv(path, index=False),
        spreadsheet,
    ],
)
def test_a_table_as_people_save_it_is_stored_once(study, rows, tmp_path, save):
    save(pd.DataFrame(rows), path := tmp_path / "results.xlsx")
    assert (doe_ml.tell(study, path).stored, doe_ml.tell(study, path).stored) == (8, 0)
    assert stored(study) == [("done", row["y"], row["loss"]) for row in rows]
    assert list_trials(load_study(study)).metrics.keys() == {"y", "loss"}


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl", "all.parquet"])
def test_an_export_can_be_told_to_a_copy(doe, study, rows, tmp_path, name):
    rows[0] |= {"y": math.nan}
    doe_ml.tell(study, rows[:5])
    doe("export", study, "--details", "-o", name)
    (copy := tmp_path / "copy.yaml").write_text(study.read_text())
    assert [doe_ml.tell(path, tmp_path / name).stored for path in (study, copy)] == [0, 5]
    assert stored(copy)[1:] == stored(study)[1:]
    assert stored(copy)[0][0] == "failed"


def test_failures_are_stored_and_blanks_wait(study, rows):
    cells = ["0.5,", "nan,", "inf,", ",TIMEOUT", "0.9,crashed", ",", ",pending", "0.7,pending"]
    lines = [f"{row['trial']},{cell}" for row, cell in zip(rows, cells, strict=True)]
    receipt = tell_text(study, "\n".join(["trial,y,status", *lines]))
    assert (receipt.stored, receipt.failed, receipt.blank, receipt.pending) == (6, 4, 2, 2)
    assert [status for status, *_ in stored(study)] == [
        *("done", "failed", "failed", "timeout", "crashed", "pending", "pending", "done")
    ]
    assert len(doe_ml.ask(study, retry_failed=True)) == 6
    assert doe_ml.tell(study, rows[1:7]).pending == 0


def test_nan_in_json_lines_is_a_failure(study, rows):
    told = zip(rows, [math.nan, None, 1], strict=False)
    tell_text(study, "\n".join(json.dumps({"trial": row["trial"], "y": y}) for row, y in told))
    assert [status for status, *_ in stored(study)[:3]] == ["failed", "pending", "done"]


@pytest.mark.parametrize(
    ("index", "change", "message"),
    [
        (0, {"y": 0.02}, r"row 9: \w+ has y 0.02 here, but 0.01 in the store"),
        (0, {"status": "failed"}, "the status failed here, but done in the store"),
        (1, {"loss": 7}, "loss 7 here, but -1 in row 2"),
        (1, {"trial": "tmistyped"}, "tmistyped is not a trial of this study"),
        (1, {"trial": None}, "row 9 names no trial"),
        (1, {"lr": 0.3}, r"lr is 0.3, but \w+ has"),
        (1, {"seed": 42}, "seed is 42"),
        (1, {"layers": [64]}, r"layers is \[64\]"),
        (1, {"y": "good"}, "y is good, which is not a number"),
        (1, {"y": True}, "y is true, which is not a number"),
        (1, {"status": "faild"}, "Did you mean failed"),
    ],
)
def test_one_bad_row_keeps_the_whole_table_out(study, rows, index, change, message):
    doe_ml.tell(study, rows[:1])
    before = stored(study)
    with pytest.raises(TableError, match=message):
        doe_ml.tell(study, [*rows, rows[index] | change])
    assert stored(study) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [("lr,y\n0.5,1", "no column named trial"), ("trial,yy\nt1,1", "no column named y.*mean yy")],
)
def test_a_missing_column_is_named(study, text, message):
    with pytest.raises(TableError, match=rf"results\.csv: .*{message}"):
        tell_text(study, text)


def test_jobs_may_tell_at_once_but_not_during_a_run(study, rows):
    with writing(Layout.beside(study)), pytest.raises(StoreError, match="already running"):
        doe_ml.tell(study, rows)
    with ThreadPoolExecutor(8) as jobs:
        receipts = list(jobs.map(lambda row: doe_ml.tell(study, [row]), rows))
    assert sorted(receipt.pending for receipt in receipts) == list(range(8))


def test_a_run_takes_over_where_telling_stopped(study, rows):
    doe_ml.tell(study, rows[:6])
    calls = []
    assert doe_ml.run(study, lambda **settings: calls.append(settings) or 1).trials.used == 8
    assert len(calls) == 2
    assert doe_ml.ask(study) == []
    with pytest.raises(StoreError, match="the function changed"):
        doe_ml.run(study, lambda **settings: 2)


def test_a_study_of_only_failures_is_not_called_finished(study, rows):
    with pytest.raises(DoeError, match="all 8 trials failed"):
        doe_ml.tell(study, pd.DataFrame(rows).assign(y=math.inf))
    with pytest.raises(DoeError, match="all 8 trials failed"):
        doe_ml.ask(study)


def test_a_table_without_a_required_metric_is_refused_whole(study, rows):
    study.write_text(json.dumps(GRID | {"require": ["latency <= 2"]}))
    with pytest.raises(TableError, match="no row has a number for latency"):
        doe_ml.tell(study, rows)
    with pytest.raises(TableError, match="latency is 12 ms, not a number"):
        doe_ml.tell(study, [row | {"latency": "12 ms"} for row in rows])
    assert {status for status, *_ in stored(study)} == {"pending"}
    doe_ml.tell(study, [row | {"Latency": n} for n, row in enumerate(rows)])
    assert doe_ml.analyze(study).best.observed == pytest.approx(rows[2]["y"])


def test_telling_again_adds_a_metric_even_a_new_objective(study, rows):
    doe_ml.tell(study, [{"trial": row["trial"], "y": row["y"]} for row in rows])
    assert doe_ml.tell(study, rows).stored == 8
    assert stored(study) == [("done", row["y"], row["loss"]) for row in rows]
    study.write_text(json.dumps(GRID | {"maximize": "auc"}))
    doe_ml.tell(study, [{"trial": row["trial"], "auc": 0.5} for row in rows])
    assert stored(study) == [("done", row["y"], row["loss"]) for row in rows]


def test_the_early_value_of_a_running_trial_is_no_result(study, rows):
    words = ["RUNNING", "PREEMPTED", "CANCELLED", "pending"]
    doe_ml.tell(study, [row | {"status": word} for row, word in zip(rows, words, strict=False)])
    assert [status for status, *_ in stored(study)[:4]] == ["pending", "pending", "failed", "done"]
    with pytest.raises(TableError, match="--replace corrects it"):
        doe_ml.tell(study, rows)


def test_a_diverged_value_is_a_failure_however_often_it_is_told(study, rows):
    assert doe_ml.tell(study, rows[0] | {"y": 1e200}).failed == 1
    assert doe_ml.tell(study, rows[0] | {"y": 1e200}).known == 1


def test_results_that_are_no_rows_are_refused(study):
    with pytest.raises(TableError, match="must be a mapping"):
        doe_ml.tell(study, [0.5, 0.7])


@pytest.mark.parametrize(
    ("header", "cells", "end", "told"),
    [
        ("y", "0.8", "0.", 2),
        ("y", "0.8", "1.5e-", 2),
        ("y", "0.9866666666666667", "0.98", 3),
        ("y", "0.9333", "1.0000", 3),
        ("y", "1.5e-05", "2e-05", 3),
        ("y", "0.8", "0.93", 3),
        ("y", "12.5", "1", 2),
        ("y,loss", "0.8,1", "0.8", 2),
        ("y", "0.81", "0.8", 2),
        ("y", "0.81", "0.8\n", 3),
        ("y", "0.8", "0.\n", 3),
    ],
)
def test_a_row_that_is_cut_off_waits_for_its_end(study, rows, header, cells, end, told):
    first, second, last = (row["trial"] for row in rows[:3])
    start = f"trial,{header}\n{first},{cells}\n{second},{cells}\n{last},"
    receipt = tell_text(study, start + end)
    assert (receipt.stored, "cut off" in str(receipt.notes)) == (told, told == 2)
    if told == 2:
        tell_text(study, f"{start}0.85\n")
        assert stored(study)[2][:2] == ("done", 0.85)


def test_a_short_number_waits_below_many_long_ones_or_at_the_end_of_a_buffer(study, rows):
    *above, last = (row["trial"] for row in rows[:6])
    long = "trial,y\n" + "".join(f"{trial},{2 / 3}\n" for trial in above) + f"{last},0.9"
    assert "may be cut off" in str(tell_text(study, long).notes)
    with pytest.raises(TableError, match="row 2 may be cut off"):
        tell_text(study, "trial,y" + f"\n{last},0.9".rjust(4096 - len("trial,y")))
    assert last in [row["trial"] for row in doe_ml.ask(study)]


def test_a_mistyped_result_is_corrected_and_kept(doe, study, rows):
    doe_ml.tell(study, rows)
    study.with_name("fix.csv").write_text(f"trial,y\n{rows[1]['trial']},7\n")
    assert "Corrections among them: 1" in doe("tell", study, "fix.csv", "--replace").stdout
    assert stored(study)[1] == ("done", 7, -1)
    with reading(Layout.beside(study)) as database:
        earlier = database.execute("SELECT metrics FROM attempts WHERE NOT counts").fetchall()
    assert [json.loads(metrics)["y"] for (metrics,) in earlier] == [rows[1]["y"]]
    with pytest.raises(TableError, match="in row 1"):
        doe_ml.tell(study, [rows[0], rows[0] | {"y": 3}], replace=True)


def test_a_result_that_was_withdrawn_never_counts_again(study, rows):
    doe_ml.tell(study, rows)
    doe_ml.tell(study, {"trial": rows[0]["trial"], "status": "failed"}, replace=True)
    assert len(doe_ml.ask(study, retry_failed=True)) == len(doe_ml.ask(study)) == 1


def test_a_told_error_is_masked_before_it_is_cut(study, rows, monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", token := "q7Zr1xv9Lm42Tk8wPd30")
    doe_ml.tell(study, rows[0] | {"status": "failed", "error": "no " * 330 + token})
    assert token[:8].encode() not in Layout.beside(study).database.read_bytes()
