"""Data on which a plain ANOVA prints a p-value made of rounding noise."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import doe_ml
from doe_ml.report.terminal.findings import print_findings


@pytest.fixture
def grid():
    rows = product(["a", "b"], ["low", "mid", "high"], range(4))
    frame = pd.DataFrame(rows, columns=["wool", "tension", "seed"])
    noise = np.random.default_rng(1).normal(0, 0.1, len(frame))
    return frame.assign(y=frame.tension.map({"low": 0.1, "mid": 0.7, "high": 2.3}) + noise)


def analysed(frame, **options):
    analysis = doe_ml.analyze(frame, maximize="y", **options)
    json.dumps(analysis.to_dict(), allow_nan=False)
    print_findings(analysis)
    return analysis, {note.code: note.text for note in analysis.warnings}


def has_no_test(analysis):
    terms = all(row.f is None and row.p is None for row in analysis.anova.terms)
    return terms and all(one.p is None for one in analysis.factors)


def active(analysis):
    return [one.name for one in analysis.factors if one.verdict == "active"]


@pytest.mark.parametrize("constant", [0.0, 0.51, 0.9, 0.97, 1e12 + 0.1])
def test_a_constant_response(grid, constant):
    analysis, said = analysed(grid.assign(y=constant))
    assert has_no_test(analysis)
    assert not active(analysis)
    assert "in every trial, so there is no variation" in said["constant_response"]


@pytest.mark.parametrize("options", [{}, {"terms": "wool,tension,wool:tension", "block": "seed"}])
@pytest.mark.parametrize("shift", [0, 0.37])
def test_identical_replicates(grid, shift, options):
    exact = grid.tension.map({"low": 0.1, "mid": 0.7, "high": 2.3}) + shift * grid.seed
    analysis, said = analysed(grid.assign(y=exact), **options)
    assert has_no_test(analysis)
    assert active(analysis) == ["tension"]
    assert "the pure error is zero" in said["zero_error"]


def test_identical_replicates_are_no_error_for_a_model_that_misses(grid):
    exact = (grid.wool == "a") * grid.tension.map({"low": 1, "mid": 2, "high": 9})
    assert has_no_test(analysed(grid.assign(y=exact), terms="wool,tension")[0])


def test_one_row(grid):
    with pytest.raises(doe_ml.DoeError, match="one row to analyse, so nothing can be compared"):
        analysed(grid.head(1))
    analysis, said = analysed(grid.head(1), factors="wool,tension")
    assert has_no_test(analysis)
    assert "only one result" in said["one_row"]


def test_an_empty_cell(grid):
    analysis, said = analysed(grid[(grid.wool == "a") | (grid.tension != "high")])
    assert "no result at wool=b, tension=high" in said["empty_cell"]
    assert {row.term: row.df for row in analysis.anova.terms}["wool:tension"] == 1
    assert active(analysis) == ["tension"]
    assert all(effect.estimate is not None for effect in analysis.effects)
    wool = analysis.factors[1]  # nothing is made up for the cell that is missing
    assert (wool.share, wool.change) == pytest.approx((0, 0), abs=0.15)


@pytest.mark.parametrize("failure", [np.nan, np.inf])
def test_a_level_that_always_fails(grid, failure):
    analysis, said = analysed(grid.assign(y=grid.y.where(grid.wool == "a", failure)))
    assert "Every trial with wool=b failed" in said["level_always_fails"]
    assert (analysis.trials.used, analysis.trials.failed) == (12, 12)
    assert analysis.factors[1].verdict == "undecided"


def test_failures_that_depend_on_a_factor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"lr": rng.random(90), "wd": rng.random(90), "y": rng.random(90)})
    _, said = analysed(frame.assign(y=frame.y.where(frame.lr < 0.8)), factors="lr,wd")
    assert "with high values of lr failed" in said["failures_depend_on_factor"]


@pytest.mark.parametrize("options", [{"factors": "a,b,c,d,e"}, {"terms": "a,b,c,d,e,a:b"}])
def test_more_terms_than_rows(options):
    frame = pd.DataFrame(np.random.default_rng(0).random((4, 6)), columns=[*"abcde", "y"])
    analysis, said = analysed(frame, **options)
    assert has_no_test(analysis)
    assert not active(analysis)
    assert "for 4 results, so no error is left" in said["no_error_df"]


def test_twin_factors_are_not_told_apart(grid):
    twins = grid.assign(twin=grid.tension + "!")
    analysis, said = analysed(twins, factors="wool,tension,twin")
    assert not active(analysis)
    assert "twin cannot be estimated: it is confounded with tension" in said["not_estimable"]


def test_a_nested_factor_with_labels_of_its_own(grid):
    frame = grid.assign(cask=grid.wool + grid.tension)
    analysis, _ = analysed(frame, terms="wool,wool:cask", ss=1)
    assert [row.df for row in analysis.anova.terms] == [1, 4]


def test_names_are_data_and_never_code(grid):
    names = {"wool": "a-b", "tension": "len('x'): yield"}
    analysis, _ = analysed(grid.rename(columns=names), terms=[*names.values()])
    assert active(analysis) == ["len('x'): yield"]


def test_type_three_refuses_an_empty_cell(grid):
    with pytest.raises(doe_ml.DoeError, match="Use --ss 2"):
        analysed(grid[(grid.wool == "a") | (grid.tension != "high")], ss=3)


def test_a_huge_finite_loss_drowns_neither_the_winner_nor_the_margin(grid):
    loss = grid.y + 9 + 0.5 * (grid.wool == "a")
    frame = grid.assign(loss=loss.where(grid.tension != "high", 1e30 * loss)).drop(columns="y")
    analysis = doe_ml.analyze(frame, minimize="loss")
    assert analysis.best.settings == {"wool": "b", "tension": "low"}
    assert analysis.best.predicted == pytest.approx(analysis.best.observed, abs=0.1)
    assert analysis.margin < 10
    assert "negligible" not in {one.verdict for one in analysis.factors}


def test_on_an_exact_fit_a_change_far_below_the_margin_is_not_active():
    frame = pd.DataFrame(product(range(4), range(3), range(4)), columns=list("abc"))
    frame["y"] = (frame["a"] + 2 * frame["b"] + 0.001 * frame["c"]).mask(frame["c"] == 3)
    found = {one.name: one for one in doe_ml.analyze(frame, maximize="y").factors}
    assert [found[name].verdict for name in "abc"] == ["active", "active", "undecided"]


def test_what_holds_for_seven_factors_is_said_in_one_note():
    levels = np.vstack([np.zeros(7), np.eye(7), 2 * np.eye(7), 3 * np.eye(7)]).repeat(2, axis=0)
    frame = pd.DataFrame(levels + 1, columns=list("abcdefg"))
    frame["y"] = 10 - levels.sum(axis=1) + np.random.default_rng(0).normal(0, 0.01, len(frame))
    frame.loc[(levels == 3).any(axis=1), "y"] = np.nan
    frame.loc[len(frame)] = np.nan
    warnings = doe_ml.analyze(frame, maximize="y", factors=list("abcdefg")).warnings
    said = {note.code: note.text for note in warnings}
    assert len(said) == len(warnings)
    assert "a, b, c, d, e, f and g are blank in row 44" in said["blank_cells"]
    assert all(f"{name}=4" in said["level_always_fails"] for name in "abcdefg")
