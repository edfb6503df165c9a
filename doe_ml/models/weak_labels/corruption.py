"""Making good data poor: few labels, wrong labels, and a pool from elsewhere."""

import numpy as np
from numpy.random import Generator

from doe_ml.models.settings.weak_labels import NoiseKind, ShiftKind
from doe_ml.models.weak_labels.examples import UNLABELED, Labels, Rows


def classes_in_turn(labels: Labels, random: Generator) -> Labels:
    """Order the rows at random, with every prefix as balanced by class as it can be."""
    order = random.permutation(len(labels))
    shuffled, turn = labels[order], np.empty(len(labels), int)
    for label in np.unique(labels):
        members = shuffled == label
        turn[members] = np.arange(members.sum())
    return order[np.argsort(turn, kind="stable")]


def corrupt(
    labels: Labels, classes: int, rate: float, kind: NoiseKind, random: Generator
) -> Labels:
    """Each label is wrong with probability `rate`. A higher rate keeps a lower one's errors."""
    wrong = random.random(len(labels)) < rate
    step = random.integers(1, classes, len(labels)) if kind == "symmetric" else 1
    return np.where(wrong, (labels + step) % classes, labels)


def shift_pool(
    pool: Rows, hidden: Labels, classes: int, shift: float, kind: ShiftKind, random: Generator
) -> tuple[Rows, Labels]:
    """The shifted pool, and the true labels of its rows."""
    if shift > 1 and kind != "offset":
        raise ValueError(
            f"with shift_kind {kind}, shift is a share of the pool, so at most 1 (got {shift:g})."
        )
    if not shift or not len(pool):
        return pool, hidden
    if kind == "offset":
        return pool + shift * pool.std(axis=0) * random.choice([-1, 1], pool.shape[1]), hidden
    struck = random.random(len(pool)) < shift
    if kind == "foreign":
        return np.where(struck[:, None], pool[:, _new_order(pool.shape[1], random)], pool), hidden
    if (hidden == UNLABELED).any():
        raise ValueError(
            "shift_kind imbalance drops pool rows by their class, which unlabeled rows do not "
            "tell. Use offset or foreign."
        )
    kept = ~struck | (hidden < classes / 2)
    return pool[kept], hidden[kept]


def _new_order(columns: int, random: Generator) -> Labels:
    """Never the old one, which two columns would draw every other time."""
    order = random.permutation(columns)
    return order[::-1] if (np.diff(order) > 0).all() else order
