import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.refine.search import lowered_step


def test_a_step_is_lowered_to_the_spread_of_the_good_scores():
    scores = np.array([0.90, 0.1, 0.88, 0.1, 0.89, 0.1])
    assert lowered_step(scores) == pytest.approx([0.90, 0.86, 0.88, 0.86, 0.89, 0.86])


@pytest.mark.parametrize(
    "scores",
    [[0.9, 0.89, 0.1, 0.1, 0.1, 0.1], [0.9, 0.89, 0.88, 0.87, 0.86, 0.1], [0.9, 0.9, 0.9, 0, 0, 0]],
    ids=["few above", "few below", "equal above"],
)
def test_other_steps_stay(scores):
    assert lowered_step(np.array(scores)).tolist() == scores


@given(st.lists(st.integers(0, 20) | st.integers(1000, 1020), min_size=2, max_size=30))
def test_lowering_keeps_the_order_and_the_best_score(scores):
    scores = np.array(scores, dtype=float)
    lowered = lowered_step(scores)
    assert lowered.max() == scores.max()
    assert (np.sign(lowered[:, None] - lowered) == np.sign(scores[:, None] - scores)).all()
