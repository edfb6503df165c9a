import csv
import re
from itertools import combinations, product

import numpy as np
import pytest

from doe_ml.errors import StudyError


def reference_problem(row):
    """The factors and terms of a row of d_optimal.csv, as a study spells them."""
    factors = {}
    for name, kind, values in re.findall(r"(\w+)=(num|cat)\((.*?)\)", row["factors"]):
        factors[name] = {"levels": list(map(float, values.split())), "categorical": kind == "cat"}
    terms = list(factors) + re.findall(r"I\((.*?)\)", row["model"])
    if row["model"].startswith("("):
        terms += map(":".join, combinations(factors, 2))
    return factors, terms


def d_criterion(points, factors, terms):
    def columns(name, point):
        if name.endswith("^2"):
            return [point[name[:-2]] ** 2]
        *levels, last = factors[name]["levels"]
        if factors[name]["categorical"]:
            return [(point[name] == level) - (point[name] == last) for level in levels]
        return [point[name]]

    def row(point):
        parts = ([columns(name, point) for name in term.split(":")] for term in terms)
        return [1, *(np.prod(cell) for part in parts for cell in product(*part))]

    x = np.array(list(map(row, points)))
    return np.linalg.det(x.T @ x / len(x)) ** (1 / x.shape[1])


@pytest.mark.parametrize("index", range(9))
def test_reference_problems_reach_99_percent(shared, design_of, index):
    with (shared / "reference/d_optimal.csv").open() as file:
        row = list(csv.DictReader(file))[index]
    factors, terms = reference_problem(row)
    design = design_of(
        factors,
        design={"type": "optimal", "runs": int(row["runs"]), "terms": terms},
        constraints=[row["constraint"]] if row["constraint"] else [],
    )
    assert len(design.points) == int(row["runs"])
    assert 0.99 <= d_criterion(design.points, factors, terms) / float(row["best_d"]) < 1.02


def test_it_finds_an_orthogonal_design_where_one_exists(coded_of):
    terms = [f"x{index}" for index in range(7)]
    x = coded_of(7, design={"type": "optimal", "runs": 8, "terms": terms})
    assert np.array_equal(x.T @ x, 8 * np.eye(7))


def test_it_matches_an_exhaustive_search(design_of):
    factors = {name: {"levels": [-1.0, 0.0, 1.0], "categorical": False} for name in "ab"}
    terms = ["a", "b", "a:b", "a^2", "b^2"]
    grid = [{"a": a, "b": b} for a, b in product([-1, 0, 1], repeat=2)]
    best = max(d_criterion(chosen, factors, terms) for chosen in combinations(grid, 7))
    points = design_of(factors, design={"type": "optimal", "runs": 7, "terms": terms}).points
    assert d_criterion(points, factors, terms) == pytest.approx(best)


def test_coordinate_exchange_serves_a_lattice_too_large_to_list(coded_of):
    terms = [f"x{index}" for index in range(20)]
    x = coded_of(20, design={"type": "optimal", "runs": 32, "terms": terms})
    model = np.column_stack([np.ones(32), x])
    assert np.linalg.det(model.T @ model / 32) ** (1 / 21) > 0.94  # 1 is the upper bound


def test_ranges_offer_neighbours_in_place_of_repeats(coded_of):
    x = coded_of(2, design={"type": "optimal", "runs": 12, "terms": ["x0", "x1"]})
    assert len(np.unique(x, axis=0)) == 12
    model = np.column_stack([np.ones(12), x])
    assert np.linalg.det(model.T @ model / 12) ** (1 / 3) > 0.99  # each corner three times gives 1


def test_without_terms_it_takes_the_richest_model_that_fits(design_of, models):
    assert "two-factor interactions (10 parameters)" in design_of(3, design="optimal").reason
    small = design_of(3, design={"type": "optimal", "runs": 8})
    assert "all main effects and curvatures (7 parameters)" in small.reason
    nested = design_of(models, design="optimal", constraints=["k <= 32 or scale"])
    assert all(point["scale"] or point.get("k", 0) <= 32 for point in nested.points)


def test_a_cubic_gets_four_levels_and_more_runs_than_points_repeat(design_of):
    cubic = design_of(1, design={"type": "optimal", "runs": 4, "terms": ["x0", "x0^2", "x0^3"]})
    assert len({point["x0"] for point in cubic.points}) == 4
    forced = design_of({"a": [1, 2, 3]}, design={"type": "optimal", "runs": 8, "terms": ["a"]})
    assert sorted(point["a"] for point in forced.points) == [1, 1, 1, 2, 2, 3, 3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 3, "terms": ["a", "b", "a:b"]}, "at least 6 runs"),
        ({"terms": ["a", "bb"]}, "Did you mean b"),
        ({"terms": ["a", "a^2"]}, r"no way to separate a\^2"),
    ],
)
def test_refusals(design_of, options, message):
    with pytest.raises(StudyError, match=message):
        design_of({"a": [1, 2], "b": list("xyz")}, design={"type": "optimal", **options})
