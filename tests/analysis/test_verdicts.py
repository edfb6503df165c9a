from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from doe_ml.analysis.analyze import analyze
from doe_ml.analysis.verdicts.verdicts import screen

RANGE = {"low": -1, "high": 1}
ABC = dict.fromkeys("abc", RANGE)
TEN = dict.fromkeys("abcdefghij", RANGE)


def by_name(analysis):
    return {one.name: one for one in analysis.factors}


def active(results):
    return {one.name for one in screen(results).verdicts if one.verdict == "active"}


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (lambda a, b, c: a, "a"),
        (lambda a, b, c: -(b**2), "b"),  # an optimum in mid-range has no slope
        (lambda a, b, c: a * c, "ac"),
        (lambda a, b, c: a * b * c, "abc"),
    ],
)
def test_a_verdict_covers_the_whole_factor(planted, verdicts, response, expected):
    results = planted(response, 0.02, factors=ABC, replicates=3, margin=0.1)
    assert verdicts(results) == {n: "active" if n in expected else "negligible" for n in "abc"}


def test_an_undecided_factor_is_settled_by_the_trials_that_it_asks_for(planted, verdicts):
    study = {"factors": ABC, "margin": 0.2}
    before = by_name(analyze(planted(lambda a, b, c: a, 0.2, **study)))["b"]
    assert before.verdict == "undecided"
    replicates = 1 + before.trials_to_settle // 27
    assert verdicts(planted(lambda a, b, c: a, 0.2, replicates=replicates, **study))["b"] == (
        "negligible"
    )


def test_two_levels_never_show_a_range_to_be_negligible(planted):
    design = {"type": "factorial", "levels": 2}
    results = planted(lambda a, b, c: a + b**2, 0.001, factors=ABC, design=design, replicates=4)
    hidden = by_name(analyze(results))["b"]
    assert hidden.verdict == "undecided"
    assert "curvature" in hidden.reason


def test_three_of_ten_are_found_in_32_trials(planted):
    def response(a, b, c, **rest):
        return a + 0.7 * b + c**2 + 0.7 * a * b

    clean = planted(response, 0, factors=TEN, budget=32)
    noises = np.random.default_rng(1).normal(0, 0.3, (20, len(clean.response)))
    found = [active(replace(clean, response=clean.response + noise)) for noise in noises]
    assert found.count({"a", "b", "c"}) >= 17


@pytest.mark.parametrize("design", ["auto", "definitive", "latin_hypercube"])
def test_pure_noise_seldom_makes_a_factor_active(planted, design):
    layout = planted(lambda **_: 0.0, factors=TEN, budget=32, design=design)
    noises = np.random.default_rng(2).standard_t(3, (40, len(layout.response)))
    assert sum(bool(active(replace(layout, response=noise))) for noise in noises) <= 4


def test_replicates_do_not_turn_misfit_into_a_finding(planted):
    """With next to no noise, a cliff that the model cannot follow leaks into the inert factor."""

    def response(model, inert=None, x=0, z=0, k=0):
        return (0.1 if x + z < -0.5 else 0.98) if model == "svc" else 0.9 + 0.02 * k

    svc = {"when": {"model": "svc"}}
    factors = {
        "model": ["svc", "knn"],
        "x": RANGE | svc,
        "z": RANGE | svc,
        "inert": {"levels": [True, False], **svc},
        "k": RANGE | {"when": {"model": "knn"}},
    }
    for seed in range(5):
        results = planted(
            response, 0.002, seed, factors=factors, replicates=4, budget=56, seed=seed
        )
        assert "inert" not in active(results)


@pytest.mark.parametrize("interaction", [1, 20])
def test_a_main_effect_that_may_be_an_interaction_stays_undecided(planted, interaction):
    """a, b and the alias of a:b all show, and any one of the three may do nothing."""
    design = {"design": {"type": "fractional", "runs": 16}, "replicates": 3}
    factors = dict.fromkeys("abcdefghi", (-1, 1))
    x = planted(lambda **_: 0.0, factors=factors, **design).coded
    signs = np.where(x == x[0], 1, -1)
    trios = [t for t in combinations(range(9), 3) if np.ptp(signs[:, t].prod(axis=1)) == 0]
    a, b, _ = ("abcdefghi"[column] for column in trios[0])
    free = next(name for column, name in enumerate(factors) if column not in trios[0])

    def response(**at):
        return 3 * at[a] + 2 * at[b] + interaction * at[a] * at[b] + at[free]

    results = planted(response, factors=factors, **design)
    analysis = analyze(results)
    assert active(results) == {free}
    assert {one.guarantee for one in analysis.factors} == {"approximate"}
    said = {note.code: note.text for note in analysis.warnings}
    assert f"= {a}:{b}" in said["aliased"]
    assert "interact only if each also shows an effect alone" in said["heredity"]


def test_branches_weigh_equally_and_children_are_tested_within_them(planted):
    factors = {
        "model": ["wide", "narrow"],
        "p": RANGE | {"when": {"model": "wide"}},
        "q": RANGE | {"when": {"model": "wide"}},
        "scale": [False, True],
    }

    def response(model, scale, p=0, q=0):
        return 3 * p**2 + 4 * scale if model == "wide" else 1.0

    analysis = analyze(planted(response, 0.001, factors=factors, replicates=2, margin=0.05))
    effects = {one.factor: one.estimate for one in analysis.effects}
    assert effects["scale"] == pytest.approx(
        (4 + 0) / 2, abs=0.01
    )  # though 9 of 10 points are wide
    assert effects["model"] == pytest.approx(1 - (3 * 2 / 3 + 2), abs=0.01)
    assert (by_name(analysis)["p"].verdict, by_name(analysis)["q"].verdict) == (
        "active",
        "negligible",
    )


def test_a_parent_is_not_negligible_while_a_child_matters(planted, verdicts):
    factors = {"model": ["a", "b"], "p": RANGE | {"when": {"model": "a"}}}
    results = planted(lambda model, p=0: p, 0.001, factors=factors, replicates=3, margin=0.1)
    assert verdicts(results) == {"p": "active", "model": "undecided"}


def test_trials_chosen_by_their_results_change_no_p_value(planted):
    results = planted(lambda a, b, c: a, factors=ABC, replicates=2)
    rows = np.r_[np.arange(54), np.arange(10)]
    longer = replace(
        results.take(rows),
        stage=np.array(["design"] * 54 + ["refine"] * 10),
        response=np.r_[results.response, np.full(10, 9.0)],
    )
    before, after = analyze(results), analyze(longer)
    assert after.anova == before.anova
    assert {f.name: f.p for f in after.factors} == {f.name: f.p for f in before.factors}
    assert after.factors != before.factors  # the shares do use them


def test_resplits_use_each_terms_own_error_and_the_overlap(planted):
    study = {"factors": {"m": ["x", "y"], "s": ["u", "v", "w"]}, "replicates": 6}
    results = planted(lambda m, s: 0.2 * (m == "x"), test_fraction=0.25, **study)
    splits = np.unique(results.blocks["seed"])
    gaps = [
        np.diff(
            [
                results.response[(results.blocks["seed"] == j) & (results.coded[:, 0] == m)].mean()
                for m in (0, 1)
            ]
        )[0]
        for j in splits
    ]
    t_squared = np.mean(gaps) ** 2 / (np.var(gaps, ddof=1) * (1 / 6 + 1 / 3))
    analysis = analyze(results)
    assert next(row.f for row in analysis.anova.terms if row.term == "m") == pytest.approx(
        t_squared
    )
    assert "Nadeau and Bengio" in analysis.scope


@pytest.mark.parametrize(
    ("scale", "back"),
    [("log", np.exp), ("logit", lambda y: 1 / (1 + np.exp(-y))), ("none", lambda y: y + 50)],
)
def test_the_scale_on_which_the_noise_is_even_is_chosen(planted, scale, back):
    results = planted(lambda a, b, c: 3 * a + 0.3 * b, 0.2, factors=ABC, replicates=2)
    results = replace(results, response=back(results.response))
    assert analyze(results).transform == scale
    assert active(results) == {"a", "b"}


def test_one_diverged_run_is_named_and_hides_nothing(planted):
    results = planted(lambda a, b, c: a + b, factors=ABC, replicates=3)
    results.response[5] = -1e6
    analysis = analyze(results)
    assert (analysis.transform, active(results)) == ("rank", {"a", "b"})
    assert analysis.diagnostics.outliers[0].observed == -1e6


def test_shares_are_total_effects(planted):
    analysis = analyze(
        planted(lambda a, b, c: a + b + a * b, 0, factors=dict.fromkeys("abc", (-1, 1)))
    )
    assert [one.share for one in analysis.factors] == pytest.approx([2 / 3, 2 / 3, 0])


def test_inert_factors_do_not_make_the_surface_a_saddle(planted):
    factors = {"lr": {"low": 1e-5, "high": 1e-1, "log": True}, "steps": {"low": 1e3, "high": 1e5}}

    def response(lr, steps, idle):
        return -((np.log10(lr) + 3.5) ** 2) - ((steps - 6e4) / 3e4) ** 2

    surface = analyze(planted(response, 0.01, factors=factors | {"idle": RANGE})).surface
    assert surface.nature == "maximum"
    assert surface.stationary == pytest.approx({"lr": 10**-3.5, "steps": 6e4}, rel=0.02)


def test_the_winner_is_the_best_over_the_contexts(planted):
    scores = {"big": [0.9, 0.5, 0.5], "steady": [0.6, 0.55, 0.55]}
    study = {"factors": {"dataset": ["0", "1", "2"], "model": list(scores)}}

    def response(dataset, model):
        return scores[model][int(dataset)]

    by_mean = analyze(planted(response, 0, **study)).best
    assert by_mean.settings == {"model": "big"}
    assert [one.settings["model"] for one in by_mean.by_context] == ["big", "steady", "steady"]
    assert analyze(planted(response, 0, aggregate="rank", **study)).best.settings == {
        "model": "steady"
    }


def test_switches_that_change_nothing_add_no_evidence(planted):
    """Only `a` alters the random stream, so of 80 trials just 10 differ."""
    layout = planted(lambda **_: 0.0, factors=dict.fromkeys("abcd", (True, False)), replicates=5)
    seed = np.unique(layout.blocks["seed"], return_inverse=True)[1]
    streams = np.random.default_rng(3).normal(size=(20, 2, 5))
    studies = [
        replace(layout, response=one[layout.coded[:, 0].astype(int), seed]) for one in streams
    ]
    assert sum(bool(active(results)) for results in studies) <= 2
    effect = analyze(studies[0]).effects[0]
    paired = stats.ttest_rel(streams[0, 1], streams[0, 0]).confidence_interval()
    assert (effect.low, effect.high) == pytest.approx(paired)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_saturated_design_does_not_blame_leaks_on_inert_factors(planted, noise):
    factors = dict.fromkeys("abcdefghijk", (-1, 1))
    results = planted(
        lambda a, b, **rest: 4 * a + 4 * b + a * b,
        noise,
        factors=factors,
        design="plackett_burman",
        replicates=3,
    )
    assert active(results) == {"a", "b"}
    assert "aliased" in {note.code for note in analyze(results).warnings}


def test_a_cliff_does_not_make_real_factors_negligible(planted, verdicts):
    results = planted(lambda a, b, c: -50 if a > 0.5 else 0.3 * b, 0.002, factors=ABC, replicates=2)
    assert verdicts(results) == {"a": "active", "b": "active", "c": "negligible"}


def test_a_tiny_real_effect_is_negligible(planted, verdicts):
    results = planted(lambda a, b, c: 10 * a + 0.05 * b, 0.002, factors=ABC, replicates=2)
    assert verdicts(results) == {"a": "active", "b": "negligible", "c": "negligible"}


def test_a_lone_centre_point_can_show_curvature(planted):
    factors = dict.fromkeys("abcd", RANGE)
    results = planted(lambda a, b, **rest: b - a**2, 0.02, factors=factors, design="box_behnken")
    assert active(results) == {"a", "b"}


def test_an_ablation_speaks_only_of_the_baseline(planted):
    switches = dict.fromkeys("abc", (True, False))
    study = {"factors": switches, "design": "ofat", "replicates": 5, "margin": 0.1}
    results = planted(lambda a, b, c: 2.0 * a, 0.002, **study)
    analysis = analyze(results)
    assert [(one.verdict, one.reason) for one in analysis.factors] == [
        ("active", None),
        *[("negligible", "at the baseline")] * 2,
    ]
    assert [row.term for row in analysis.anova.terms] == ["seed", "a", "b", "c"]
    assert not screen(results).negligible  # so refinement still varies them


@pytest.mark.parametrize(
    ("lost", "winner", "code"), [(1, "big", "winner_failed"), (6, "small", "passed_over")]
)
def test_failures_of_the_best_setting_are_weighed_and_said(planted, lost, winner, code):
    results = planted(
        lambda model: 5.0 * (model == "big"), factors={"model": ["big", "small"]}, replicates=10
    )
    results.response[np.flatnonzero(results.coded[:, 0] == 0)[:lost]] = np.nan
    analysis = analyze(results)
    assert analysis.best.settings == {"model": winner}
    assert code in {note.code for note in analysis.warnings}


def test_a_straight_response_gets_no_stationary_point(planted):
    assert analyze(planted(lambda a, b, c: a + b, factors=ABC)).surface is None


def test_a_surface_fitted_in_one_corner_predicts_nothing_far_from_it(planted):
    results = planted(lambda a, b: -(a**2) - b**2, 0.01, factors={"a": RANGE, "b": RANGE})
    assert len(analyze(results).surface.path) == 4
    cornered = analyze(replace(results, coded=0.95 + 0.05 * results.coded)).surface
    assert cornered is None or not cornered.path


def test_a_factor_matters_even_if_most_trials_diverge(planted, verdicts):
    results = planted(lambda a, b, c: -1e30 if a > -0.5 else b, 0.01, factors=ABC, replicates=2)
    found = verdicts(results)
    assert (found["a"], found["b"]) == ("active", "active")


def test_an_ablation_with_an_interaction_gives_the_change_at_the_baseline_too(planted):
    study = {"factors": dict.fromkeys("ab", (True, False)), "baseline": {"a": True, "b": True}}
    effect = analyze(planted(lambda a, b: 2.0 * a * b, 0.001, replicates=3, **study)).effects[0]
    assert (effect.estimate, effect.at_baseline.estimate) == pytest.approx((-1, -2), abs=0.01)


def test_a_tie_goes_by_the_pairs_own_noise(planted):
    """A wild third model must not blur the two steady ones."""
    study = {"factors": {"model": ["a", "b", "wild"]}, "replicates": 8, "test_fraction": 0.2}
    results = planted(lambda model: {"a": 1, "b": 0.9, "wild": -9}[model], 0.001, **study)
    results.response[results.coded[:, 0] == 2] += np.random.default_rng(0).normal(size=8)
    assert "tie" not in {note.code for note in analyze(results).warnings}


def test_three_aliased_effects_of_a_size_are_not_guessed_at(planted):
    design = {"design": {"type": "fractional", "runs": 8}, "replicates": 3}
    seven = dict.fromkeys("abcdefg", (-1, 1))
    assert not active(planted(lambda a, b, **_: 2 * a + 2 * b + 3 * a * b, factors=seven, **design))


def test_selection_does_not_spend_the_last_df_on_the_wrong_interactions(planted):
    study = {"factors": dict.fromkeys("abcdefghi", (-1, 1)), "design": "plackett_burman"}
    results = planted(lambda a, b, **_: a + b + 1.3 * a * b, 0.2, replicates=3, **study)
    assert active(results) <= {"a", "b"}


def strong_interaction(a, b, **idle):
    return a + 0.7 * b + 3 * a * b


@pytest.mark.parametrize("pair", ["ab", "cf", "gh"])
def test_an_interaction_is_credited_to_the_alias_whose_factors_matter(planted, pair):
    results = planted(
        lambda **settings: strong_interaction(*map(settings.get, pair)),
        factors=dict.fromkeys("abcdefgh", RANGE),
        design={"type": "fractional", "runs": 16},
    )
    analysis = analyze(results)
    assert ":".join(pair) in [row.term for row in analysis.anova.terms]
    assert by_name(analysis)[pair[0]].share == pytest.approx(10 / 10.49, abs=0.02)


def test_effects_that_may_be_an_interaction_get_no_interval_or_share(planted):
    design, factors = {"type": "fractional", "runs": 16}, dict.fromkeys("abcdefghijklmno", RANGE)
    analysis = analyze(planted(strong_interaction, factors=factors, design=design))
    large = [one for one in analysis.effects if abs(one.estimate) > 1]
    assert len(large) == 3 and {one.low for one in large} == {None}
    assert {one.share for one in analysis.factors} == {None}


def test_one_factor_at_a_time_gives_no_shares(planted):
    analysis = analyze(planted(strong_interaction, factors=ABC, design="ofat", replicates=3))
    assert {one.share for one in analysis.factors} == {None}


@pytest.mark.parametrize("design", ["ccd", {"type": "sobol", "runs": 32}], ids=str)
def test_a_share_allows_for_a_cliff_that_the_model_misses(planted, design):
    """Only `a` acts, and the noise is next to none, so its share is all but 1."""
    for seed in range(3):
        keys = {"factors": dict.fromkeys("abcd", RANGE), "design": design, "seed": seed}
        found = by_name(analyze(planted(lambda a, **idle: -10.0 * (a > 0.4), 1e-3, **keys)))["a"]
        assert found.share_high > 0.9999
