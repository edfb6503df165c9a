from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest

from doe_ml.errors import StudyError


@pytest.mark.parametrize(
    ("family", "factors", "runs"),
    [("ccd", k, n) for k, n in {1: 3, 2: 9, 3: 15, 4: 25, 5: 27, 6: 45, 8: 81, 12: 281}.items()]
    + [("box_behnken", k, n) for k, n in {3: 13, 4: 25, 5: 41, 6: 49, 7: 57, 8: 113}.items()],
)
def test_a_full_quadratic_is_estimable_within_the_ranges(coded_of, family, factors, runs):
    x = coded_of(factors, design=family)
    padded = np.column_stack([np.ones(len(x)), x]).T
    model = np.column_stack([a * b for a, b in combinations_with_replacement(padded, 2)])
    assert len(x) == runs
    assert np.linalg.matrix_rank(model) == model.shape[1]
    assert np.abs(x).max() == 1
    assert (~x.any(axis=1)).sum() == 1


def test_five_levels_make_it_rotatable(coded_of):
    x = coded_of(3, design={"type": "ccd", "levels": 5})
    assert np.abs(x).max() == 1
    assert (x[:, 0] ** 4).sum() == pytest.approx(3 * (x[:, 0] ** 2 * x[:, 1] ** 2).sum())


def test_each_branch_gets_its_own_design(design_of, models):
    design = design_of({**models, "tol": {"low": 0, "high": 1}}, design="ccd")
    assert set(Counter((p["model"], p["scale"]) for p in design.points).values()) == {9}
    assert "each of the 4 combinations of model and scale" in design.reason


def test_the_centre_of_a_lopsided_list_is_not_one_of_its_ends(design_of):
    points = design_of({"a": {"levels": [0, 1, 2, 100], "log": False}}, design="ccd").points
    assert sorted(point["a"] for point in points) == [0, 2, 100]


@pytest.mark.parametrize(
    ("design", "message"),
    [("box_behnken", "3 or more numeric factors"), ({"type": "ccd", "levels": 4}, "3 levels")],
)
def test_refusals(design_of, design, message):
    with pytest.raises(StudyError, match=message):
        design_of(2, design=design)
