import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from doe_ml.errors import DoeError, TableError
from doe_ml.study.domains import Categories, Ordered, Range
from doe_ml.study.space import Condition
from doe_ml.study.terms import parse_terms
from doe_ml.tables.load import load_table, table_results


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def grid(**levels):
    frame = pd.DataFrame(product(*levels.values()), columns=list(levels))
    return frame.assign(y=noise(len(frame)))


def branches(*points, seeds=(1, 2)):
    frame = pd.DataFrame([point | {"seed": seed} for point in points for seed in seeds])
    return frame.assign(y=noise(len(frame)))


def random_search(rows=60, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "rate": 10 ** random.uniform(-5, -1, rows),
            "x": random.uniform(0, 1, rows),
            "trees": random.integers(10, 500, rows),
            "kind": random.choice(["a", "b"], rows),
            "y": random.normal(size=rows),
        }
    )


def analysed(frame, **options):
    return table_results(frame, maximize="y", **options)


def domains(results):
    return {factor.name: factor.domain for factor in results.space.factors}


def conditions(results):
    return {factor.name: factor.when for factor in results.space.factors if factor.when}


def said(results, code="inferred"):
    return " ".join(note.text for note in results.notes if note.code == code)


PLAN = grid(opt=["sgd", "adam"], lr=[1e-4, 1e-3, 1e-2], layers=[1, 2, 3], seed=[7, 42])
NESTED = branches(
    *({"model": "svc", "kernel": "poly", "degree": d, "C": c} for d in (2, 3) for c in (0.5, 2.5)),
    *({"model": "svc", "kernel": "rbf", "C": c} for c in (0.5, 2.5)),
    *({"model": "knn", "k": k} for k in (1, 5, 9)),
)


def test_a_plan_gives_its_factors_scales_and_block():
    results = analysed(PLAN)
    assert domains(results) == {
        "opt": Categories(("adam", "sgd")),
        "lr": Ordered((1e-4, 1e-3, 1e-2), log=True),
        "layers": Ordered((1, 2, 3)),
    }
    assert results.space.decode(results.coded) == PLAN[["opt", "lr", "layers"]].to_dict("records")
    assert list(results.blocks["seed"]) == list(PLAN["seed"])
    assert list(results.response) == list(PLAN["y"])
    assert results.overlap is None and not results.observational
    assert "On a log scale: lr." in said(results)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("run_id", [f"r{row}" for row in range(36)]),
        ("n", range(36)),
        ("Unnamed: 0", list(range(18)) * 2),
        ("when", pd.date_range("2024-01-01", periods=36, freq="h")),
        ("day", ["2024-01-01"] * 20 + ["2024-01-02"] * 16),
        ("train_time", np.round(abs(noise(36, 1)) * 2)),
        ("val_loss", noise(36, 2)),
        ("whatever", noise(36, 3)),
        ("best_epoch", np.random.default_rng(0).integers(1, 4, 36)),
        ("epochs", [10] * 36),
        ("optimizer_id", PLAN["opt"].map({"sgd": 0, "adam": 1})),
        ("n_params", PLAN["layers"] * 1000 + (PLAN["opt"] == "adam")),
        ("setup", PLAN["opt"] + PLAN["lr"].astype(str) + PLAN["layers"].astype(str)),
        ("replicate", PLAN["seed"].map({7: 1, 42: 2})),
        ("aside", ["ran twice"] + [None] * 35),
    ],
)
def test_other_columns_are_left_out_and_named(name, cells):
    frame = PLAN.copy()
    frame.insert(3, name, cells)
    results = analysed(frame)
    assert results.space.names == ("opt", "lr", "layers")
    assert list(results.blocks) == ["seed"]
    assert f"Not factors: {name} (" in said(results)


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("loss", ["hinge", "log"]),
        ("loss_weight", [0.1, 0.5]),
        ("time", [10, 20]),
        ("test_size", [0.2, 0.3]),
        ("block", ["basic", "bottleneck"]),
        ("split", [0.2, 0.3]),
        ("min_samples_split", [2, 8]),
        ("n_folds", [3, 5]),
        ("model_id", ["bert", "gpt"]),
    ],
)
def test_a_setting_is_a_factor_whatever_its_name_suggests(name, levels):
    results = analysed(grid(a=["p", "q", "r"], **{name: levels}, seed=[1, 2]))
    assert results.space.names == ("a", name)


def test_a_random_search_keeps_its_ranges_but_not_its_metrics():
    frame = random_search().assign(f1=noise(60, 1), oddness=noise(60, 2))
    found = domains(analysed(frame))
    assert list(found) == ["rate", "x", "trees", "kind"]
    assert found["rate"] == Range(frame["rate"].min(), frame["rate"].max(), log=True)
    assert found["trees"] == Range(frame["trees"].min(), frame["trees"].max(), integer=True)


def test_an_ablation_with_one_row_a_variant_has_its_label_as_the_factor():
    frame = pd.DataFrame({"name": ["full", "no aug", "no ema"], "y": [3, 2, 1], "loss": [1, 2, 4]})
    assert analysed(frame).space.names == ("name",)


def test_mixed_levels_are_categories_in_a_natural_order():
    frame = grid(depth=["None", "10", "3"], net=["r101", "r18"], amp=["TRUE", "false"])
    assert domains(analysed(frame)) == {
        "depth": Categories((3, 10, None)),
        "net": Categories(("r18", "r101")),
        "amp": Categories((False, True)),
    }


def test_numbers_that_a_frame_keeps_as_text_or_categories_are_categorical():
    frame = grid(a=["1", "2", "10"], b=[1, 2, 3]).astype({"b": "category"})
    expected = {"a": Categories(("1", "2", "10")), "b": Categories((1, 2, 3))}
    assert domains(analysed(frame, terms=["a", "b"])) == expected


def test_other_spellings_of_a_level_are_one_level_and_a_slip_is_pointed_out():
    frame = PLAN.copy()
    frame.loc[[0, 1, 2], "opt"] = ["SGD", " sgd ", "sdg"]
    results = analysed(frame)
    assert domains(results)["opt"] == Categories(("adam", "sdg", "sgd"))
    assert '"sdg" in row 2' in said(results, "rare_level")


@pytest.mark.parametrize("blank", [np.nan, "NA", "None"])
def test_blanks_that_a_parent_explains_are_nesting(blank):
    frame = NESTED[NESTED.columns[::-1]]
    results = analysed(frame if blank is np.nan else frame.astype(object).fillna(blank))
    assert conditions(results) == {
        "kernel": (Condition("model", ("svc",)),),
        "C": (Condition("model", ("svc",)),),
        "degree": (Condition("kernel", ("poly",)),),
        "k": (Condition("model", ("knn",)),),
    }
    assert np.array_equal(results.space.mask(np.nan_to_num(results.coded)), results.coded, True)
    assert domains(results)["k"].levels == (1, 5, 9)


def test_a_factor_may_need_two_parents():
    frame = grid(a=["p", "q"], b=["r", "s"], c=[1, 2, 3], seed=[1, 2])
    frame["c"] = frame["c"].where((frame["a"] == "p") & (frame["b"] == "s"))
    assert conditions(analysed(frame)) == {"c": (Condition("a", ("p",)), Condition("b", ("s",)))}


def test_blanks_that_were_tried_like_a_level_are_one():
    results = analysed(grid(depth=[3, 5, None], a=["p", "q"], seed=[1, 2]))
    assert domains(results)["depth"] == Categories((3, 5, None))
    assert len(results.response) == 12
    assert "level None" in said(results, "blank_cells")


def test_a_stray_blank_is_reported_and_with_terms_refused():
    frame = PLAN.assign(lr=PLAN["lr"].mask(PLAN.index == 5))
    results = analysed(frame)
    assert len(results.response) == 35 and not np.isnan(results.coded).any()
    assert "lr is blank in row 5" in said(results, "blank_cells")
    with pytest.raises(TableError, match="lr is blank in row 5"):
        analysed(frame, terms=["lr"])


def test_a_range_that_is_sometimes_a_word_keeps_every_row():
    frame = random_search()
    frame["x"] = frame["x"].astype(object).mask(frame.index < 20, "auto")
    results = analysed(frame)
    assert domains(results)["x_kind"] == Categories(("number", "auto"))
    assert conditions(results) == {"x": (Condition("x_kind", ("number",)),)}
    assert len(results.response) == 60


def test_folds_are_blocks_that_overlap_and_a_dataset_is_context():
    frame = grid(dataset=["iris", "wine"], a=["p", "q"], Repeat=[1, 2], FOLD=["f1", "f2", "f3"])
    results = analysed(frame)
    assert list(results.blocks) == ["Repeat", "FOLD"]
    assert results.overlap == 0.5
    assert [factor.role for factor in results.space.factors] == ["context", "tune"]
    assert analysed(frame, test_fraction=0.2).overlap == 0.25


@pytest.mark.parametrize("seeds", [range(36), PLAN["seed"] + 100 * (PLAN["opt"] == "adam")])
def test_seeds_that_pair_nothing_are_neither_block_nor_factor(seeds):
    results = analysed(PLAN.assign(seed=seeds))
    assert not results.blocks and "seed" not in results.space.names


def test_failed_rows_stay_and_unfinished_ones_go():
    frame = PLAN.assign(status="ok").astype({"y": object})
    frame.loc[[1, 2, 3], "y"] = [None, np.inf, "OOM"]
    frame.loc[[4, 5], "status"] = ["FAILED", "running"]
    results = analysed(frame)
    assert len(results.response) == 35
    assert list(np.flatnonzero(np.isnan(results.response))) == [1, 2, 3, 4]
    assert "rows 1, 2, 3 and 4" in said(results, "failed_rows")
    assert "row 5" in said(results, "unfinished_rows")


def test_with_terms_nothing_is_inferred_and_factors_keep_the_users_spelling():
    terms = ["LR", "LR^2", "LR:opt"]
    results = analysed(PLAN.rename(columns={"seed": "fold"}), terms=terms)
    assert domains(results) == {
        "LR": Ordered((1e-4, 1e-3, 1e-2)),
        "opt": Categories(("adam", "sgd")),
    }
    assert parse_terms(results.space, terms) == [(0,), (0, 0), (0, 1)]
    assert not results.blocks and results.overlap is None


def test_options_override_what_would_be_inferred():
    results = table_results(
        PLAN,
        minimize=" Y",
        factors=["Layers ", "lr", "seed"],
        categorical=["lr"],
        log=["layers"],
        block=["OPT"],
        baseline={"LR": "1e-3", "layers": 2.0},
    )
    assert domains(results) == {
        "layers": Ordered((1, 2, 3), log=True),
        "lr": Categories((1e-4, 1e-3, 1e-2)),
        "seed": Ordered((7, 42)),
    }
    assert list(results.blocks) == ["opt"] and not results.maximize
    assert json.dumps(results.baseline) == '{"lr": 0.001, "layers": 2}'


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": None}, "--maximize or --minimize. The candidates are .*y"),
        ({"minimize": "y"}, "not both"),
        ({"maximize": "layrs"}, r"Did you mean layers\? The candidates"),
        ({"maximize": "opt"}, 'row 0: the response opt is "sgd"'),
        ({"factors": ["layer"]}, r"Did you mean layers\?"),
        ({"factors": ["y"]}, "is the response"),
        ({"terms": ["lr:optt"]}, r"Did you mean opt\?"),
        ({"log": ["opt"]}, "cannot have a log scale"),
        ({"baseline": {"opt": "lion"}}, "which no row has"),
        ({"baseline": {"zzz": 1}}, "not a factor"),
        ({"margin": -1}, "above 0"),
        ({"test_fraction": 1}, "between 0 and 1"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(DoeError, match=message):
        table_results(PLAN, **{"maximize": "y"} | options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\na;y\np;0,5\nq;0,6\nr;0,7*\n", r'row 5: the response y is "0,7\*"'),
        ("a;y\np;1,250\nq;2,500\n", "decimals or thousands"),
        ("a,y\np,1\n", "one row"),
        ("a,y\np,\nq,nan\n", "no row is a finished trial"),
        ("a,y\np,1\np,2\n", r"no column looks like a factor.*a \(constant\)"),
        ("a,split,y\np,train,1\np,test,2\nq,train,3\nq,test,4\n", "mixes scores"),
    ],
)
def test_a_table_that_can_answer_nothing_says_why(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(TableError, match=f"t.csv: .*{message}"):
        load_table(tmp_path / "t.csv", maximize="y")


@given(st.sampled_from([PLAN, NESTED, random_search()]), st.integers(0, 1000))
def test_the_order_of_the_rows_changes_nothing(frame, seed):
    order = np.random.default_rng(seed).permutation(len(frame))
    expected, shuffled = analysed(frame).take(order), analysed(frame.iloc[order])
    assert (shuffled.space, shuffled.notes) == (expected.space, expected.notes)
    assert np.array_equal(shuffled.coded, expected.coded, equal_nan=True)
    assert all(np.array_equal(shuffled.blocks[b], expected.blocks[b]) for b in expected.blocks)


def test_plans_and_most_random_searches_are_not_observational():
    latin = pd.DataFrame(qmc.LatinHypercube(3, rng=0).random(30), columns=["a", "b", "c"])
    changes = pd.DataFrame(np.eye(9, 8, dtype=bool), columns=list("abcdefgh"))
    assert not analysed(latin.assign(y=-((latin - 0.5) ** 2).sum(axis=1))).observational
    assert not analysed(changes.assign(y=-changes.sum(axis=1))).observational
    assert sum(analysed(random_search(seed=seed)).observational for seed in range(100)) <= 10


def test_terms_that_never_vary_are_refused():
    with pytest.raises(TableError, match="every result has the same k"):
        analysed(PLAN.assign(k=PLAN["y"] > 0, y=PLAN["y"].mask(PLAN["y"] > 0)), terms=["k"])


def test_a_real_factorial_needs_only_its_response(shared):
    results = load_table(shared / "data/ctr/karsein_ml1m_factorial.csv", maximize="test_auc")
    assert results.space.names == ("emb_dim", "vec_width", "grid", "k", "reg", "lr")
    assert len(results.response) == 432 and not results.observational


def test_every_reference_case_gives_its_factors_and_blocks_unaided(shared):
    cases = sorted(shared.glob("reference/*/expected.json"))
    assert cases
    for path in cases:
        analyses = [a for a in json.loads(path.read_text())["analyses"] if a["response"]]
        results = load_table(path.with_name("data.csv"), maximize=analyses[0]["response"])
        expected = {name for analysis in analyses for name in analysis["factors"]}
        assert {*results.space.names, *results.blocks} == expected, path
        assert not results.observational, path


def test_levels_that_differ_by_rounding_alone_are_one():
    frame = pd.DataFrame({"x": [0.1, 0.3, 0.3, 0.1 + 0.2], "y": noise(4)})
    assert domains(analysed(frame)) == {"x": Ordered((0.1, 0.3))}


ODD_CELLS = [1, 2, 1.0, 0.5, True, None, np.nan, np.inf, "NA", "a", "", [1, 2], "10" * 200]


@given(st.lists(st.tuples(*[st.sampled_from(ODD_CELLS)] * 3), min_size=1), st.booleans())
def test_any_cells_give_a_refusal_or_results_that_are_blank_only_where_nested(rows, named):
    frame = pd.DataFrame(rows * 2, columns=["a", "b", "c"]).assign(y=noise(2 * len(rows)))
    try:
        results = analysed(frame, factors=["a", "b", "c"] if named else None)
    except TableError:
        return
    assert np.array_equal(results.space.mask(np.nan_to_num(results.coded)), results.coded, True)
