import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng

from doe_ml.models.weak_labels.corruption import classes_in_turn, corrupt, shift_pool

seeds = st.integers(0, 2**32 - 1)
POOL, HIDDEN = default_rng(0).normal(0, [1, 2, 3], (8000, 3)), np.arange(8000) % 4


@given(seeds, st.integers(2, 12), st.sampled_from(["symmetric", "pair"]))
def test_a_corrupted_label_always_differs(seed, classes, kind):
    labels = np.arange(200) % classes
    wrong = corrupt(labels, classes, 1, kind, default_rng(seed))
    assert (wrong != labels).all() and set(wrong) <= set(labels)
    assert (corrupt(labels, classes, 0, kind, default_rng(seed)) == labels).all()


@pytest.mark.parametrize(
    ("kind", "shares"), [("symmetric", [0.7, 0.1, 0.1, 0.1]), ("pair", [0.7, 0.3, 0, 0])]
)
def test_where_wrong_labels_go(kind, shares):
    steps = (corrupt(HIDDEN, 4, 0.3, kind, default_rng(1)) - HIDDEN) % 4
    assert np.bincount(steps, minlength=4) / len(steps) == pytest.approx(shares, abs=0.02)


@given(seeds, st.integers(1, 65))
def test_labels_are_equal_per_class_until_a_class_runs_out(seed, count):
    sizes = np.array([5, 20, 40])
    labels = np.repeat([0, 1, 2], sizes)
    order = classes_in_turn(labels, default_rng(seed))
    taken = np.bincount(labels[order[:count]], minlength=3)
    assert sorted(order) == list(range(65))
    assert ((taken == sizes) | (taken >= taken.max() - 1)).all()


def test_imbalance_thins_the_upper_classes():
    _, hidden = shift_pool(POOL, HIDDEN, 4, 0.8, "imbalance", default_rng(1))
    assert np.bincount(hidden) / 2000 == pytest.approx([1, 1, 0.2, 0.2], abs=0.03)


def test_offset_moves_each_feature_by_its_own_sd():
    pool, _ = shift_pool(POOL, HIDDEN, 4, 2, "offset", default_rng(1))
    assert np.ptp(pool - POOL, axis=0).max() < 1e-9
    assert np.abs(pool - POOL)[0] == pytest.approx([2, 4, 6], rel=0.03)


@given(seeds)
def test_foreign_rows_are_reordered_even_with_two_columns(seed):
    pool, _ = shift_pool(POOL[:, :2], HIDDEN, 4, 0.3, "foreign", default_rng(seed))
    moved = pool[:, 0] != POOL[:, 0]
    assert moved.mean() == pytest.approx(0.3, abs=0.03)
    assert (pool[moved] == POOL[moved, 1::-1]).all()


def test_a_share_above_one_is_refused():
    with pytest.raises(ValueError, match="at most 1"):
        shift_pool(POOL, HIDDEN, 4, 2, "foreign", default_rng(1))
