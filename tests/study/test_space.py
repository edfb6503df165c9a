from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.study.domains import Range, looks_logarithmic
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import derive_seed, trial_id

FACTORS = {
    "depth": {"low": 1, "high": 9, "integer": True, "when": {"kernel": "poly"}},
    "model": ["svc", "sgd", "adam"],
    "kernel": {"levels": ["poly", None], "when": {"model": "svc"}},
    "lr": {
        "log": True,
        "cases": [
            {"when": {"model": "sgd"}, "low": 1e-2, "high": 1},
            {"when": {"model": "adam"}, "low": 1e-5, "high": 1e-3},
        ],
    },
    "dataset": ["iris", "wine"],
}


def study(**keys):
    return load_study({"maximize": "y", "factors": FACTORS, **keys})


def test_conditional_factors_are_nested_not_crossed():
    space = study().space.choices
    points = space.decode(space.grid())
    assert len(points) == (3 + 1) + 3 + 3
    assert [point["lr"] for point in points if point["model"] == "adam"] == [1e-5, 1e-4, 1e-3]
    assert {"model": "svc", "kernel": None} in points


@given(st.integers(0, 10**6))
def test_points_survive_the_trip_through_settings(seed):
    space = study(constraints=["depth != 4", "lr < 0.5 or dataset == 'iris'"]).space
    coded = space.from_unit(np.random.default_rng(seed).random((20, len(space.factors))))
    settings = space.decode(coded)
    assert space.encode(settings) == pytest.approx(coded, nan_ok=True, abs=1e-9)
    expected = [
        one.get("depth") != 4 and (one.get("lr", 0) < 0.5 or one["dataset"] == "iris")
        for one in settings
    ]
    assert space.legal(coded).tolist() == list(map(space.contains, settings)) == expected


def test_a_candidate_must_be_legal_in_every_context():
    choices = study(constraints=["model != 'svc' or dataset == 'iris'"]).space.choices
    assert {point["model"] for point in choices.decode(choices.grid())} == {"sgd", "adam"}


@given(st.floats(1e-9, 1e9), st.floats(1e-6, 1e6), st.booleans(), st.floats(-1, 1))
def test_a_rounded_level_stays_in_its_range_and_near_its_place(low, growth, log, coded):
    domain = Range(low, low * (1 + growth), log)
    level = domain.level(coded, digits=4)
    assert domain.holds(level)
    assert domain.code(level) == pytest.approx(coded, abs=5e-3)


def test_whole_numbers_are_drawn_evenly():
    domain = Range(1, 4, integer=True)
    drawn = domain.from_unit((np.arange(400) + 0.5) / 400)
    assert Counter(map(domain.level, drawn)) == dict.fromkeys([1, 2, 3, 4], 100)


@pytest.mark.parametrize(
    ("values", "log"),
    [([1e-4, 1e-3, 1e-2], True), ([16, 64, 256], True), ([1, 10, 20], False), ([0, 1, 100], False)],
)
def test_a_log_scale_is_recognised(values, log):
    assert looks_logarithmic(values) == log


def test_seeds_are_paired_and_never_reused():
    planned, (a, b) = study(replicates=3, confirm=4), ({"model": "sgd"}, {"model": "adam"})
    trials = planned.trials("design", [a, b, a])
    assert sorted(t.seed for t in trials if t.settings == b) == sorted(planned.seeds)
    trials += planned.trials("confirm", [a])
    assert len({t.seed for t in trials if t.settings == a}) == 3 + 3 + 4
    assert study(replicates=5).seeds[:3] == planned.seeds


def test_a_trial_is_its_typed_settings_and_its_seed():
    ids = [trial_id({"a": level}, {}, 0) for level in (1, 1.0, True, "1")]
    assert len({*ids, trial_id({"a": 1}, {"b": 1}, 0), trial_id({"a": 1}, {}, 1)}) == 6
    assert trial_id({"a": 1}, {"b": 2}, 0) == trial_id({"b": 2, "a": 1}, {}, 0)


def test_ids_and_seeds_never_change_since_stores_rely_on_them():
    assert (trial_id({"a": 1}, {}, 0), derive_seed(0, "replicate", 0)) == (
        "tfnigico7uu7w",
        1904586156,
    )
