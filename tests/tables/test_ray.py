"""exports/ray_* are one experiment of Ray 2.61: a toy objective under ASHA, with one error."""

import json
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import doe_ml
from doe_ml.errors import TableError
from doe_ml.tables.load import load_table

EXPORTS = Path(__file__).parent / "exports"


@pytest.fixture
def experiment(tmp_path):
    lines = (EXPORTS / "ray_reports.jsonl").read_text().splitlines(keepends=True)
    for trial, own in groupby(lines, lambda line: json.loads(line)["trial_id"]):
        (folder := tmp_path / "exp" / f"fit_{trial}").mkdir(parents=True)
        (folder / "result.json").write_text("".join(own))
    (broken := tmp_path / "exp/fit_d0836_00007").mkdir()
    config = {"data": "toy", "lr": 0.0746528, "max_seconds": 60, "model": {"block": "bottleneck"}}
    for name, text in {
        "result.json": "",
        "params.json": json.dumps(config),
        "error.txt": "",
    }.items():
        (broken / name).write_text(text)
    return tmp_path / "exp"


@pytest.mark.parametrize(
    ("name", "failed"),
    [
        ("", 1),
        ("ray_reports.jsonl", 0),
        ("ray_dataframe.csv", 0),
        ("ray_results_df.csv", 0),
        ("ray_console.txt", 1),
        ("ray_console_wrapped.txt", 1),
    ],
)
def test_every_form_of_an_experiment_gives_the_same_answer(experiment, name, failed):
    found = doe_ml.analyze(EXPORTS / name if name else experiment, minimize="val_loss")
    best = {key.replace(".", "/"): level for key, level in found.best.settings.items()}
    assert best == {"lr": pytest.approx(9.25321e-4), "max_seconds": 60, "model/block": "bottleneck"}
    assert (found.trials.used, found.trials.pruned, found.trials.failed) == (7, 16, failed)
    assert (found.factors[0].name, found.factors[0].verdict) == ("lr", "active")


def test_a_folders_curves_estimate_the_final_scores(experiment):
    results = load_table(experiment, minimize="val_loss")
    truth = [
        0.55 + 0.25 * (np.log10(one["lr"]) + 3) ** 2 + 0.05 * (one["model/block"] == "basic")
        for one in results.space.decode(results.coded[results.pruned])
    ]
    assert results.stand_ins[results.pruned] == pytest.approx(truth, rel=0.07)


def test_a_running_experiment_counts_its_live_trials_as_unfinished(experiment):
    file = experiment / "fit_d0836_00000/result.json"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:2]) + '{"val_loss": 0.')
    trial = json.dumps({"relative_logdir": file.parent.name, "status": "RUNNING"})
    (experiment / "experiment_state-1.json").write_text(json.dumps({"trial_data": [[trial, ""]]}))
    results = load_table(experiment, minimize="val_loss")
    assert (results.succeeded.sum(), results.pruned.sum()) == (6, 16)
    assert "Left out as unfinished (running): row d0836_00000." in [n.text for n in results.notes]


def test_what_cannot_be_read_of_a_folder_is_named(experiment):
    with pytest.raises(TableError, match="holds the Ray Tune experiments exp"):
        load_table(experiment.parent, minimize="val_loss")
    with pytest.raises(TableError, match="not a Ray Tune experiment's"):
        load_table(experiment / "fit_d0836_00000", minimize="val_loss")
    file = experiment / "fit_d0836_00000/result.json"
    file.write_text(file.read_text().replace('"max_seconds": 30', '"max_seconds": 45', 1))
    with pytest.raises(TableError, match="max_seconds changes during the trial d0836_00000"):
        load_table(experiment, minimize="val_loss")
    file.write_text("{broken\n")
    with pytest.raises(TableError, match=r"fit_d0836_00000/result\.json: line 1 is not valid JSON"):
        load_table(experiment, minimize="val_loss")


@pytest.mark.parametrize(
    ("start", "end", "encoding"),
    [("", "\r\n", "utf-16"), ("\x1b[36m", "\x1b[0m\n", "utf-8"), ("[job 12] ", "\n", "utf-8")],
)
def test_the_console_as_a_log_holds_it(tmp_path, start, end, encoding):
    for name in ("ray_console.txt", "ray_console_wrapped.txt"):
        lines = (EXPORTS / name).read_text(encoding="utf-8").splitlines()
        (tmp_path / "log").write_bytes(
            "".join(start + line + end for line in lines).encode(encoding)
        )
        logged, clean = (
            load_table(p, minimize="val_loss") for p in (tmp_path / "log", EXPORTS / name)
        )
        assert logged.space == clean.space
        np.testing.assert_array_equal(logged.response, clean.response)


def test_a_console_table_that_hides_trials_is_refused():
    with pytest.raises(TableError, match=r"14 more trials not shown.*experiment's folder"):
        load_table(EXPORTS / "ray_console_cut.txt", minimize="val_loss")


def trials(**columns):
    frame = pd.DataFrame(product([1e-3, 1e-2, 0.1], [2, 5]), columns=["config/lr", "config/epochs"])
    return frame.assign(loss=[0.5, 0.4, 0.2, 0.3, 0.9, 0.8], **columns)


@pytest.mark.parametrize("reports", [1, 3])
def test_a_length_that_a_setting_gave_is_no_pruning(reports):
    found = doe_ml.analyze(
        trials(training_iteration=np.array([2, 5, 2, 5, 2, 1]) * reports), minimize="loss"
    )
    assert found.best.settings == {"lr": 0.01, "epochs": 2} and found.trials.pruned == 1


def test_a_short_run_with_the_best_score_is_passed_over_aloud():
    frame = trials(training_iteration=[9, 9, 4, 9, 9, 7]).rename(
        columns={"config/epochs": "config/k"}
    )
    found = doe_ml.analyze(frame, minimize="loss")
    assert found.best.settings == {"lr": 0.01, "k": 5}
    (text,) = (note.text for note in found.warnings if note.code == "passed_over")
    assert "0.2 in row 2" in text and "--no-pruning" in text
    assert doe_ml.analyze(frame, minimize="loss", pruning=False).best.settings["k"] == 2


def test_a_logged_value_does_not_hide_the_setting_of_its_name():
    frame = trials(lr=np.linspace(0, 1e-4, 6))
    for factors in (None, "lr"):
        space = load_table(frame, minimize="loss", factors=factors).space
        assert (space.names[0], space.factors[0].domain.levels) == ("lr", (1e-3, 1e-2, 0.1))
