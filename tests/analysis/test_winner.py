"""One rule names the winner, for a table, a design and a refined study alike."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doe_ml

SEEDS = [1, 2, 3]


def flaky(kind, seed):
    return math.nan if (kind, seed) == ("a", 3) else {"a": 0.95, "b": 0.9, "c": 0.5}[kind]


def study(**keys):
    given = {"factors": {"kind": list("abc")}, "maximize": "y", "seeds": SEEDS, "confirm": 0}
    return doe_ml.run(given | keys, flaky)


def table():
    rows = [{"kind": kind, "seed": s, "y": flaky(kind, s)} for kind in "abc" for s in SEEDS]
    return doe_ml.analyze(pd.DataFrame(rows), maximize="y")


@pytest.mark.parametrize("analysed", [study, lambda: study(refine=True, budget=30), table])
def test_a_failed_trial_counts_as_the_worst_score(analysed):
    analysis = analysed()
    assert analysis.best.settings == {"kind": "b"}
    (note,) = (note.text for note in analysis.warnings if note.code == "passed_over")
    assert "kind=a" in note and "33%" in note


@given(st.integers(0, 10**6))
def test_the_winner_has_the_best_mean_over_contexts_in_any_row_order(draw):
    rng = np.random.default_rng(draw)
    cells = pd.MultiIndex.from_product([list("abcd"), ["p", "q"], SEEDS])
    frame = cells.to_frame(index=False, name=["kind", "dataset", "seed"])
    frame["y"] = rng.normal(size=len(frame)) + 5 * (frame.dataset == "p")
    best = doe_ml.analyze(frame.sample(frac=1, random_state=draw), maximize="y").best
    assert best.settings == {"kind": frame.groupby("kind").y.mean().idxmax()}


def test_a_lucky_seed_does_not_carry_the_only_candidate_that_ran_on_it():
    rows = [("a", 1, 0.5), ("a", 2, 0.5), ("b", 1, 0.4), ("b", 3, 1.4), ("c", 2, 0), ("c", 3, 1)]
    frame = pd.DataFrame(rows, columns=["kind", "seed", "y"])
    assert doe_ml.analyze(frame, maximize="y").best.settings == {"kind": "a"}
