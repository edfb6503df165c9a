"""Stand-ins for the final scores that pruned trials never reached.

Scores are compared only between trials at the same step. Higher is better throughout.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from doe_ml.results.divergence import diverged, without_diverged
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask

DEPTH = 2  # times the way from the best score down to the lower quartile

Curve: TypeAlias = Mapping[int, float]  # a trial's intermediate values, by step


def with_pruned(
    results: Results,
    pruned: Mask,
    last: Floats,
    steps: Floats | None = None,
    curves: Sequence[Curve] | None = None,
) -> Results:
    """Mark trials as pruned. Their response must be NaN, and some other trial must have one.

    `last` is each trial's last value and `steps` its length, NaN where unknown. They serve
    where `curves` allow no estimate.
    """
    if not pruned.any():
        return results
    sign, score = (1 if results.maximize else -1), without_diverged(results).score
    steps = np.full(len(score), np.nan) if steps is None else steps
    found = np.full(len(score), np.nan)
    for context in np.unique(results.context[pruned]):
        here = results.context == context
        peers = here & np.isfinite(score)
        peers, rows = peers if peers.any() else np.isfinite(score), pruned & here
        if curves is not None:
            found[rows] = _by_curves(score, peers, rows, curves, sign)
        if (rest := rows & np.isnan(found)).any():
            went_on = np.append(score[peers], found[rows & ~rest])
            found[rest] = _below(went_on, steps[rest], sign * last[rest])
        # One that diverged would drown the others, so it takes the worst of their scores.
        known = peers | rows
        values = np.fmax(score, found)[known]
        worst = values[~diverged(values, maximize=True)].min()
        found[rows] = np.maximum(found[rows], worst)
    return replace(results, stand_ins=sign * found)


def _by_curves(
    score: Floats, peers: Mask, rows: Mask, curves: Sequence[Curve], sign: int
) -> list[float]:
    """The last value, plus the median gain of the completed trials from that step to their end."""
    gains: dict[int, list[float]] = defaultdict(list)
    ends = [max(curve.items(), default=(None, np.nan)) for curve in compress(curves, rows)]
    wanted = {step for step, _ in ends if step is not None}
    for final, curve in zip(score[peers].tolist(), compress(curves, peers), strict=True):
        for step in wanted.intersection(curve):
            if math.isfinite(gain := final - sign * curve[step]):
                gains[step].append(gain)
    usual: dict[int | None, float] = {step: float(np.median(own)) for step, own in gains.items()}
    best = float(score[peers].max())
    return [
        min(sign * value + usual[step], best) if step in usual and np.isfinite(value) else np.nan
        for step, value in ends
    ]


def _below(went_on: Floats, steps: Floats, last: Floats) -> Floats:
    """Scores well below the bulk of `went_on`: lower for shorter runs, and for those behind others.

    The very worst of `went_on` is no guide, as pruners let their first trials finish regardless.
    """
    poor, positive = float(np.quantile(went_on, 0.25)), went_on.min() >= 0
    depth = DEPTH * (float(went_on.max()) - poor) or abs(poor) or 1.0
    depth = min(depth, poor / 2) if positive and poor else depth
    _, length, counts = np.unique(
        np.nan_to_num(steps, nan=-1), return_inverse=True, return_counts=True
    )
    further = 1 - (np.cumsum(counts) - counts / 2) / len(steps)  # the share that ran longer
    found = poor - depth * (0.5 + further[length])
    for own in np.split(np.argsort(length, kind="stable"), np.cumsum(counts)[:-1]):
        if len(own := own[np.isfinite(last[own])]):
            found[own] -= np.maximum(np.median(last[own]) - last[own], 0)
    return np.asarray(np.maximum(found, 0) if positive and poor else found)
