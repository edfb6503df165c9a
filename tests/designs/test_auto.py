from collections import Counter

import numpy as np
import pytest

from doe_ml.designs.auto import screening_design


@pytest.mark.parametrize(
    ("factors", "most", "family", "points"),
    [
        (2, None, "factorial", 9),
        (5, None, "factorial", 243),
        (6, None, "optimal", 38),
        (3, 27, "factorial", 27),
        (3, 26, "optimal", 26),
        (1, 30, "factorial", 11),  # three points would leave nothing for error
        (10, 1, "optimal", 1),
    ],
)
def test_what_it_picks(study_of, factors, most, family, points):
    design = screening_design(study_of(factors), most)
    assert (design.type, len(design.points)) == (family, points)
    assert "factorial" in design.reason


@pytest.mark.parametrize("seed", range(3))
def test_ten_ranges_in_32_runs_see_every_slope_and_curvature(coded_of, seed):
    x = coded_of(10, budget=32, seed=seed)
    assert len(np.unique(x, axis=0)) == 32
    assert set((x == 0).sum(axis=0)) <= {9, 10, 11, 12}
    model = np.column_stack([np.ones(32), x, x**2])
    variances = np.diag(np.linalg.inv(model.T @ model))
    # Against an orthogonal three-level plan of that size, which does not exist.
    assert variances[1:11].mean() * 32 * 2 / 3 < 1.25
    assert variances[11:].mean() * 32 * 2 / 9 < 1.35


def test_the_seed_decides_the_design(design_of):
    assert design_of(6, budget=20, seed=1).points != design_of(6, budget=20, seed=2).points


def test_a_tiny_budget_estimates_slopes_first_and_says_so(study_of):
    study = study_of(10)
    design = screening_design(study, 12)
    x = study.space.encode(design.points)
    assert np.linalg.matrix_rank(np.column_stack([np.ones(12), x])) == 11
    assert "takes 21 points" in design.reason


def test_compared_levels_share_the_runs_equally(design_of):
    factors = {"model": {"levels": ["big", "small"], "role": "compare"}}
    factors |= {name: {"low": 0, "high": 1} for name in "ab"}
    factors |= {name: {"low": 0, "high": 1, "when": {"model": "big"}} for name in "cde"}
    points = design_of(factors, budget=18, confirm=0).points
    assert Counter(point["model"] for point in points) == {"big": 9, "small": 9}


@pytest.mark.parametrize(
    ("factors", "rule"),
    [(2, "0.1 < x0 < 0.2"), (8, "x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 <= -5")],
)
def test_a_narrow_region_still_shows_curvature(coded_of, factors, rule):
    x = coded_of(factors, budget=24, constraints=[rule])
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x, x**2])) == 1 + 2 * factors
