import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doe_ml
from doe_ml.results.pruning import with_pruned
from doe_ml.tables.load import load_table

NAN = np.nan


def results(response, goal="maximize"):
    frame = pd.DataFrame({"x": np.arange(len(response)) / 10, "y": response})
    return load_table(frame, factors="x", **{goal: "y"})


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_a_curve_is_continued_by_what_completed_trials_gained_from_its_last_step(goal, sign):
    curves = [{1: 5, 2: 7}, {1: 4, 2: 8}, {1: 3}, {1: 3, 2: 4}, {1: 20}]
    found = with_pruned(
        results(sign * np.array([10, 11, NAN, NAN, NAN]), goal),
        np.arange(5) > 1,
        sign * np.array([10, 11, 3, 4, 20]),
        curves=[{step: sign * value for step, value in curve.items()} for curve in curves],
    )
    assert list(sign * found.stand_ins[2:]) == [3 + 6, 4 + 3, 11]
    assert not found.failed.any() and found.succeeded.sum() == 2
    assert list(found.take(np.array([0, 3])).pruned) == [False, True]


def test_without_curves_values_are_compared_only_at_equal_lengths():
    last, steps = np.array([0.9, 0.88, 0.99, 0.98, 0.5, NAN]), np.array([9, 9, 1, 1, 3, 3])
    found = with_pruned(results([0.9, 0.88, *[NAN] * 4]), np.arange(6) > 1, last, steps).stand_ins
    assert found[3] < found[2] < found[4] == found[5] < 0.88


VALUES = st.sampled_from([0, 1, -3.5, 0.25, 1e-9, 1e30, -1e30, NAN, np.inf])


@given(
    st.lists(st.sampled_from([0, 0.5, 1, -2]), min_size=1, max_size=3),
    st.lists(st.tuples(VALUES, st.integers(0, 2)), min_size=1, max_size=5),
    st.booleans(),
)
def test_whatever_pruned_trials_reported_a_completed_one_wins(finals, reports, with_curves):
    rows = [{"value": y, "state": "COMPLETE", "intermediate_values_1": y} for y in finals]
    rows += [{"value": y, "state": "PRUNED", f"intermediate_values_{at}": y} for y, at in reports]
    frame = pd.DataFrame(rows).assign(params_x=np.arange(len(rows)) / 10)
    found = doe_ml.analyze(
        frame if with_curves else frame[["value", "state", "params_x"]], maximize="value"
    )
    assert found.best.observed == max(finals)
    assert (found.trials.pruned, found.trials.failed) == (len(reports), 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("longer", [0, 0.6])
def test_a_cliff_leads_though_few_trials_lie_beyond_it_and_most_others_were_pruned(seed, longer):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((100, 4)), columns=["x", "i1", "i2", "i3"])
    beyond, done = frame.index < 3, (frame.index == 0) | (frame.index > 88)
    frame["x"] = np.where(beyond, 0.6 + 0.4 * frame["x"], 0.6 * frame["x"])
    reached = np.where(done, 1, np.where(~beyond & (rng.random(100) < longer), 0.65, 0.4))
    value = np.where(beyond, 0.4, 0.9) * reached + rng.normal(0, 0.005, 100)
    frame = frame.add_prefix("params_")
    frame = frame.assign(value=value, state=np.where(done, "COMPLETE", "PRUNED"))
    first, *others = doe_ml.analyze(frame, maximize="value").factors
    assert (first.name, first.verdict, first.penalty.high) == ("x", "active", None)
    assert first.penalty.estimate == pytest.approx(0.5, abs=0.05) and first.penalty.level > 0.6
    assert "active" not in {other.verdict for other in others}


def test_runs_count_as_behind_though_they_are_most_of_their_length():
    last, steps = np.array([0.9, 0.88, 0.35, 0.35, 0.1, 0.1, 0.1]), np.array([9, 9, *[1] * 5])
    found = with_pruned(results([0.9, 0.88, *[NAN] * 5]), np.arange(7) > 1, last, steps).stand_ins
    assert found[2] - found[4] == pytest.approx(0.25)
