import random

import pytest

import doe_ml

UNIT = {"low": 0, "high": 1}
STUDY = {"factors": {"a": UNIT, "b": UNIT}, "maximize": "score", "budget": 45}


def train(a, b, seed, **others):
    noise = random.Random(f"{a} {b} {seed}").gauss(0, 0.002)
    return {"score": a + b + noise, "cost": a**2 + 4 * b**2}


@pytest.mark.parametrize("refine", [{}, {"batch": 4}, {"method": "quadratic", "patience": 20}])
def test_refinement_finds_the_optimum_on_the_bound(refine):
    best = doe_ml.run(STUDY | {"require": ["cost <= 0.8"], "refine": refine}, train).best
    assert best.metrics["cost"] <= 0.8 + 1e-12
    assert best.confirmed.mean > 0.97  # by Lagrange, the best is 1, at a = 0.8 and b = 0.2


def test_a_small_feasible_corner_is_found():
    best = doe_ml.run(STUDY | {"require": ["cost <= 0.01"]}, train).best
    assert best.metrics["cost"] <= 0.01
    assert best.confirmed.mean > 0.08  # of 0.112


def test_a_factor_that_only_the_requirement_feels_stays_free():
    def penalised(a, b, seed):
        return {"score": -((a - 0.3) ** 2), "violation": abs(b - 0.8)}

    study = STUDY | {"budget": 70, "require": ["violation <= 0.05"], "margin": 0.01}
    assert doe_ml.run(study, penalised).best.settings == pytest.approx(
        {"a": 0.3, "b": 0.8}, abs=0.051
    )


def test_a_hopeless_search_ends_by_itself_and_says_so():
    analysis = doe_ml.run(STUDY | {"require": ["cost <= -1"], "budget": 300}, train)
    assert (analysis.best.settings, analysis.stopped) == ({}, "no improvement")
    said = {note.code: note.text for note in analysis.warnings}
    assert "requirement_unmet" in said and "nearer to the requirements" in said["stopped"]


def test_a_requirement_is_sought_even_where_the_objective_is_flat():
    study = STUDY | {"require": ["cost <= 0.1"], "budget": 20}
    assert doe_ml.run(study, lambda a, b: {"score": 1, "cost": a + 2 * b}).best.settings


def test_it_holds_in_every_context_and_a_level_that_cannot_meet_it_is_left_out():
    def varied(a, dataset, model, seed):
        return {"score": a + (model == "big"), "cost": a * dataset + 9 * (model == "big")}

    factors = {
        "a": UNIT,
        "dataset": [1, 2],
        "model": {"levels": ["big", "lean"], "role": "compare"},
    }
    study = STUDY | {"factors": factors, "budget": 80, "require": ["cost <= 1"], "confirm": 2}
    analysis = doe_ml.run(study, varied)
    assert analysis.best.settings == {"model": "lean", "a": pytest.approx(0.49, abs=0.0101)}
    assert "level_misses_requirement" in {note.code for note in analysis.warnings}
