from collections import Counter

import numpy as np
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
    assert design.type == "latin_hypercube"
    assert len(design.points) <= min((budget + 1) // 2, 10)
    assert design.points[0] == dict.fromkeys("abcde", 0.5)


def test_the_classical_loop_opens_with_a_screening_design():
    design = opening(budget=120, refine={"method": "quadratic"})
    assert design.type == "optimal" and len(design.points) == 40


def test_the_opening_grows_without_a_break():
    sizes = [len(opening(budget=budget).points) for budget in range(20, 220, 7)]
    assert set(np.diff(sizes)) == {0, 1}


@pytest.mark.parametrize("budget", [45, 50, 56, 80, 200])
@pytest.mark.parametrize("baseline", [{}, {"a": 0.41}])
def test_no_fifth_of_a_range_is_left_out(budget, baseline):
    points = opening(budget=budget, baseline=baseline).points
    for name in "abcde":
        assert np.diff(sorted([0, 1, *(point[name] for point in points)])).max() < 0.2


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
