import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doe_ml.designs.build import FAMILIES, build_design
from doe_ml.errors import StudyError
from doe_ml.study.levels import identity

DOMAINS = [
    {"low": -1, "high": 1},
    {"low": 1e-5, "high": 0.1, "log": True},
    {"low": 1, "high": 3, "integer": True, "log": True},
    {"low": 0, "high": 1, "integer": True},
    {"levels": [1, 2, 4, 8]},
    {"levels": [True, False]},
    {"levels": [None, "1e3", [64, 32]]},
    {"levels": ["only"]},
]


@st.composite
def mixed_studies(draw):
    factors = {"kind": {"levels": ["a", "b"], "role": draw(st.sampled_from(["tune", "compare"]))}}
    factors |= {"n": {"low": 0, "high": 4}, "m": [1, 2, 3]}
    if draw(st.booleans()):
        factors["dataset"] = ["iris", "wine"]
    conditions = [{}, {}, {"kind": "a"}, {"m": [1, 3]}]
    conditions += [{"dataset": "wine"}] if "dataset" in factors else []
    for index in range(draw(st.integers(0, 3))):
        when = draw(st.sampled_from(conditions))
        factors[f"x{index}"] = {**draw(st.sampled_from(DOMAINS)), "when": when}
    return factors, draw(st.sampled_from([[], [], ["n + m <= 6"]]))


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=10)
@given(mixed=mixed_studies())
def test_a_design_is_legal_or_refused_with_a_way_out(study_of, family, mixed):
    factors, constraints = mixed
    design = {"type": family, "terms": ["n", "m", "n:m"]} if family == "optimal" else family
    budget = {"budget": 40, "confirm": 1} if family in ("auto", "optimal") else {}
    study = study_of(factors, design=design, constraints=constraints, **budget)
    try:
        built = build_design(study)
    except StudyError as error:
        assert family not in ("auto", "ofat", "factorial", "optimal", "sobol", "latin_hypercube")
        assert "design: optimal" in str(error)
        return
    assert all(map(study.space.contains, built.points))
    assert len(set(map(identity, built.points))) == len(built.points) > 1
    assert built.type in FAMILIES.keys() - {"auto"}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_same_study_gives_the_same_design(design_of, family):
    keys = {"design": family, "budget": 64} if family != "factorial" else {"design": family}
    assert design_of(4, **keys) == design_of(4, **keys)


@pytest.mark.parametrize(
    ("factors", "keys", "message"),
    [
        (3, {"design": "factorial", "budget": 50, "replicates": 2, "confirm": 3}, "at least 57"),
        (3, {"budget": 5, "replicates": 3}, "at least 6, or lower `replicates`"),
        (13, {"design": "factorial"}, "1,594,323 trials, and the limit is 1,000,000"),
        (200, {"design": "factorial"}, r"over 10\^95 trials"),
        (2, {"design": {"type": "sobol", "runs": 600_000}, "replicates": 2}, "the limit is"),
        (2, {"design": {"type": "factorial", "runs": 9}}, "takes no `runs`, which belongs to"),
        (2, {"design": {"resolution": 4}}, "belongs to fractional"),
        (2, {"design": "factorial", "constraints": ["0.1 < x0 < 0.4"]}, "design: optimal"),
    ],
)
def test_refusals_say_what_to_change(design_of, factors, keys, message):
    with pytest.raises(StudyError, match=message):
        design_of(factors, **keys)


def test_the_budget_that_a_refusal_names_is_enough(design_of):
    assert len(design_of(3, design="factorial", budget=57, replicates=2, confirm=3).points) == 27
