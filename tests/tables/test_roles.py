"""Which columns of an export are factors.

exports/ax_summarize.csv is `Client.summarize()` of Ax 1.3, and exports/wandb_api.csv holds the
summaries and configs of offline runs of wandb 0.32, both of a toy objective.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doe_ml
from doe_ml.errors import TableError
from doe_ml.tables.load import load_table
from doe_ml.tables.read.literals import read_mapping

EXPORTS = Path(__file__).parent / "exports"
ROWS = 24
RANDOM = np.random.default_rng(0)
LR, ODD, SCORE = 10 ** RANDOM.uniform(-5, -1, ROWS), RANDOM.random(ROWS), RANDOM.random(ROWS)
OPT = RANDOM.choice(["adam", "sgd"], ROWS)
TIMES = pd.date_range("2024-03-01 09:00", periods=4, freq="49h").repeat(ROWS // 4)


def names(frame, **options):
    return load_table(frame, maximize="y", **options).space.names


def prefixed(prefix, **own):
    return lambda settings, logged: settings.add_prefix(prefix).join(logged).assign(**own)


def in_order(**own):
    return lambda settings, logged: pd.DataFrame(own, settings.index).join([settings, logged])


WANDB_PAGE = in_order(Name="run", State="finished", Created="2024-03-01", Runtime=5, Sweep="ab")
MLFLOW_PAGE = in_order(
    **{"Start Time": "2024-03-01", "Duration": "1s", "Run ID": "a", "Source Type": "LOCAL"}
)
MARKED = {
    "Optuna": prefixed("params_", state="COMPLETE"),
    "Ray": prefixed("config/"),
    "scikit-learn": lambda settings, logged: settings.add_prefix("param_").join(
        logged.add_prefix("mean_test_")
    ),
    "MLflow": lambda settings, logged: settings.add_prefix("params.").join(
        logged.add_prefix("metrics.")
    ),
    "W&B": lambda settings, logged: pd.DataFrame(
        {
            "summary": map(str, logged.to_dict("records")),
            "config": map(str, settings.to_dict("records")),
        }
    ),
}
ORDERED = {
    "MLflow's page": MLFLOW_PAGE,
    "W&B's page": WANDB_PAGE,
    "Ax": lambda settings, logged: in_order(trial_index=0, arm_name="0_0")(logged, settings),
    "Ray's console": lambda settings, logged: in_order(
        **{"Trial name": "t", "status": "TERMINATED"}
    )(settings.assign(**{"iter": 1, "total time (s)": 2}), logged),
}


@pytest.mark.parametrize("name", ["block", "repeat", "fold", "max_seconds", "duration", "run"])
@pytest.mark.parametrize("tool", [*MARKED, *ORDERED])
def test_a_parameter_is_a_factor_whatever_its_name_and_a_logged_value_never(tool, name):
    settings = pd.DataFrame(
        product([1, 2, 3], ["a", "b"], [1, 2, 3, 4]), columns=[name, "zed", "seed"]
    )
    logged = pd.DataFrame({"y": SCORE, "zz_loss": ODD})
    results = load_table((MARKED | ORDERED)[tool](settings, logged), maximize="y")
    assert results.space.names == (name, "zed") and list(results.blocks) == ["seed"]
    warned = "parameter_like_block" in {note.code for note in results.notes}
    assert warned == (name not in ("max_seconds", "duration"))


@pytest.mark.parametrize("tool", MARKED)
def test_parameters_in_step_both_stay_and_no_runs_own_label_does(tool):
    settings = pd.DataFrame(
        {"opt": OPT, "betas": OPT == "adam", "lr": LR, "trial_number": range(ROWS)}
    )
    settings["output_dir"] = [f"runs/{row}" for row in range(ROWS)]
    logged = pd.DataFrame({"y": (OPT == "adam") + SCORE / 100, "momentum": ODD})
    found = doe_ml.analyze(MARKED[tool](settings, logged), maximize="y")
    assert found.best.settings.keys() == {"opt", "betas", "lr"}
    assert "negligible" not in [f.verdict for f in found.factors if f.name != "lr"]
    assert "opt and betas" in next(note.text for note in found.warnings if note.code == "in_step")


@pytest.mark.parametrize(
    "cells",
    [
        *(
            TIMES.strftime(spelling)
            for spelling in (
                *("%Y-%m-%d_%H-%M-%S", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y %I:%M %p", "%d-%m-%Y"),
                *("%b %d, %Y", "%d %B %Y", "%d-%b-%y", "%a %b %d %H:%M:%S %Y", "%Y%m%d-%H%M%S"),
                *("%b%d_%H-%M-%S", "%Y年%m月%d日", "%H:%M", "%Y.%m.%d"),
            )
        ),
        TIMES,
        TIMES.strftime("%Y%m%d").astype(int),
        1709283601 + 7919 * (np.arange(ROWS) // 6),  # seconds since 1970
        45352.375 + np.arange(ROWS) // 6,  # a spreadsheet's days
        [f"{seconds:.1f}s" for seconds in 10 * ODD],
        np.delete(np.arange(101, 103 + ROWS), [3, 11]),  # a counter that has lost two rows
    ],
    ids=lambda cells: str(cells[0]),
)
def test_no_date_duration_or_counter_is_a_factor(cells):
    assert names(pd.DataFrame({"foo": cells, "lr": LR, "opt": OPT, "y": SCORE})) == ("lr", "opt")


@pytest.mark.parametrize(
    "levels",
    [
        ["64-32-16", "10-10-10"],
        ["80/10/10", "70/15/15"],
        ["1.2.10", "1.3.24"],
        ["gpt-2024-05-13", "t5"],
        ["dec2", "marian"],
        ["30s", "60s"],
        [50_257, 50_304],
        ["16:9", "4:3"],
    ],
)
def test_levels_that_resemble_dates_stay_levels(levels):
    assert names(pd.DataFrame({"foo": levels * 12, "lr": LR, "y": SCORE})) == ("foo", "lr")


@pytest.mark.parametrize("page", [WANDB_PAGE, MLFLOW_PAGE])
def test_a_column_between_the_settings_and_the_metrics_must_earn_its_place(page):
    settings, y = pd.DataFrame({"lr": LR, "opt": OPT}), pd.DataFrame({"y": SCORE})
    unclear = page(settings.assign(rho=ODD), y)
    with pytest.raises(TableError, match=r"whether rho was set or measured.*are lr,opt,rho\.$"):
        names(unclear)
    assert names(unclear, factors="lr,rho") == ("lr", "rho")
    # A setting follows it; a metric precedes it; the alphabet starts again at it.
    assert names(page(settings.assign(rho=ODD, wd=LR[::-1]), y)) == ("lr", "opt", "rho", "wd")
    assert names(page(settings.assign(p_loss=LR[::-1], rho=ODD), y)) == ("lr", "opt")
    assert names(page(settings.assign(width=8, rho=ODD), y)) == ("lr", "opt")
    # A run that failed at once has its settings and nothing else.
    unclear.loc[3, "y"] = np.nan
    assert names(unclear) == ("lr", "opt", "rho")
    unclear.loc[3, "rho"] = np.nan
    assert names(unclear) == ("lr", "opt")


@pytest.mark.parametrize(
    "name", ["epoch", "best_epoch", "trainer/global_step", "_step", "epoch/lr"]
)
def test_where_a_run_got_to_is_no_factor_even_among_many_runs(name):
    rng = np.random.default_rng(1)
    settings = pd.DataFrame({"epochs": rng.choice([10, 20], 400), "lr": rng.random(400)})
    reached = rng.random(400) if name == "epoch/lr" else rng.integers(3, 9, 400)
    assert names(WANDB_PAGE(settings, pd.DataFrame({name: reached, "y": rng.random(400)}))) == (
        "epochs",
        "lr",
    )


def test_columns_that_the_user_has_moved_give_the_factors_or_a_question():
    moved = pd.DataFrame({"logging": 1, "output": 1, "run": 1, "chance": [0.2, 0.4, 0.6, 0.8, 1]})
    assert names(WANDB_PAGE(moved, pd.DataFrame({"y": SCORE[:5]}))) == ("chance",)
    settings, y = pd.DataFrame({"lr": LR, "opt": OPT}), pd.DataFrame({"y": SCORE})
    assert names(WANDB_PAGE(y, settings)) == ("lr", "opt")
    with pytest.raises(TableError, match="whether wd was set or measured"):
        names(WANDB_PAGE(settings, y.assign(wd=ODD)))


def test_runs_made_by_hand_are_no_full_grid():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: rng.choice([1, 2, 4, np.nan], 20) for name in ("lr", "wd", "k", "c")}
    )
    frame["Epochs"] = rng.choice([1, 5, 10, 20, 50], 20)
    assert "Epochs" in names(frame.assign(y=SCORE[:20]))


def test_a_plain_table_asks_where_it_cannot_tell():
    log = pd.DataFrame(product([0.1, 0.01], range(12)), columns=["lr", "epoch"]).assign(y=SCORE)
    with pytest.raises(TableError, match="whether epoch was set or measured"):
        names(log)
    with pytest.raises(TableError, match="whether step was set or measured"):
        names(pd.DataFrame({"lr": LR, "step": [1, 2, 2] * 8, "y": SCORE}))
    with pytest.raises(TableError, match="whether foo was set or measured"):
        names(pd.DataFrame({"opt": OPT, "lr": LR, "loss": SCORE[::-1], "foo": ODD, "y": SCORE}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"Step": [1, 2], "run-1 - y": [1, 2], "run-1 - y__MIN": [1, 2]}, "data of a W&B chart"),
        (
            {"_step": [1, 2], "_runtime": [1, 2], "_timestamp": [1, 2], "y": [1, 2]},
            "history of one",
        ),
        (
            {"config": ["{'a': 1}", "{'a': "], "summary": ["{'y': 1}"] * 2},
            "row 1: config is not a whole",
        ),
    ],
)
def test_other_downloads_of_wandb_are_refused(frame, message):
    with pytest.raises(TableError, match=message):
        names(pd.DataFrame(frame))


def test_a_killed_run_of_wandb_is_pruned_and_a_crashed_one_failed():
    frame = WANDB_PAGE(pd.DataFrame({"lr": LR}), pd.DataFrame({"y": SCORE}))
    frame.loc[[SCORE.argmax(), SCORE.argmin()], "State"] = ["killed", "crashed"]
    found = doe_ml.analyze(frame, maximize="y")
    assert (found.trials.pruned, found.trials.failed) == (1, 1)
    assert found.best.observed == np.sort(SCORE)[-2]


def test_a_functions_address_makes_no_level():
    settings = pd.DataFrame(
        {"act": [f"<function {kind} at 0x7f{row:x}>" for row, kind in enumerate(OPT)]}
    )
    space = load_table(MLFLOW_PAGE(settings, pd.DataFrame({"y": SCORE})), maximize="y").space
    assert space.factors[0].domain.levels == ("<function adam>", "<function sgd>")


def test_the_real_exports_of_ax_and_wandb():
    ax = doe_ml.analyze(EXPORTS / "ax_summarize.csv", minimize="val_loss")
    assert [factor.name for factor in ax.factors] == ["lr", "block", "max_seconds"]
    assert (ax.trials.used, ax.trials.pruned, ax.trials.failed) == (19, 3, 1)
    wandb = doe_ml.analyze(EXPORTS / "wandb_api.csv", minimize="val.loss")
    assert wandb.best.settings == {"lr": 0.001, "model.block": "bottleneck"}


def test_ax_tells_a_second_metric_from_a_range_by_its_first_trial_or_asks():
    frame = pd.DataFrame(
        {"trial_index": 0, "arm_name": "0_0", "generation_node": "Sobol", "y": SCORE}
    )
    frame = frame.assign(heat=ODD, flow=SCORE[::-1])
    with pytest.raises(TableError, match="whether heat was set or measured"):
        names(frame)
    frame.loc[0, ["generation_node", "heat", "flow"]] = ["CenterOfSearchSpace", 0.5, 0.5]
    assert names(frame) == ("heat", "flow")


CELLS = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text("a'\"\\<> é,", max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text("a'\"", max_size=3), inner, max_size=3)
    ),
)


@given(st.dictionaries(st.text("ab'", max_size=3), CELLS))
def test_a_printed_dictionary_reads_back(cell):
    assert repr(read_mapping(repr(cell))) == repr(cell)


def test_a_dictionarys_objects_are_text_and_nothing_runs(tmp_path):
    call = f"open({str(tmp_path / 'ran')!r}, 'w')"
    cell = f"{{'a': np.float64(-0.5), 'b': SVC(C=1), 'c': <function f at 0x7f>, 'd': {call}}}"
    assert read_mapping(cell) == {
        "a": -0.5,
        "b": "SVC(C=1)",
        "c": "<function f at 0x7f>",
        "d": call,
    }
    assert not list(tmp_path.iterdir())


def test_a_plain_tables_stopped_runs_are_pruned_unless_the_user_says_otherwise():
    status = np.where(SCORE > 0.5, "early_stopped", "done")
    frame = pd.DataFrame({"lr": LR, "status": status, "y": SCORE})
    assert "passed_over" in {note.code for note in doe_ml.analyze(frame, maximize="y").warnings}
    assert doe_ml.analyze(frame, maximize="y", pruning=False).best.observed == SCORE.max()


def test_a_studys_own_factor_may_be_called_epoch():
    frame = pd.DataFrame(product(range(1, 13), "ab"), columns=["epoch", "opt"])
    own = in_order(trial="t", stage="design", replicate=1, seed=1, status="done")
    export = own(frame, pd.DataFrame({"loss": ODD, "foo": LR, "y": SCORE}))
    assert names(export) == ("epoch", "opt")


def codes(frame):
    return {note.code for note in load_table(frame, maximize="y").notes}


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("policy", ["aug1", "aug2", "aug10"]),
        ("split", ["80:20", "70:30"]),
        ("epoch", [10, 20, 30, 40]),
    ],
)
def test_a_small_factorial_keeps_its_factors(name, levels):
    frame = pd.DataFrame(product(levels, "ab"), columns=[name, "opt"])
    assert names(frame.assign(y=SCORE[: len(frame)])) == (name, "opt")


def test_levels_that_are_left_out_as_dates_get_a_warning():
    frame = pd.DataFrame({"model": ["2024-05-13", "2024-08-06"] * 12, "lr": LR, "y": SCORE})
    assert "level_like_date" in codes(frame)
    assert "level_like_date" not in codes(frame.rename(columns={"model": "date"}))
    asks(frame.assign(lr=np.repeat(LR[:12], 2)), "model")


def test_an_ablations_second_score_does_not_oust_its_variants():
    frame = pd.DataFrame({"variant": ["full", "no aug", "no ema", "no wd"], "y": SCORE[:4]})
    frame["gap"] = ODD[:4]
    assert names(frame) == ("variant",)
    with pytest.raises(TableError, match=r"whether gap was set or measured.*are variant,gap\.$"):
        names(frame[["variant", "gap", "y"]])
    search = pd.DataFrame({"label": [f"r{row}" for row in range(ROWS)], "x": ODD, "y": SCORE})
    assert names(search) == ("x",)


def asks(frame, name):
    with pytest.raises(TableError, match=rf"whether {name} was set.*--factors.*are .*{name}"):
        names(frame)


def test_a_column_whose_values_look_measured_needs_the_factors_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"lr": rng.random(80), "width": rng.choice([64, 128], 80)})
    y, drawn = rng.random(80), rng.random(80)
    assert names(frame.assign(foo=drawn, y=y)) == ("lr", "width", "foo")
    asks(frame.assign(foo=rng.laplace(size=80), y=y), "foo")
    asks(frame.assign(foo=drawn + (frame.width > 64), y=y), "foo")
    asks(frame.assign(y=y, final_lr=drawn), "final_lr")
    asks(frame.assign(y=y, foo=drawn, machine=["a", "b"] * 40), "foo")
    assert names(frame.assign(y=y, file_size=drawn + frame.width)) == ("lr", "width")


@pytest.mark.parametrize("page", [WANDB_PAGE, MLFLOW_PAGE])
def test_a_name_alone_moves_no_column_across_the_border(page):
    settings = pd.DataFrame({"dropout": ODD, "lr": LR, "opt": OPT})
    with pytest.raises(TableError, match="whether current_lr was set or measured"):
        names(page(settings, pd.DataFrame({"current_lr": LR * ODD, "y": SCORE})))
    sampled = page(settings.assign(top_p=ODD[::-1]), pd.DataFrame({"acc": SCORE**2, "y": SCORE}))
    assert names(sampled) == ("dropout", "lr", "opt", "top_p")


@pytest.mark.parametrize("page", [WANDB_PAGE, MLFLOW_PAGE])
def test_a_text_parameter_that_is_new_in_each_run_is_a_factor(page):
    settings = pd.DataFrame({"lr": LR, "prompt": [f"Think {n} times" for n in range(ROWS)]})
    assert names(page(settings, pd.DataFrame({"y": SCORE}))) == ("lr", "prompt")


def test_other_text_that_is_new_in_each_run_of_wandb_is_a_label_or_a_question():
    words, settings = [f"v{row}x" for row in range(ROWS)], pd.DataFrame({"lr": LR})
    logged = pd.DataFrame({"y": SCORE, "z_sample": [f"It says {word}" for word in words]})
    assert names(WANDB_PAGE(settings.assign(path_to_model=words, save_name=words), logged)) == (
        "lr",
    )
    asks(WANDB_PAGE(settings.assign(variant=words), logged), "variant")


def test_job_numbers_with_gaps_are_no_factor():
    frame = pd.DataFrame({"lr": LR, "opt": OPT, "y": SCORE})
    gaps = pd.Series(np.cumsum(1 + (40 * ODD).astype(int)), name="slurm")
    assert names(pd.concat([88_000 + gaps, frame], axis=1).sort_values("y")) == ("lr", "opt")
    asks(pd.concat([gaps, frame], axis=1), "slurm")
    asks(pd.concat([4_000_000 + 1001 * gaps, frame], axis=1).sort_values("y"), "slurm")
    assert names(pd.concat([gaps, frame["y"]], axis=1)) == ("slurm",)


GRID = pd.DataFrame(product([0.1, 0.01, 0.001], "ab", [1, 2, 3, 4]), columns=["lr", "opt", "k"])


def test_a_result_named_like_a_setting_is_no_factor_of_a_grid():
    reached = (10 + 20 * ODD).astype(int)
    for frame in (GRID.assign(y=SCORE, tree_depth=reached), GRID.assign(file_size=ODD, y=SCORE)):
        assert names(frame) == ("lr", "opt", "k")
    asks(GRID.assign(n_estimators=reached, y=SCORE), "n_estimators")
    assert names(GRID.assign(y=SCORE, n_estimators=reached)) == ("lr", "opt", "k")


def test_a_flag_for_stopping_early_is_a_factor_where_the_plan_varied_it():
    planned = pd.DataFrame(product([True, False], range(1, 13)), columns=["early_stopped", "k"])
    assert names(planned.assign(y=SCORE)) == ("early_stopped", "k")
    assert names(GRID.assign(y=SCORE, early_stopped=ODD > 0.5)) == ("lr", "opt", "k")
    asks(pd.DataFrame({"lr": LR, "early_stopped": ODD > 0.5, "y": SCORE}), "early_stopped")


def test_a_metric_of_ax_that_is_named_like_a_setting_is_no_factor():
    page, settings = ORDERED["Ax"], pd.DataFrame({"lr": LR, "momentum": SCORE[::-1]})
    assert names(page(settings, pd.DataFrame({"y": SCORE}))) == ("lr", "momentum")
    asks(page(settings, pd.DataFrame({"y": SCORE, "weight_norm": ODD})), "weight_norm")
    for name in ("weight_norm", "last_lr"):
        logged = pd.DataFrame({"y": SCORE, name: ODD})
        logged.iloc[3] = np.nan  # a trial that failed has its parameters only
        assert names(page(settings, logged)) == ("lr", "momentum")


def test_the_alphabet_says_nothing_of_the_parameters_of_ax():
    settings = pd.DataFrame({"heat": ODD, "width": OPT, "momentum": SCORE[::-1], "lr": LR})
    asks(ORDERED["Ax"](settings, pd.DataFrame({"y": SCORE})), "heat")


def test_a_tolerance_on_an_error_is_a_setting():
    assert names(pd.DataFrame({"y": SCORE, "k": ODD, "ErrorTolerance": LR})) == (
        "k",
        "ErrorTolerance",
    )


MODELS = pd.DataFrame(
    {
        "model": ["resnet18", "resnet50", "vit_b", "convnext", "effnet", "swin"],
        "lr": [1e-4, 1e-4, 3e-4, 3e-4, 1e-3, 1e-3],
        "batch_size": [64, 64, 32, 32, 64, 32],
        "y": [0.87, 0.78, 0.81, 0.71, 0.85, 0.80],
    }
)


@pytest.mark.parametrize("name", ["model", "Arch", "Model Name", "base_model", "model_id"])
def test_a_sheet_with_one_row_for_each_model_keeps_its_models(name):
    frame = MODELS.rename(columns={"model": name})
    assert doe_ml.analyze(frame, maximize="y").best.settings[name] == "resnet18"
    assert name in names(frame.assign(batch_size=[16, 32, 64, 128, 256, 512]))
    assert name in names(frame.assign(batch_size=[32, 64] * 3))  # a full grid, by chance


def test_text_that_alone_tells_rows_apart_is_a_label_only_if_something_says_so():
    rest, words = MODELS.drop(columns="model"), MODELS["model"]
    with pytest.raises(TableError, match=r"differ in foo.*--factors.*are foo,lr,batch_size\.$"):
        names(MODELS.rename(columns={"model": "foo"}))
    for label in (
        {"run_name": words},
        {"notes": words},
        {"foo": [f"{word}-{row}" for row, word in enumerate(words)]},
        {"foo": [f"{hash(x):x}" for x in ODD[:6]]},
        {"foo": words + " was slow"},
        {"model_id": [f"m{row}" for row in range(6)]},
    ):
        assert names(rest.assign(**label)) == ("lr", "batch_size")


def test_the_model_that_each_run_of_a_search_saved_is_no_factor():
    saved = [f"{opt}_{lr:.2g}" for opt, lr in zip(OPT, LR, strict=True)]
    assert names(pd.DataFrame({"model": saved, "lr": LR, "opt": OPT, "y": SCORE})) == ("lr", "opt")
    files = [f"run{row}.pt" for row in range(ROWS)]
    assert names(GRID.assign(model=files, y=SCORE).drop(columns="k")) == ("lr", "opt")


def test_a_point_that_a_long_search_drew_twice_raises_no_question():
    words = ["".join(letters) for letters in product("klmnopqrst", "uvwxyz")]
    frame = search()[0][["lr", "y"]].iloc[[0, *range(59)]]
    assert names(frame.assign(foo=words)) == ("lr",)
    assert names(frame.assign(method=words)) == ("lr", "method")
    with pytest.raises(TableError, match="differ in foo"):
        names(frame.assign(foo=words).head(20))


def search(rows=60):
    rng = np.random.default_rng(0)
    settings = {"lr": rng.random(rows), "batch_size": rng.choice([16, 32, 64], rows)}
    settings |= {"dropout": rng.random(rows), "opt": rng.choice(["adam", "sgd"], rows)}
    return pd.DataFrame(settings | {"y": rng.random(rows)}), rng


def having(frame, place, **column):
    return pd.concat([frame.iloc[:, :place], pd.DataFrame(column), frame.iloc[:, place:]], axis=1)


@pytest.mark.parametrize("name", ["aux_loss", "reward", "step"])
def test_a_few_round_values_among_the_settings_are_a_setting_or_a_question(name):
    frame, rng = search()
    frame["dropout"] = rng.choice([0, 0.1, 0.2, 0.3], 60)
    column = {name: rng.choice([0, 0.1, 0.5, 1], 60)}
    assert name in names(having(frame, 1, **column))
    assert name in names(WANDB_PAGE(having(frame, 1, **column).drop(columns="y"), frame[["y"]]))
    asks(having(frame, 4, **column), name)
    asks(having(frame, 1, **{name: rng.choice([0.1, 0.2, 0.3, 0.4], 60)}), name)
    assert name not in names(having(frame, 5, **column))


def test_a_rounded_metric_among_the_settings_is_still_none():
    frame, rng = search()
    frame["dropout"] = rng.choice([0, 0.1, 0.2, 0.3], 60)
    assert names(having(frame, 2, memory_gb=frame["batch_size"] / 8)) == names(frame)
    assert names(having(frame, 2, val_acc=rng.choice([0.9, 0.91, 0.93], 60))) == names(frame)


def test_a_rate_that_was_picked_for_each_cell_of_a_grid_is_a_factor():
    frame = pd.DataFrame(product("abc", "pqr"), columns=["model", "opt"])
    rates = [1e-4, 3e-4, 1e-3, 1e-3, 2.5e-3, 0.01, 0.1, 1e-4, 1e-3]
    assert names(frame.assign(lr=rates, y=SCORE[:9])) == ("model", "opt", "lr")
    asks(frame.assign(final_lr=rates, y=SCORE[:9]), "final_lr")
    asks(frame.assign(lr=LR[:9], y=SCORE[:9]), "lr")


def test_the_score_may_stand_before_most_of_the_settings():
    frame, rng = search()
    first = frame[["opt", "y", "lr", "batch_size", "dropout"]]
    assert set(names(first)) == set(names(frame))
    asks(first.assign(final_lr=rng.random(60)), "final_lr")
    asks(
        frame.assign(n_estimators=rng.integers(50, 900, 60), machine=["a", "b"] * 30),
        "n_estimators",
    )


def test_a_width_that_was_drawn_is_no_job_number():
    frame, rng = search(15)
    drawn = rng.permutation(np.arange(1031, 2048, 71))
    assert "foo" in names(having(frame, 4, foo=drawn))
    asks(having(frame, 0, foo=drawn), "foo")
    for jobs in (np.sort(drawn), drawn + 3000, drawn * 101):
        asks(having(frame, 4, foo=jobs), "foo")


def test_a_proportion_among_the_settings_need_not_be_drawn_evenly():
    frame, rng = search(200)
    drawn = rng.beta(2, 5, 200)
    assert "foo" in names(having(frame, 2, foo=drawn))
    asks(having(frame, 4, foo=drawn), "foo")
    asks(having(frame, 2, foo=drawn).assign(y=frame["y"] + 2 * drawn), "foo")
    asks(having(frame, 2, foo=rng.normal(0.8, 0.02, 200)), "foo")
