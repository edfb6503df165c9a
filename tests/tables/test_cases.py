"""Tables in the shapes of real exports, with invented values and known answers."""

import csv
import io
import json
import re
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import doe_ml
from doe_ml.cli.app import app
from doe_ml.report.figures.importance import importance_figures
from doe_ml.study.levels import identity

HERE = Path(__file__).parent
# The file, its goal, its factors with the leading one first, and some of the best settings.
CASES = {
    "optuna_tpe.csv": ("maximize value", "lr aug dropout i1 i2 i3 wd width", {"aug": True}),
    "cases/optuna_level_always_pruned.csv": ("maximize value", "arch act", {"arch": "large"}),
    "cases/ray_asha.csv": ("minimize loss", "lr batch_size momentum", {"batch_size": 64}),
    "cases/ray_console.txt": ("minimize loss", "dropout lr", {"dropout": 0.1, "lr": 1e-4}),
    "cases/wandb_export.csv": (
        "maximize val_accuracy",
        "learning_rate batch_size optimizer",
        {"optimizer": "adam"},
    ),
    "cases/wandb_dict_cells.csv": ("maximize val_acc", "lr opt", {"lr": 0.001, "opt": "adam"}),
    "cases/ax_summary.csv": ("minimize loss", "x1 x2", {"x1": 0.330196702873}),
    "cases/mlflow_export.csv": (
        "maximize cv_score",
        "max_depth alpha",
        {"alpha": 0.01, "max_depth": -1},
    ),
    "cases/cv_int_and_float.csv": (
        "maximize score",
        "max_depth max_features",
        {"max_depth": 3, "max_features": 1.0},
    ),
    "cases/cv_negated_loss.csv": (
        "minimize log_loss",
        "max_depth min_samples_leaf",
        {"max_depth": 2},
    ),
    "cases/long_names_and_failures.csv": (
        "maximize exact_match",
        "model temperature prompt",
        {"temperature": 0.0},
    ),
    "cases/out_of_memory.csv": ("maximize accuracy", "width batch_size optimizer", {"width": 1024}),
    "cases/eight_models.csv": ("maximize auc", "model dataset", {"model": "XGBoost"}),
}
EXPORTS = [name for name in CASES if re.search(r"(optuna_l|ray|wandb|ax|mlflow|cv)\w*\.csv", name)]


def analysed(name, data=None):
    goal, response = CASES[name][0].split()
    return doe_ml.analyze(HERE / name if data is None else data, **{goal: response})


def as_frame(name):
    if name.endswith(".csv"):
        return pd.read_csv(HERE / name)
    frame = pd.read_csv(HERE / name, sep=r"\s*\|\s*", skiprows=1, engine="python")
    return frame.iloc[:, 1:-1]  # with its rules as blank rows


def gist(found):
    verdicts = [(factor["name"], factor["verdict"]) for factor in found["factors"]]
    best = {
        k: pytest.approx(x) if type(x) is float else x for k, x in found["best"]["settings"].items()
    }
    return verdicts, best, found["trials"], pytest.approx(found["best"]["observed"])


@pytest.mark.parametrize("name", CASES)
def test_the_command_and_a_frame_give_the_right_factors_and_winner(name):
    goal, factors, best = CASES[name]
    done = CliRunner().invoke(app, ["analyze", str(HERE / name), *f"--{goal} --json".split()])
    found = json.loads(done.stdout)
    first, *others = (factor["name"].split()[0] for factor in found["factors"])
    assert [first, *sorted(others)] == [factors.split()[0], *sorted(factors.split()[1:])]
    assert found["factors"][0]["verdict"] == "active"
    assert identity({key: found["best"]["settings"][key] for key in best}) == identity(best)
    assert gist(analysed(name, as_frame(name)).to_dict()) == gist(found)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("cases/optuna_level_always_pruned.csv", (14, 14, 0)),
        ("cases/ray_asha.csv", (8, 24, 0)),
        ("cases/ray_console.txt", (12, 0, 0)),
        ("cases/ax_summary.csv", (26, 3, 0)),
    ],
)
def test_stopped_trials_are_neither_results_nor_failures(name, counts):
    trials = analysed(name).trials
    assert (trials.used, trials.pruned, trials.failed) == counts


def test_what_else_the_cases_must_say():
    assert {factor.guarantee for factor in analysed("cases/ax_summary.csv").factors} == {
        "observational"
    }
    assert analysed("cases/mlflow_export.csv").best.observed == pytest.approx(-3.0114, abs=1e-4)
    said = " ".join(analysed("cases/wandb_export.csv").inferred)
    assert "epochs (constant); epoch and loss (measured, not set)" in said
    table = str(HERE / "cases/cv_int_and_float.csv")
    printed = CliRunner().invoke(app, ["analyze", table, "--maximize", "score"]).stdout
    assert "Best settings: max_depth=3, max_features=1.0." in printed


def test_params_that_cannot_be_read_get_a_warning():
    frame = as_frame("cases/cv_int_and_float.csv").replace({"params": {"}": ""}}, regex=True)
    assert "untyped_settings" in {n.code for n in doe_ml.analyze(frame, maximize="score").warnings}


def test_a_negated_loss_is_minimised_under_its_plain_name_only():
    table = HERE / "cases/cv_negated_loss.csv"
    with pytest.raises(doe_ml.DoeError, match=r"better when greater.*--minimize log_loss"):
        doe_ml.analyze(table, minimize="neg_log_loss")
    with pytest.raises(doe_ml.DoeError, match="Give --maximize accuracy"):
        doe_ml.analyze(table, minimize="accuracy")
    with pytest.raises(doe_ml.DoeError, match="Give --minimize log_loss"):
        doe_ml.analyze(table, maximize="log_loss")
    loss, score = (
        doe_ml.analyze(table, minimize="log_loss"),
        doe_ml.analyze(table, maximize="neg_log_loss"),
    )
    assert loss.best.settings == score.best.settings
    assert loss.best.observed == pytest.approx(-pd.read_csv(table)["mean_test_neg_log_loss"].max())


def respelt(cell):
    """As a spreadsheet shows it: nine digits, its own booleans, and a date to the minute."""
    if found := re.match(r"(\d{4})-(\d\d)-(\d\d)[ T](\d\d:\d\d)", cell):
        return f"{found[3]}.{found[2]}.{found[1]} {found[4]}"
    if re.fullmatch(r"-?\d+\.\d+(e-\d+)?", cell):
        return float(f"{float(cell):.9g}")
    return cell.upper() if cell in ("True", "False") else cell


def as_text(rows, separator, mark):
    cells = [
        [f"{x:.9G}".replace(".", mark) if type(x) is float else x for x in row] for row in rows
    ]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(cells)
    return text.getvalue()


@pytest.mark.parametrize("way", ["windows", "german", "unicode text", "workbook"])
@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_that_a_spreadsheet_saved_again_gives_the_same(tmp_path, name, way):
    with (HERE / name).open(newline="") as file:
        rows = [list(map(respelt, row)) for row in csv.reader(file)]
    path = tmp_path / "again"
    if way == "workbook":
        book = openpyxl.Workbook()
        for row in [["Results of March"], [], *rows]:
            book.active.append(row)
        book.save(path)
    else:
        separator, mark, encoding = {
            "windows": (",", ".", "utf-8-sig"),
            "german": (";", ",", "cp1252"),
            "unicode text": ("\t", ".", "utf-16"),
        }[way]
        path.write_bytes(as_text([*rows, [""] * len(rows[0])], separator, mark).encode(encoding))
    assert gist(analysed(name, path).to_dict()) == gist(analysed(name).to_dict())


def test_a_report_does_not_call_pruned_trials_failed():
    table = Path(__file__).parent / "cases" / "optuna_level_always_pruned.csv"
    penalties = next(importance_figures(doe_ml.analyze(table, maximize="value")))
    assert "An arrow means that trials are pruned at some levels" in penalties.caption


def test_no_break_spaces_in_params_keep_the_types():
    frame = as_frame(name := "cases/cv_int_and_float.csv")
    frame["params"] = frame["params"].str.replace(" ", "\xa0")
    assert gist(analysed(name, frame).to_dict()) == gist(analysed(name).to_dict())
