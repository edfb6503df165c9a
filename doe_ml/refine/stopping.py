"""When more trials are no longer worth their cost."""

import math
from typing import NamedTuple

import numpy as np

from doe_ml.refine.held_factors import Focus
from doe_ml.refine.search import Search
from doe_ml.study.file.schema import RefineSection

CLASSICAL_PATIENCE = 6  # rounds
# Kriging explores, so it waits for this many, and more for each factor.
WAIT, WAIT_PER_FACTOR = 10, 4
MOST_WAIT = 80  # candidates, however large the budget
LEAST_PATIENCE = 3
PROMISING = 0.1  # of the tolerance: one candidate's expected gain is a small part of what is left
FINEST = 0.05  # of a default tolerance: a smaller gain is none, even without noise
NEARER = 0.95  # a miss of the requirements must shrink to this part to count as progress
LEAST_SIGNAL = 3.0  # a log likelihood ratio against noise: 20 to 1
LONGEST_WAIT = 3  # times the patience, after which a promise that never came true is ignored


class Stall(NamedTuple):
    """So many rounds have gained no more than this."""

    rounds: int
    tolerance: float


def patience(arm: Search, options: RefineSection, focus: Focus) -> int:
    """The rounds without gain after which refinement may stop."""
    if options.patience:
        return options.patience
    if options.method == "quadratic":
        return CLASSICAL_PATIENCE
    candidates = WAIT + WAIT_PER_FACTOR * len(arm.narrowed.free)
    if not focus.stated and arm.tried.worked.any():  # a larger budget asks for a finer answer
        candidates = max(candidates, min(focus.funds // 2, MOST_WAIT))
    return max(math.ceil(candidates / options.batch), LEAST_PATIENCE)


def stall_of(
    arm: Search, options: RefineSection, focus: Focus, expected_gain: float
) -> Stall | None:
    """None while the arm should go on.

    `expected_gain` is the gain expected of the next candidate. A stated patience overrules it.
    """
    rounds = patience(arm, options, focus)
    if options.patience:
        tests = [Stall(rounds, focus.tolerance)]
    else:
        small = focus.tolerance
        if not focus.stated and arm.surrogate:
            # Nobody has said that small gains are worthless, so those that can be measured count.
            small = min(max(arm.surrogate.noise_near_top, FINEST * small), small)
        # While the scores look like mere noise, the values that work may not have been found yet.
        lost = not focus.stated and arm.surrogate and arm.surrogate.signal < LEAST_SIGNAL
        tests = [Stall(rounds, small)] if expected_gain <= PROMISING * small and not lost else []
        tests.append(Stall(LONGEST_WAIT * rounds, focus.tolerance))
    return next((test for test in tests if recent_gain(arm, test.rounds) <= test.tolerance), None)


def recent_gain(arm: Search, rounds: int) -> float:
    """What the last `rounds` have gained; infinite if there have not been so many.

    Old and new candidates are both judged by today's fit, so a lucky trial is no gain. Rounds
    that only added the points which a surface needs are not counted.
    """
    counted = [index for index, one in enumerate(arm.rounds) if one.aimed]
    if len(counted) < rounds:
        return math.inf
    if not arm.tried.worked.any():
        return 0.0
    recent = [point for one in arm.rounds[counted[-rounds] :] for point in one.points]
    own = np.count_nonzero(arm.region.includes(arm.region.space.encode(recent)))
    earlier = slice(max(len(arm.fitted) - own, 0))
    if not arm.eligible.any():  # then a gain is to come nearer to the requirements
        misses = arm.tried.shortfall
        return math.inf if misses.min() < NEARER * misses[earlier].min(initial=math.inf) else 0.0
    return float(arm.fitted.max() - arm.fitted[earlier].max(initial=-math.inf))
