"""Stand-ins for the final scores that pruned trials never reached.

Scores are compared only between trials at the same step. Higher is better throughout.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from doe_ml.results.divergence import diverged, without_diverged
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.file.factors import MAX_MAGNITUDE

STRETCH = 4  # the most that a gap between pruned trials is taken to widen
CLOSE = 0.9  # a correlation that shows how the gaps between curves widen or narrow
FENCE = 3  # times the way down to the median; a quartile beyond that is itself an outlier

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
    """Carry each last value forward as the completed trials' values went on from that step."""
    pairs: dict[int | None, list[tuple[float, float]]] = defaultdict(list)
    ends = [max(curve.items(), default=(None, np.nan)) for curve in compress(curves, rows)]
    wanted = {step for step, _ in ends if step is not None}
    for final, curve in zip(score[peers].tolist(), compress(curves, peers), strict=True):
        for step in wanted.intersection(curve):
            if abs(curve[step]) < MAX_MAGNITUDE:
                pairs[step].append((sign * curve[step], final))
    lines = {step: _line(*np.transpose(own)) for step, own in pairs.items()}
    best = float(score[peers].max())
    return [
        min(lines[step][0] * sign * value + lines[step][1], best)
        if step in lines and abs(value) < MAX_MAGNITUDE
        else np.nan
        for step, value in ends
    ]


def _line(early: Floats, final: Floats) -> tuple[float, float]:
    """The slope and intercept of final scores on early ones; the slope is 1 unless it shows."""
    slope = 1.0
    if len(early) > 3 and early.std() and final.std() and np.corrcoef(early, final)[0, 1] > CLOSE:
        slope = float(final.std() / early.std())
    return slope, float(np.median(final - slope * early))


def _below(went_on: Floats, steps: Floats, last: Floats) -> Floats:
    """Scores well below the bulk of `went_on`: lower for shorter runs, and for those behind others.

    The very worst of `went_on` is no guide, as pruners let their first trials finish regardless.
    """
    quartile, median, best = np.quantile(went_on, [0.25, 0.5, 1]).tolist()
    poor, positive = max(quartile, best - FENCE * (best - median or np.inf)), went_on.min() >= 0
    depth = best - poor or abs(poor) or 1.0
    depth = min(depth, poor / 2) if positive and poor else depth
    _, length, counts = np.unique(
        np.nan_to_num(steps, nan=-1), return_inverse=True, return_counts=True
    )
    further = 1 - (np.cumsum(counts) - counts / 2) / len(steps)  # the share that ran longer
    found, behind = poor - depth * (0.5 + further[length]), np.zeros(len(steps))
    for own in np.split(np.argsort(length, kind="stable"), np.cumsum(counts)[:-1]):
        if len(own := own[np.isfinite(last[own])]):
            # Most of the runs of one length may have fallen off a cliff, so the median is no guide.
            # Among unknown lengths, though, the upper quartile is a longer run's.
            usual = np.quantile(last[own], 0.5 if np.isnan(steps[own[0]]) else 0.75)
            behind[own] = np.maximum(usual - last[own], 0)
    # Early gaps can understate final ones, so the last in line goes as low as any that went on.
    needed = found[behind.argmax()] - went_on.min()
    found -= behind * (np.clip(needed / behind.max(), 1, STRETCH) if behind.any() else 1)
    return np.asarray(np.maximum(found, 0) if positive and poor else found)
