from doe_ml.designs.families.factorial import grid_size


def test_levels_multiply(design_of):
    factors = {"a": list("xyz"), "b": [1, 2, 3, 4], "c": list("pqrst")}
    points = design_of(factors, design="factorial").points
    assert len({tuple(point.values()) for point in points}) == len(points) == 60


def test_conditional_factors_are_nested(design_of, study_of, models):
    points = design_of(models, design="factorial").points
    assert len(points) == grid_size(study_of(models).space) == 12
    assert {p["C"] for p in points if p["model"] == "svc"} == {0.01, 1, 100}
    assert {p["k"] for p in points if p["model"] == "knn"} == {1, 8, 64}


def test_constraints_say_what_they_cost(design_of, models):
    design = design_of(models, design="factorial", constraints=["k <= 32 or scale"])
    assert len(design.points) == 11
    assert "rule out 1 of 12 points" in design.reason


def test_a_factor_of_one_context_does_not_repeat_the_others(design_of):
    factors = {"dataset": ["a", "b"], "n": {"levels": [1, 2, 3], "when": {"dataset": "a"}}}
    points = design_of(factors, design="factorial").points
    assert sorted(point["dataset"] for point in points) == ["a", "a", "a", "b"]
