"""Whole studies under default settings, against responses whose truth is known."""

import math
from collections import Counter
from functools import cache
from pathlib import Path

import landscapes
import numpy as np
import pandas as pd
import pytest
from landscapes import FACTORS, IDLE, NOISE, noisy

import doe_ml
from doe_ml.report.text import sentences

UNIT = {"low": 0, "high": 1}
NAMES = ["smooth", "cliff", "plateau", "window", "enabling"]


@cache
def landscape(name, budget=50, **keys):
    study = {"factors": FACTORS, "maximize": "y", "budget": budget, **keys}
    return doe_ml.run(study, noisy(getattr(landscapes, name)))


def true_penalty(name, best, factor):
    given, response = FACTORS[factor], getattr(landscapes, name)
    if isinstance(given, dict):
        given = (np.geomspace if given.get("log") else np.linspace)(given["low"], given["high"], 99)
    return max(0, *(float(response(**best) - response(**best | {factor: x})) for x in given))


def run(factors, response, noise=0.01, **keys):
    """The findings, and each trial's seed and settings. Its noise is its own."""
    calls, rng = [], np.random.default_rng(0)

    def trial(seed, **settings):
        calls.append((seed, settings))
        return response(**settings) + rng.normal(0, noise)

    return doe_ml.run({"factors": factors, "maximize": "score", **keys}, trial), calls


def by_name(analysis):
    return {one.name: one for one in analysis.factors}


@pytest.mark.parametrize("name", NAMES)
def test_fifty_trials_say_what_matters_and_by_how_much(name):
    analysis = landscape(name)
    sizes = [true_penalty(name, analysis.best.settings, one.name) for one in analysis.factors]
    assert sizes[0] > 0.75 * max(sizes) and analysis.margin < 0.02
    for one in analysis.factors:
        truth = true_penalty(name, analysis.best.settings, one.name)
        assert one.share is None and one.penalty.low <= truth <= one.penalty.high
        assert one.verdict != "active" or one.name not in IDLE
        assert one.verdict != "negligible" or truth < analysis.margin


def test_nine_in_ten_strong_factors_are_found():
    found = [
        one.verdict == "active"
        for name in NAMES
        for one in landscape(name).factors
        if true_penalty(name, landscape(name).best.settings, one.name) >= 10 * NOISE
    ]
    assert len(found) >= 9 and np.mean(found) >= 0.9


def test_idle_factors_are_shown_to_be_negligible():
    found = by_name(landscape("cliff", margin=5 * NOISE))
    assert {found[name].verdict for name in IDLE} == {"negligible"}
    assert found["i1"].safe == {"low": 0, "high": 1} and found["i3"].safe == ["a", "b"]
    assert 1e-4 < found["lr"].safe["low"] < found["lr"].safe["high"] < 0.1


@pytest.mark.parametrize("budget", [50, 80, 200])
def test_a_window_is_found_at_any_budget(budget):
    assert landscapes.window(**landscape("window", budget).best.settings) > 0.91


@pytest.mark.parametrize("keys", [{}, {"refine": False}], ids=str)
@pytest.mark.parametrize("name", ["cliff", "plateau"])
def test_a_cliff_inflates_neither_the_margin_nor_a_prediction(name, keys):
    analysis = landscape(name, **keys)
    assert analysis.margin < 0.02 and by_name(analysis)["width"].verdict != "negligible"
    for lr in np.geomspace(1e-5, 1, 30):
        found = analysis.predict({"lr": lr, "width": 1024})
        assert 0 <= (found.low or 0) <= found.mean <= (found.high or 1) <= 1
        assert keys or found.low is not None


def test_predictions_pass_through_what_was_measured():
    analysis = landscape("cliff")
    results = analysis.workings.results
    for settings in results.space.decode(results.coded):
        found = analysis.predict(settings)
        assert found.low <= landscapes.cliff(**settings) <= found.high
    assert analysis.predict({}).mean == analysis.best.predicted
    assert analysis.predict({"lr": 10}).mean is None
    with pytest.raises(doe_ml.DoeError, match="Did you mean width"):
        analysis.predict({"widht": 64})


def test_probes_move_one_factor_on_fresh_seeds_for_a_quarter_of_the_budget():
    results = landscape("smooth").workings.results
    probing, seeds = results.stage == "probe", results.blocks["seed"]
    assert 0 < probing.sum() <= 50 // 4 and len(seeds) == 50
    assert not set(seeds[probing]) & set(seeds[~probing])
    probes = results.coded[probing]
    changes = np.count_nonzero(probes[:, None] != results.coded[~probing], axis=2).min(axis=1)
    assert set(changes) == {0, 1}
    assert "probe" not in landscape("smooth", probe=False).workings.results.stage


def test_a_probe_that_beats_the_winner_resumes_the_search():
    keys = {"design": "factorial", "refine": {"method": "quadratic"}, "margin": 0.1, "budget": 80}
    keys["baseline"] = {"x": 0.5, "switch": False}

    def response(x, switch):  # the switch does nothing at any level that the design tries
        return -5 * (x - 0.75) ** 2 + switch * (0.6 < x < 0.9)

    analysis, _ = run({"x": UNIT, "switch": [False, True]}, response, **keys, replicates=2)
    stages = [*analysis.workings.results.stage]
    assert analysis.best.settings["switch"] and by_name(analysis)["switch"].verdict == "active"
    assert "refine" in stages[stages.index("probe") :]


def test_a_factor_that_makes_trials_fail_is_active_and_its_safe_range_ends_before():
    def response(x, y, idle):
        return math.nan if x > 0.7 else -((y - 0.5) ** 2)

    analysis, _ = run(dict.fromkeys(["x", "y", "idle"], UNIT), response, budget=60)
    found = by_name(analysis)
    assert found["x"].verdict == "active" and found["idle"].verdict != "active"
    assert found["x"].penalty.high is None and found["x"].safe["high"] < 0.8
    assert analysis.predict({"x": 1}).mean is None


def test_the_changes_from_the_baseline_are_credited():
    def response(x, y):
        return -4 * (x - 0.8) ** 2

    baseline = {"x": 0.3, "y": 0.123}
    found = by_name(run({"x": UNIT, "y": UNIT}, response, budget=50, baseline=baseline)[0])
    assert 0.7 < found["x"].gain.low < 1 < found["x"].gain.high < 1.4
    assert found["y"].gain.low < 0 < found["y"].gain.high < 0.1


def test_the_baseline_is_kept_if_it_confirms_better():
    def train(seed, x):  # a high x looks good on the search's seed alone
        return x if seed == 7 else -x

    study = {"factors": {"x": UNIT}, "maximize": "y", "budget": 24, "baseline": {"x": 0.2}}
    analysis = doe_ml.run(study | {"seeds": [7], "probe": False}, train)
    assert analysis.best.settings == {"x": 0.2} and analysis.best.confirmed.mean == -0.2
    assert "baseline_kept" in {note.code for note in analysis.warnings}


METHOD = {"method": {"levels": ["a", "b"], "role": "compare"}}


def test_a_level_that_is_only_harder_to_tune_is_not_called_worse():
    own = {name: UNIT | {"when": {"method": "b"}} for name in "pqrst"}

    def response(method, x, **rest):
        return -((x - 0.3) ** 2) - sum((value - 0.85) ** 2 for value in rest.values())

    analysis, _ = run(METHOD | {"x": UNIT} | own, response, 0.001, budget=40)
    a, b = sorted(analysis.best.by_level, key=lambda one: one.level["method"])
    assert a.confirmed.low > b.confirmed.high and b.tuning_error > a.tuning_error
    (tuned,) = analysis.comparisons
    assert tuned.low < 0 < tuned.high and by_name(analysis)["method"].verdict == "undecided"


def test_a_real_gap_between_tuned_levels_is_found():
    def response(method, x, y):
        return 0.1 * (method == "b") - (x - 0.3) ** 2 - (y - 0.6) ** 2

    analysis, _ = run(METHOD | {"x": UNIT, "y": UNIT}, response, budget=80)
    method = by_name(analysis)["method"]
    assert method.verdict == "active" and method.penalty.low < 0.1 < method.penalty.high
    assert len({one.trials for one in analysis.best.by_level}) == 1


def test_a_level_that_often_diverges_beats_nothing_unless_it_wins():
    def train(seed, method, x):
        return math.nan if method == "b" and seed != 7 and seed % 3 else x + 0.1 * (method == "b")

    study = {"factors": METHOD | {"x": UNIT}, "maximize": "y", "budget": 40, "confirm": 8}
    analysis = doe_ml.run(study | {"seeds": [7]}, train)
    (tuned,) = analysis.comparisons
    assert analysis.best.settings["method"] == "a" == (tuned.a if tuned.estimate > 0 else tuned.b)


def test_a_model_type_is_reported_tuned_against_tuned():
    def response(model, rate=None, depth=None):  # the net is far worse on average
        return 1 - 8 * (rate - 0.5) ** 2 if model == "net" else 0.8 + 0.01 * depth

    factors = {"model": ["net", "tree"], "rate": UNIT | {"when": {"model": "net"}}}
    factors["depth"] = UNIT | {"when": {"model": "tree"}}
    analysis, _ = run(factors, response, 0.003, budget=50)
    tuned = {one.level["model"]: one.observed for one in analysis.best.by_level}
    assert tuned == pytest.approx({"net": 1, "tree": 0.81}, abs=0.02)
    assert by_name(analysis)["model"].penalty.estimate == pytest.approx(0.19, abs=0.03)


def test_a_plateau_of_noise_is_explored():
    _, calls = run({"x": UNIT, "y": UNIT}, lambda x, y: 0.1, budget=45, confirm=0, probe=False)
    cells = Counter(tuple(min(int(3 * x), 2) for x in one.values()) for _, one in calls)
    assert len(cells) == 9


def test_a_tuners_history_names_the_real_factor():
    analysis = doe_ml.analyze(Path(__file__).parent / "tables/optuna_tpe.csv", maximize="value")
    assert (analysis.factors[0].name, analysis.factors[0].verdict) == ("lr", "active")
    assert not [one for one in analysis.factors if one.name in IDLE and one.verdict == "active"]
    assert {one.share for one in analysis.factors} == {None}


def bowl(x, **idle):
    return 0.8 - 0.3 * (x - 0.4) ** 2


def test_a_run_that_goes_wrong_by_chance_makes_no_factor_active():
    def train(seed, x, p, q):  # the first probe that moves p
        stray = seed != 7 and not strays and p in (0, 1) and q == probed.setdefault("q", q)
        strays.extend([seed] * stray)
        return bowl(x) - stray + rng.normal(0, 0.003)

    strays, probed, rng = [], {}, np.random.default_rng(0)
    study = {"factors": dict.fromkeys("xpq", UNIT), "maximize": "y", "budget": 50, "seeds": [7]}
    analysis = doe_ml.run(study, train)
    assert strays and [one.name for one in analysis.factors if one.verdict == "active"] == ["x"]


def test_one_chance_failure_does_not_hand_the_win_to_a_worse_baseline():
    def train(seed, x):
        failures.extend([seed] * (seed != 7 and x < 0.9 and not failures))
        return math.nan if failures == [seed] and x < 0.9 else -100 * (x < 0.05) + bowl(x)

    failures, study = [], {"factors": {"x": UNIT}, "maximize": "y", "budget": 30, "seeds": [7]}
    analysis = doe_ml.run(study | {"baseline": {"x": 0.9}, "probe": False}, train)
    assert analysis.trials.failed == 1
    assert analysis.best.settings["x"] == pytest.approx(0.4, abs=0.1)


def test_effects_that_cancel_over_the_contexts_are_not_negligible():
    def response(dataset, aug, x):
        return bowl(x) + 0.1 * aug * (1 if dataset == "a" else -1)

    factors = {"dataset": ["a", "b"], "aug": [False, True], "x": UNIT}
    assert by_name(run(factors, response, 0.002, budget=90)[0])["aug"].verdict == "active"


def test_no_value_is_safe_that_misses_a_requirement():
    def train(x, size):
        return {"y": bowl(x), "latency": 10 + 20 * size}

    study = {"factors": {"x": UNIT, "size": UNIT}, "maximize": "y", "budget": 50}
    analysis = doe_ml.run(study | {"require": ["latency <= 22"]}, train)
    assert by_name(analysis)["size"].safe["high"] <= 0.6


def test_a_factor_that_constraints_pin_is_not_called_negligible():
    keys = {"constraints": ["abs(x - z) <= 0.02"], "budget": 50}
    z = by_name(run({"x": UNIT, "z": UNIT}, lambda x, z: bowl(z), 0.003, **keys)[0])["z"]
    assert z.verdict != "negligible"


def test_a_listed_level_that_costs_is_not_safe_between_two_that_do_not():
    def response(x, heads):
        return bowl(x) - 0.08 * (heads in (3, 6))

    factors = {"x": UNIT, "heads": [1, 2, 3, 4, 6, 8]}
    for seed in range(3):
        heads = by_name(run(factors, response, 0.003, budget=50, seed=seed)[0])["heads"]
        assert heads.verdict != "negligible" and not {3, 6} & set(heads.safe)


def test_a_lone_peak_on_a_plateau_wins():
    def response(x, z):
        return -3.0 if x == 1 else -0.55 if (x, z) == (0.5, 0.5) else -0.7

    keys = {"design": {"type": "factorial", "levels": 7}, "budget": 52, "confirm": 0}
    analysis, _ = run({"x": UNIT, "z": UNIT}, response, **keys, probe=False)
    assert analysis.best.settings == {"x": 0.5, "z": 0.5}


def test_three_levels_that_all_miss_the_window_give_no_interval_between_them():
    analysis = landscape("window", 30, refine=False)
    between, tried = analysis.predict({"lr": 1e-4}), analysis.predict(analysis.best.settings)
    assert between.low is None and between.high is None
    assert tried.low < tried.mean < tried.high


def test_an_interval_in_a_gap_allows_for_a_rise_up_to_a_cliff():
    analysis, edge = landscape("enabling", 30, refine=False), {"lr": 0.09, "aug": True}
    found = analysis.predict(edge)
    assert found.low <= landscapes.enabling(**analysis.best.settings | edge) <= found.high


def test_the_few_runs_that_leave_a_plateau_draw_the_search():
    """Nothing is learnt outside a ninth of the space, and within it the scores are rough."""

    def rough(a, b, **idle):
        own = np.random.default_rng(int(1e6 * sum(idle.values())))
        if a > 0.85:
            return -(10 ** own.uniform(0, 5))
        return -0.69 + (0.3 < a < 0.63 and b < 0.33) * own.uniform(0.05, 0.3)

    factors, inside = dict.fromkeys("abcdef", UNIT), []
    for seed in range(6):
        _, calls = run(factors, rough, 1e-5, budget=50, seed=seed, confirm=0, probe=False)
        inside += [rough(**settings) > -0.68 for _, settings in calls[25:]]
    assert np.mean(inside) > 3 / 9


def test_a_level_that_one_seed_favours_is_seldom_active():
    def train(seed, lr, arch):
        luck = np.random.default_rng([seed, arch == "a"]).normal(0, 0.01)
        own = np.random.default_rng([seed, arch == "a", int(lr * 1e9)]).normal(0, 0.002)
        return 0.9 - 0.5 * (lr - 0.4) ** 2 + luck + own

    study = {"factors": {"lr": UNIT, "arch": ["a", "b"]}, "maximize": "y", "budget": 40}
    found = [by_name(doe_ml.run(study | {"seed": seed}, train)) for seed in range(16)]
    assert sum(one["arch"].verdict == "active" for one in found) <= 1
    assert all(one["lr"].verdict == "active" for one in found)


def test_a_level_is_active_though_each_seed_shifts_all_scores_by_more():
    def train(seed, lr, arch):
        shift = np.random.default_rng(seed).normal(0, 0.04)
        own = np.random.default_rng([seed, arch == "a", int(lr * 1e9)]).normal(0, 0.002)
        return 0.7 - 0.5 * (lr - 0.4) ** 2 + 0.025 * (arch == "a") + shift + own

    study = {"factors": {"lr": UNIT, "arch": ["a", "b"]}, "maximize": "y", "budget": 40}
    found = [by_name(doe_ml.run(study | {"seed": seed}, train)) for seed in range(8)]
    assert sum(one["arch"].verdict == "active" for one in found) >= 7


def up_to_a_cliff(lr, edge=0.7, **idle):
    return 0.1 if lr > edge else 0.9 + 0.15 * (lr - edge)


@pytest.mark.parametrize("seed", range(4))
def test_the_search_nears_the_edge_of_a_cliff_and_the_safe_range_ends_before_it(seed):
    analysis, _ = run({"lr": UNIT, "wd": UNIT}, up_to_a_cliff, 0.003, budget=50, seed=seed)
    assert 0.63 < analysis.best.settings["lr"] <= by_name(analysis)["lr"].safe["high"] <= 0.7


def test_equal_methods_whose_cliffs_lie_apart_seldom_differ():
    def score(method, lr, wd):
        return up_to_a_cliff(lr, {"a": 0.4, "b": 0.66}[method]) - 0.07 * (wd - 0.4) ** 2

    factors = {"method": {"levels": ["a", "b"], "role": "compare"}, "lr": UNIT, "wd": UNIT}
    found = [run(factors, score, 0.003, budget=50, seed=seed)[0] for seed in range(10)]
    assert sum(one.comparisons[0].p < 0.05 for one in found) <= 1


def covers(analysis, response, **moved):
    settings = analysis.best.settings | moved
    found = analysis.predict(settings)
    return found.low is None or found.low <= response(**settings) <= found.high


def test_a_cliff_may_lie_anywhere_between_the_last_good_trial_and_the_first_bad_one():
    x = np.append(np.linspace(0, 0.7, 30), [0.9, 1])
    y = np.where(x < 0.8, 0.8 + 0.1 * x, 0.1) + np.random.default_rng(0).normal(0, 0.002, len(x))
    analysis = doe_ml.analyze(pd.DataFrame({"lr": x, "y": y}), maximize="y")
    for lr in (0.71, 0.8, 0.89):
        found = analysis.predict({"lr": lr})
        assert found.low <= 0.11 and found.high >= 0.8 + 0.1 * lr


def test_a_design_on_one_seed_covers_its_winner_and_claims_nothing_of_a_window_it_missed():
    analyses = [landscape("window", refine=False, seed=seed) for seed in range(12)]
    assert sum(covers(one, landscapes.window) for one in analyses) >= 10
    assert all(covers(one, landscapes.window, lr=1e-4) for one in analyses)


def models(model, gamma=None, cost=None, depth=None):
    """The best model scores 0.96 only on a narrow hill; the other reaches 0.935 almost anywhere."""
    if model == "svc":
        return 0.5 + 0.46 * math.exp(-(((gamma - 0.75) / 0.2) ** 2)) * (1 - math.exp(-6 * cost))
    return 0.935 - 0.3 * math.exp(-8 * depth)


NESTED = {name: UNIT | {"when": {"model": "svc"}} for name in ("gamma", "cost")}
NESTED |= {"depth": UNIT | {"when": {"model": "forest"}}}


@pytest.mark.parametrize("seed", range(4))
def test_a_branch_is_not_written_off_after_a_few_bad_settings(seed):
    analysis, _ = run({"model": ["svc", "forest"], **NESTED}, models, 0.003, budget=80, seed=seed)
    assert analysis.best.settings["model"] == "svc"


def test_the_leader_s_tuning_error_does_not_hide_its_lead():
    factors = {"model": {"levels": ["svc", "forest"], "role": "compare"}, **NESTED}
    analysis, _ = run(factors, models, 0.002, budget=80)
    (gap,) = analysis.comparisons
    assert gap.p_adjusted < 0.05 and gap.low < 0.024 < gap.high
    assert gap.estimate - gap.low < gap.high - gap.estimate
    assert analysis.best.confirmed in [one.confirmed for one in analysis.best.by_level]


@pytest.mark.parametrize("seed", range(4))
def test_failures_are_expected_at_the_level_that_causes_them(seed):
    def memory(batch, a, b, c):
        return math.nan if batch == 512 else math.log(batch) / 50 - (a - 0.5) ** 2

    factors = {"batch": [32, 64, 128, 256, 512], **dict.fromkeys("abc", UNIT)}
    analysis, _ = run(factors, memory, 0.002, budget=50, seed=seed)
    penalty = by_name(analysis)["batch"].penalty
    assert (penalty.level, penalty.high) == (512, None)
    assert analysis.predict({"batch": 512, "a": 0, "b": 0, "c": 1}).mean is None
    assert analysis.predict({"batch": 256, "b": 1, "c": 0}).mean is not None


def test_beyond_a_cliff_an_interval_reaches_its_foot():
    analysis = landscape("cliff", 80)
    for wd, dropout in [(1e-6, 0), (1e-4, 0.3), (0.1, 0.6)]:
        assert analysis.predict({"lr": 0.2, "wd": wd, "dropout": dropout}).low <= 0.1


def test_a_search_gives_a_method_s_opposite_effects_in_each_context():
    gains = {"d1": 0.03, "d2": -0.03}

    def score(dataset, method, lr):
        return 0.8 - (lr - 0.5) ** 2 + gains[dataset] * (method == "new")

    factors = {"dataset": list(gains), "method": ["old", "new"], "lr": UNIT}
    analysis, _ = run(factors, score, 0.003, budget=70, baseline={"method": "old"})
    for one in analysis.best.by_context:
        (effect,) = one.effects
        assert (effect.level, effect.versus) == ("new", "old") and effect.low * effect.high > 0
        assert effect.low < gains[one.context["dataset"]] < effect.high
    assert "at the best settings old beats new" in " ".join(sentences.verdicts(analysis))
