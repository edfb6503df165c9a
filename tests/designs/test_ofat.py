import pytest

from doe_ml.errors import StudyError


def test_nested_factors_move_within_their_branch(design_of, models):
    design = design_of(models, design="ofat", baseline={"model": "knn", "k": 5, "scale": True})
    assert list(design.points) == [
        {"model": "knn", "k": 5, "scale": True},
        *({"model": "svc", "C": c, "scale": True} for c in (1, 0.01, 100)),
        *({"model": "knn", "k": k, "scale": True} for k in (1, 8, 64)),
        {"model": "knn", "k": 5, "scale": False},
    ]


def test_a_silent_baseline_is_the_middle_or_the_first_level(design_of):
    design = design_of({"a": [1, 2, 3], "b": ["x", "y"]}, design="ofat")
    assert design.points[0] == {"a": 2, "b": "x"}
    assert "starts from a=2 and b=x" in design.reason


def test_each_case_moves_over_its_own_range(design_of):
    cases = [
        {"when": {"opt": "sgd"}, "low": 1, "high": 3},
        {"when": {"opt": "adam"}, "low": 5, "high": 7},
    ]
    factors = {"opt": ["sgd", "adam"], "lr": {"cases": cases}}
    points = design_of(factors, design="ofat", baseline={"opt": "sgd", "lr": 1}).points
    assert sorted(point["lr"] for point in points) == [1, 2, 3, 5, 6, 7]


def test_constraints(design_of):
    design = design_of(2, design="ofat", constraints=["x0 < 1"])
    assert len(design.points) == 4
    assert "rule out 1 move" in design.reason
    with pytest.raises(StudyError, match="legal value under `baseline`"):
        design_of(2, design="ofat", constraints=["x0 > 0.5"])
