import numpy as np
import pytest
from scipy.stats import qmc

FAMILIES = ["sobol", "latin_hypercube"]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_stratum_holds_one_point(coded_of, family):
    unit = (coded_of(5, design={"type": family, "runs": 32}) + 1) / 2
    assert (np.arange(32) == np.sort((unit * 32).astype(int), axis=0).T).all()
    random = np.random.default_rng(0).random((20, 32, 5))
    assert qmc.discrepancy(unit) < min(map(qmc.discrepancy, random))


def test_a_hypercube_is_stratified_within_each_branch(coded_of, models):
    c = coded_of(models, design={"type": "latin_hypercube", "runs": 20})[:, 1]
    assert sorted(((c[~np.isnan(c)] + 1) * 5).astype(int)) == list(range(10))


@pytest.mark.parametrize("family", FAMILIES)
def test_illegal_points_are_replaced(design_of, family):
    design = design_of(2, design={"type": family, "runs": 25}, constraints=["x0 + x1 < -1"])
    assert len(design.points) == 25
    assert all(point["x0"] + point["x1"] < -1 for point in design.points)
    assert "Further draws replace" in design.reason


@pytest.mark.parametrize("family", FAMILIES)
def test_points_repeat_only_where_runs_force_it(design_of, family):
    factors = {"a": [1, 2, 3], "b": ["x", "y"]}
    assert len(design_of(factors, design=family).points) == 6
    forced = design_of(factors, design={"type": family, "runs": 10})
    assert len(forced.points) == 10
    assert "only 6 different points" in forced.reason


@pytest.mark.parametrize("family", FAMILIES)
def test_the_budget_sets_the_runs(design_of, family):
    assert len(design_of(3, design=family, budget=50, replicates=2).points) == 25
    assert len(design_of(3, design=family, budget=45, refine=True).points) == 20
