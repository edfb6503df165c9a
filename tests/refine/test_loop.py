"""Refinement as users meet it: whole studies, run on responses whose optimum is known."""

import math
import re
from collections import Counter

import numpy as np
import pytest

import doe_ml
from doe_ml.campaign import TrialsFailedError
from doe_ml.study.file.load import load_study

UNIT = {"low": 0, "high": 1}
METHODS = ["kriging", "quadratic"]


def tune(factors, response, noise=0.0, **keys):
    """The findings, and the settings of each trial in turn."""
    calls, rng = [], np.random.default_rng(0)

    def trial(seed, **settings):
        calls.append(settings)
        return response(**settings) + rng.normal(0, noise)

    objective = {} if "minimize" in keys else {"maximize": "score"}
    return doe_ml.run(
        {"factors": factors, "confirm": 0, "probe": False, **objective, **keys}, trial
    ), calls


def said(analysis, code):
    return " ".join(note.text for note in analysis.warnings if note.code == code)


def are_distinct(calls):
    return len({str(sorted(settings.items())) for settings in calls}) == len(calls)


@pytest.mark.parametrize("method", METHODS)
def test_a_noisy_quadratic_is_screened_refined_and_confirmed(method):
    def bowl(a, b, c, d, e):
        return 10 - 12 * (a - 0.7) ** 2 - 8 * (b - 0.3) ** 2 - 6 * (c - 0.6) ** 2

    factors, refine = dict.fromkeys("abcde", UNIT), {"method": method}
    analysis, calls = tune(factors, bowl, 0.1, budget=150, confirm=5, probe=True, refine=refine)
    verdicts = {factor.name: factor.verdict for factor in analysis.factors}
    assert verdicts == dict.fromkeys("abc", "active") | dict.fromkeys("de", "negligible")
    assert bowl(**analysis.best.settings) > 10 - 0.1
    assert analysis.best.predicted == pytest.approx(10, abs=0.25)
    assert analysis.best.confirmed.mean == pytest.approx(10, abs=0.25)
    assert analysis.stopped == "no improvement" and len(calls) < 110
    assert "tolerance" in said(analysis, "stopped") and not said(analysis, "edge")
    assert (
        ("d=" in said(analysis, "fixed")) == bool(analysis.anova.terms) == (method == "quadratic")
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("batch", [1, 4])
def test_every_kind_of_factor_gets_only_legal_and_new_points(method, batch):
    factors = {
        "model": ["net", "tree"],
        "rate": {"low": 1e-5, "high": 1, "log": True, "when": {"model": "net"}},
        "depth": {"low": 1, "high": 12, "integer": True, "when": {"model": "tree"}},
        "width": [8, 16, 32, 64],
        "share": UNIT,
    }
    keys = {"constraints": ["share * width <= 20"], "budget": 40}

    def response(model, width, share, rate=None, depth=None):
        own = 1 - (math.log10(rate) + 2) ** 2 / 4 if model == "net" else -((depth - 5) ** 2) / 20
        return own + share - abs(math.log2(width) - 4) / 2

    analysis, calls = tune(factors, response, refine={"method": method, "batch": batch}, **keys)
    space = load_study({"factors": factors, "maximize": "score", **keys}).space
    assert all(map(space.contains, calls)) and are_distinct(calls)
    assert response(**analysis.best.settings) > (1.9 if method == "kriging" else 1.3)
    assert all(call["share"] == round(call["share"], 4) for call in calls)


@pytest.mark.parametrize("beyond", [math.nan, 1e30])
def test_it_finds_an_optimum_beside_a_cliff(beyond):
    def loss(rate, decay):
        return beyond if rate > 0.05 else 0.1 + (math.log10(rate) + 2) ** 2 + (decay - 0.3) ** 2

    factors = {"rate": {"low": 1e-5, "high": 10, "log": True}, "decay": UNIT}
    analysis, calls = tune(factors, loss, minimize="score", budget=30)
    assert loss(**analysis.best.settings) < 0.16
    assert analysis.best.predicted == pytest.approx(0.1, abs=0.2)
    assert sum(call["rate"] > 0.05 for call in calls) <= 10


@pytest.mark.parametrize("method", METHODS)
def test_a_small_space_is_run_once_and_then_it_stops(method):
    factors = {"k": [1, 2, 3], "kind": ["a", "b"]}
    analysis, calls = tune(
        factors, lambda k, kind: k * (kind == "b"), budget=30, refine={"method": method}
    )
    assert len(calls) == 6 and are_distinct(calls)
    assert analysis.best.settings == {"k": 3, "kind": "b"}
    assert analysis.stopped == "no improvement" and "left to try" in said(analysis, "stopped")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise", [0, 1])
def test_a_flat_response_ends_without_a_budget(method, noise):
    analysis, calls = tune({"x": UNIT}, lambda x: 1.0, noise, refine={"method": method})
    assert analysis.stopped == "no improvement" and len(calls) < 120


def test_a_stated_patience_and_tolerance_are_obeyed():
    def run(tolerance):
        refine = {"patience": 2, "batch": 3, "tolerance": tolerance}
        factors = dict.fromkeys("abcd", UNIT)
        return tune(
            factors, lambda **x: -sum((v - 0.2) ** 2 for v in x.values()), budget=40, refine=refine
        )

    analysis, calls = run(100)
    assert (
        len(calls) == sum(analysis.workings.results.stage == "design") + 2 * 3 < len(run(1e-6)[1])
    )


def test_the_winner_is_not_the_luckiest_trial():
    def spiked(x):
        return 0.6 if x == 0.25 else -8 * (x - 0.7) ** 2

    design = {"type": "factorial", "levels": 41}
    analysis, _ = tune({"x": UNIT}, spiked, 0.15, design=design, budget=42)
    assert analysis.best.settings["x"] == pytest.approx(0.7, abs=0.1)


def test_an_optimum_on_an_edge_gets_a_range_to_try():
    factors = {"rate": {"low": 1e-4, "high": 1e-2, "log": True}, "x": UNIT}
    analysis, _ = tune(factors, lambda rate, x: math.log10(rate) - 5 * (x - 0.4) ** 2, budget=20)
    assert analysis.best.settings["rate"] == 0.01
    assert said(analysis, "edge") == (
        "The best rate presses on the upper edge of its range, so a better value may lie beyond. "
        "If it can go on, try low: 0.001, high: 0.1."
    )


@pytest.mark.parametrize("budget", [41, 100])
def test_compared_levels_are_tuned_on_equal_budgets(budget):
    def response(model, x, y=0.9):
        return {"a": -((x - 0.5) ** 2), "b": 0.1 - 3 * (x - 0.1) ** 2 - 3 * (y - 0.9) ** 2}[model]

    factors = {
        "model": {"levels": ["a", "b"], "role": "compare"},
        "x": UNIT,
        "y": UNIT | {"when": {"model": "b"}},
    }
    analysis, calls = tune(factors, response, 0.005, budget=budget, confirm=4)
    spent = Counter(call["model"] for call in calls)
    assert spent["a"] == spent["b"]
    assert analysis.best.settings["model"] == "b"
    assert abs(analysis.comparisons[0].estimate) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("aggregate", "best"), [("mean", 0.9), ("rank", 0.2)])
def test_the_winner_is_the_best_over_the_contexts(aggregate, best):
    def response(dataset, x):
        return -100 * (x - 0.9) ** 2 if dataset == "loud" else -((x - 0.2) ** 2)

    factors = {"dataset": ["loud", "p", "q", "r", "s"], "x": UNIT}
    analysis, calls = tune(factors, response, budget=54, aggregate=aggregate)
    assert analysis.best.settings == {"x": pytest.approx(best, abs=0.1)}
    assert set(Counter(call["x"] for call in calls).values()) == {5}


def test_factors_that_exist_in_only_one_context_are_tuned_together():
    def response(dataset, crop=None, vocabulary=None):
        return -((crop - 0.2) ** 2) if dataset == "images" else -((vocabulary - 0.9) ** 2)

    factors = {
        "dataset": ["images", "text"],
        "crop": UNIT | {"when": {"dataset": "images"}},
        "vocabulary": UNIT | {"when": {"dataset": "text"}},
    }
    analysis, calls = tune(factors, response, budget=36)
    assert analysis.best.settings == pytest.approx({"crop": 0.2, "vocabulary": 0.9}, abs=0.05)
    assert are_distinct(calls)


def test_the_classical_loop_builds_its_surface_around_the_baseline():
    analysis, calls = tune(
        {"x": {"low": 0, "high": 8}, "y": {"low": 0, "high": 8}},
        lambda x, y: -((x - 6) ** 2) - (y - 3) ** 2 + (x - 6) * (y - 3),
        design="ofat",
        baseline={"x": 4, "y": 4},
        refine={"method": "quadratic"},
    )
    added, optimum = calls[5:7]  # one factor at a time lacks only the interaction
    assert abs(added["x"] - 4) == abs(added["y"] - 4) == 2
    assert optimum == pytest.approx({"x": 6, "y": 3}, abs=0.01)
    assert analysis.surface.stationary == pytest.approx({"x": 6, "y": 3})


def test_a_cliff_does_not_make_small_gains_look_worthless():
    def accuracy(x, y, z):
        return 0.1 if x > 0.8 else 0.98 - 0.05 * math.hypot(x - 0.3, y - 0.8, z - 0.1)

    factors = dict.fromkeys("xyz", UNIT)
    (default, calls), (_, fewer) = (
        tune(factors, accuracy, budget=54, **margin) for margin in ({}, {"margin": 0.04})
    )
    assert len(fewer) < len(calls) and accuracy(**default.best.settings) > 0.977


def corner(x, y):
    return 1 + (x - 0.15) ** 2 + (y - 0.8) ** 2 if x < 0.4 and y > 0.55 else math.nan


@pytest.mark.parametrize("method", METHODS)
def test_it_goes_on_after_an_opening_that_failed(method):
    keys = {"minimize": "score", "budget": 30, "refine": {"method": method}}
    keys |= {"design": "ofat", "baseline": {"x": 0.5, "y": 0.5}}
    analysis, calls = tune({"x": UNIT, "y": UNIT}, corner, **keys)
    assert all(math.isnan(corner(**call)) for call in calls[:5])
    assert corner(**analysis.best.settings) < 1.01


@pytest.mark.parametrize(("budget", "replicates", "most"), [(8, 1, 8), (50, 1, 12), (400, 5, 48)])
def test_a_broken_script_still_stops_early(budget, replicates, most):
    calls = []
    study = {"factors": {"x": UNIT}, "maximize": "y", "budget": budget, "replicates": replicates}
    with pytest.raises(TrialsFailedError, match="ZeroDivisionError"):
        doe_ml.run(study, lambda x: calls.append(x) or 1 / 0)
    assert len(calls) <= most


@pytest.mark.parametrize("beyond", [1e4, 1e30])
def test_diverged_trials_neither_fix_a_factor_nor_set_the_tolerance(beyond):
    def loss(x, y):
        return beyond if x > 0.6 else 1 + (x - 0.3) ** 2 + (y - 0.8) ** 2

    analysis, _ = tune({"x": UNIT, "y": UNIT}, loss, 0.001, minimize="score", budget=80)
    assert loss(**analysis.best.settings) < 1.002 and not said(analysis, "fixed")
    assert quoted_tolerance(analysis) < 0.05


def quoted_tolerance(analysis):
    return float(re.search(r"tolerance of (\S+)\.$", said(analysis, "stopped"))[1])


def test_the_tolerance_that_is_quoted_is_the_one_that_decided():
    def run(**keys):
        return tune({"x": UNIT}, lambda x: -((x - 0.3) ** 2), budget=50, **keys)[0]

    assert quoted_tolerance(run()) < 0.002  # the default margin is about 0.02
    assert quoted_tolerance(run(margin=0.03)) == 0.03


def test_a_setting_that_fails_in_one_context_does_not_win():
    def response(dataset, x):
        return math.nan if dataset == "a" and x > 0.5 else x

    analysis, _ = tune({"dataset": list("abcde"), "x": UNIT}, response, budget=100)
    assert 0.35 < analysis.best.settings["x"] <= 0.5


def test_a_level_that_fails_in_one_context_is_said_to_be_left_out():
    def response(dataset, model, x):
        return math.nan if (dataset, model) == ("a", "big") else x + (model == "big")

    model = {"levels": ["big", "lean"], "role": "compare"}
    analysis, _ = tune({"dataset": list("abc"), "model": model, "x": UNIT}, response, budget=36)
    assert analysis.best.settings["model"] == "lean"
    assert "model=big" in said(analysis, "level_not_compared")


def test_a_thin_legal_region_is_not_given_up():
    keys = {"constraints": ["abs(x - y - 0.123) <= 0.001"], "budget": 14}
    _, calls = tune({"x": UNIT, "y": UNIT}, lambda x, y: -((x - 0.3) ** 2) - (y - 0.7) ** 2, **keys)
    assert len(calls) == 14 and are_distinct(calls)


def test_a_search_within_constraints_does_not_claim_that_nothing_is_left():
    analysis, _ = tune({"k": [1, 2, 3]}, lambda k: k, constraints=["k < 3"], budget=9)
    assert "found no untried setting" in said(analysis, "stopped")


def test_a_search_that_has_seen_only_noise_spends_its_budget():
    analysis, calls = tune({"a": UNIT, "b": UNIT}, lambda a, b: 0.1, 0.01, budget=50)
    assert (analysis.stopped, len(calls)) == ("budget", 50)
