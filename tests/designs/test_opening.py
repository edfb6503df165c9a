from collections import Counter

import pytest

from doe_ml.designs.build import build_design
from doe_ml.errors import StudyError
from doe_ml.study.file.load import load_study

UNIT = {"low": 0, "high": 1}


def opening(factors=None, **keys):
    factors = factors or dict.fromkeys("abcde", UNIT)
    return build_design(load_study({"factors": factors, "maximize": "y", "confirm": 0, **keys}))


@pytest.mark.parametrize("budget", [1, 2, 10, 25, 50])
def test_a_small_budget_goes_mostly_to_refining(budget):
    design = opening(budget=budget)
    assert design.type == "latin_hypercube" and "undecided" in design.reason
    assert len(design.points) <= min((budget + 1) // 2, 10)
    assert design.points[0] == dict.fromkeys("abcde", 0.5)


def test_a_generous_budget_pays_for_screening():
    design = opening(budget=120)
    assert design.type == "optimal" and len(design.points) == 40


def test_the_start_holds_the_baseline_and_every_level():
    baseline = {"x": 0.123456789, "kind": "g"}
    design = opening({"x": UNIT, "kind": list("abcdefgh")}, baseline=baseline, budget=30)
    assert design.points[0] == baseline
    assert Counter(point["kind"] for point in design.points) == dict.fromkeys("abcdefgh", 1)


def test_a_narrow_constraint_still_gets_a_full_start():
    points = opening(constraints=["a + b + c > 2.7"], budget=30).points
    assert len({str(point) for point in points}) == len(opening(budget=30).points)
    assert all(point["a"] + point["b"] + point["c"] > 2.7 for point in points)


def test_a_budget_that_only_covers_confirmation_is_refused():
    with pytest.raises(StudyError, match="Raise it to at least 6"):
        opening(budget=5, confirm=5)
