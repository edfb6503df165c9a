"""When more trials are no longer worth their cost."""

import math

import numpy as np

from doe_ml.refine.arm import Arm
from doe_ml.study.schema import RefineSection

CLASSICAL_PATIENCE = 6  # rounds
# Kriging spends many candidates on doubt, so by default it waits for this many, by free factors.
WAIT, WAIT_PER_FACTOR = 10, 4
LEAST_PATIENCE = 3
# One candidate's expected gain is only a part of what is still to be had.
PROMISING = 0.1
LONGEST_WAIT = 3  # times the patience, after which a hope that never came true no longer counts


def patience(options: RefineSection, free_factors: int) -> int:
    """The rounds without gain after which refinement may stop."""
    if options.patience:
        return options.patience
    if options.method == "quadratic":
        return CLASSICAL_PATIENCE
    return max(math.ceil((WAIT + WAIT_PER_FACTOR * free_factors) / options.batch), LEAST_PATIENCE)


def has_stalled(arm: Arm, rounds: int, tolerance: float) -> bool:
    """Whether the last `rounds` gained no more than the tolerance.

    Old and new candidates are both judged by today's fit, so a lucky trial is no gain. Rounds
    that only added the points which a surface needs are not counted.
    """
    counted = [index for index, one in enumerate(arm.rounds) if one.notes["aimed"]]
    if len(counted) < rounds:
        return False
    recent = [point for one in arm.rounds[counted[-rounds] :] for point in one.points]
    earlier = len(arm.tried.score) - sum(arm.level.items() <= point.items() for point in recent)
    if not arm.tried.worked.any():
        return True
    scores = np.where(arm.tried.worked, arm.predicted, -np.inf)
    return bool(scores.max() - scores[: max(earlier, 0)].max(initial=-np.inf) <= tolerance)
