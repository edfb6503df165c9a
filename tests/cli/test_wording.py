"""What users read, in the terminal and in the report's decision."""

import math
import random

import numpy as np
import pytest

import doe_ml
from doe_ml.analysis.winner.contexts import effects_in_context
from doe_ml.report.terminal.findings import print_findings
from doe_ml.report.text.decision import decision
from doe_ml.report.text.methods import methods
from doe_ml.report.text.numbers import between
from doe_ml.report.text.sentences import conclusions
from doe_ml.report.text.tables import tables
from doe_ml.results.results import Results
from doe_ml.study.file.load import load_study

UNIT, RATE = {"low": 0, "high": 1}, {"low": 1e-5, "high": 1, "log": True}


def train(seed, lr=0.01, **rest):
    noise = random.Random(f"{seed}{lr}{rest}").gauss(0, 0.002)
    return 0.9 - 0.02 * (math.log10(lr) + 2) ** 2 + noise


def run(function=train, **keys):
    analysis = doe_ml.run({"maximize": "y"} | keys, function)
    said = conclusions(analysis)
    assert decision(analysis).findings == said[: len(decision(analysis).findings)]
    return analysis, " ".join(said), {table.title: table for table in tables(analysis)}


def test_a_refined_study_leads_with_penalties_and_says_what_earned_the_gain(capsys):
    factors, baseline = {"idle": UNIT, "lr": RATE}, {"idle": 0.5, "lr": 1e-4}
    analysis, said, shown = run(factors=factors, baseline=baseline, budget=40, margin=0.02)
    cost = analysis.factors[0].penalty
    assert said.startswith("y depends on lr (0.1")
    assert f"(95%: {between(cost.low, cost.high)}). Safe: 0.00" in said
    assert "Against the baseline, changing lr from 0.0001 to 0.0" in said
    assert "idle does not matter near the best settings" in said
    assert shown["Factors"].headers[2:] == ["penalty", "95% interval", "worst at", "safe"]
    print_findings(analysis)
    printed = capsys.readouterr().out
    assert "share" not in printed and "ANOVA" not in printed
    assert "likelihood ratio" in methods(analysis, None)


def test_a_design_says_nothing_of_the_ground_between_its_levels():
    _, said, shown = run(factors={"lr": RATE, "idle": UNIT}, replicates=3, margin=0.02)
    assert "idle does not matter: at the levels that were tried" in said
    assert "That says nothing of the values of idle between those tried." in said
    assert {"share", "p (Holm)"} < set(shown["Tests of the factors"].headers)
    anova = shown["ANOVA (type II) of 27 trials"]
    assert anova.rows[0][anova.headers.index("error df")].isdigit()


def test_a_baseline_that_does_better_on_fresh_seeds_is_kept():
    def fickle(method, seed):
        return (method == "new") * (1 if seed == 1 else -1) + random.Random(
            f"{method}{seed}"
        ).random() / 9

    keys = {"factors": {"method": ["old", "new"]}, "baseline": {"method": "old"}}
    analysis, said, _ = run(fickle, **keys, seeds=[1], confirm=3)
    assert "The baseline is kept. On fresh seeds" in said
    assert "Against the baseline" not in said
    assert decision(analysis).next_steps[0].startswith("Keep the baseline")
    assert "The baseline did better, and was kept." in methods(analysis, None)


@pytest.mark.parametrize("role", ["compare", "tune"])
def test_each_level_is_listed_at_its_own_best(role):
    factors = {"opt": {"levels": ["adam", "sgd"], "role": role}, "lr": RATE}
    analysis, said, shown = run(factors=factors | {"m": UNIT | {"when": {"opt": "sgd"}}}, budget=30)
    rows = {row[0]: row for row in shown["Each level at its own best"].rows}
    assert "m=" in rows["sgd"][1] and rows["adam"][1].startswith("lr=")
    fewer, more = sorted(one.trials for one in analysis.best.by_level)
    assert ("unequal numbers of trials" in said) == (more >= 1.5 * fewer)
    if role == "tune":
        assert said.startswith("With each opt at its own best")
        return
    (pair,) = analysis.comparisons
    tuning = sum(one.tuning_error**2 for one in analysis.best.by_level) > pair.se**2 / 2
    assert f"larger `{'budget' if tuning else 'confirm'}` may tell" in said


def test_a_search_blames_failures_only_on_their_cause():
    def fragile(seed, lr, **rest):
        return math.nan if lr > 0.005 else train(seed, lr, **rest)

    analysis, said, _ = run(fragile, factors={"lr": RATE, "a": UNIT, "b": ["u", "v"]}, budget=40)
    codes = ("failures_depend_on_factor", "level_always_fails")
    (blame,) = (note.text for note in analysis.warnings if note.code in codes)
    assert blame.startswith("Failures depend on lr: every trial at 0.0")
    assert "Probes, which move one factor at a time" in methods(analysis, None)
    assert "lr (trials fail)" in said and "Expect trials to fail at lr=" in said


@pytest.mark.parametrize("replicates", [1, 4])
def test_with_contexts_the_methods_effects_lead(replicates):
    def score(model, dataset, seed):
        noise = random.Random(f"{model}{dataset}{seed}").gauss(0, 0.002)
        return (
            0.5 * (dataset == "easy")
            + (model == "b") * (0.1 if dataset == "easy" else -0.05)
            + noise
        )

    factors = {"model": ["a", "b"], "dataset": ["easy", "hard"]}
    analysis, _, shown = run(score, factors=factors, replicates=replicates)
    first, second = conclusions(analysis)[:2]
    verb = "beats" if replicates > 1 else "leads"
    assert first.startswith(f"With dataset=easy, b {verb} a by 0.")
    assert second.startswith(f"With dataset=hard, a {verb} b by 0.0")
    assert ("±" in first) == (replicates > 1) and "%)" not in first
    assert len(shown["Effects in each context"].rows) == 2


@pytest.mark.parametrize("noises", [[1, 1], [1] * 6, [1, 1, 1, 1, 1, 10]])
def test_intervals_in_a_context_cover_even_for_the_leader(noises):
    names = [f"m{index}" for index in range(len(noises))]
    space = load_study({"factors": {"model": names}, "maximize": "y"}).space
    coded, seed = np.tile(np.arange(len(names)), 3)[:, None] * 1.0, np.repeat([0, 1, 2], len(names))
    rng, every, leaders = np.random.default_rng(0), [], []
    for _ in range(300):
        y = 5 * rng.normal(size=3)[seed] + np.tile(noises, 3) * rng.normal(size=len(seed))
        results = Results(space, coded, y, "y", True, np.full(len(y), "design"), {"seed": seed})
        effects = sorted(effects_in_context(results, {}, ()), key=lambda one: one.estimate)
        every += [one.low <= 0 <= one.high for one in effects]
        leaders.append(every[-1])
    assert min(np.mean(every), np.mean(leaders)) >= 0.92
