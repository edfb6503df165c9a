"""The next points: where the surrogate expects the most improvement."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import ndtr

from doe_ml.refine.maximize import best_point
from doe_ml.refine.search import Search
from doe_ml.study.domains import Floats
from doe_ml.surrogate.feasibility import Feasibility
from doe_ml.surrogate.gp import Surrogate

ANCHORS = 5  # the best tried candidates, around which the search looks closely
NEAR_FAILURE = 0.01  # the value of a point whose nearest trial failed, against one as remote
LOWEST = -10.0  # below any that the surrogate predicts

# The value of running some points, given the surrogate and the warped score to beat.
Acquisition: TypeAlias = Callable[[Surrogate, float, Floats], Floats]


@dataclass(frozen=True)
class Proposal:
    """An arm's next points. There are fewer than were asked for only if no more are left."""

    coded: Floats
    expected_gain: float = 0.0  # the gain that is expected of the first, in the metric's units
    aimed: bool = True  # False where they only complete a design


def propose(arm: Search, surrogate: Surrogate, count: int, rng: np.random.Generator) -> Proposal:
    """Propose `count` candidates by expected improvement."""
    coded = batch(arm, surrogate, partial(_acquisition, arm.feasibility), count, rng)
    if not len(first := coded[:1]):
        return Proposal(coded)
    (mean, error), best = surrogate.posterior(first), _to_beat(arm)
    gain = arm.feasibility.chance(first) * expected_improvement(mean - best, error)
    return Proposal(coded, float(np.ptp(surrogate.scores(best + np.append(0, gain)))))


def batch(
    arm: Search, surrogate: Surrogate, value: Acquisition, count: int, rng: np.random.Generator
) -> Floats:
    """Each point is taken to give its predicted result, so that the next goes elsewhere."""
    tried, best = arm.tried.coded, _to_beat(arm)
    anchors = tried[np.lexsort((-arm.rating, arm.tried.shortfall))[:ANCHORS]]
    for left in reversed(range(count)):
        point = best_point(arm.narrowed, partial(value, surrogate, best), anchors, tried, rng)
        if not len(point):
            break
        if left:
            if arm.feasibility.chance(point)[0] > 0.5:
                best = max(best, float(surrogate.posterior(point)[0][0]))
            surrogate = surrogate.believing(point)
        tried = np.vstack([tried, point])
    return tried[len(arm.tried.coded) :]


def spread_out(arm: Search, count: int, rng: np.random.Generator) -> Proposal:
    """While no result differs from another, go as far as possible from all that was tried.

    Ground nearest to a failure comes last, and so does ground that will miss a requirement.
    """
    region, tried, worked = arm.narrowed, arm.tried.coded, arm.tried.worked

    def remoteness(coded: Floats) -> Floats:
        apart = region.distances(coded, tried)
        acquisition = apart.min(axis=1, initial=np.inf) * arm.feasibility.chance(coded)
        if worked.any():
            acquisition *= np.where(worked[apart[:, : len(worked)].argmin(axis=1)], 1, NEAR_FAILURE)
        return np.asarray(acquisition)

    for _ in range(count):
        if not len(point := best_point(region, remoteness, tried[-ANCHORS:], tried, rng)):
            break
        tried = np.vstack([tried, point])
    return Proposal(tried[len(arm.tried.coded) :])


def expected_improvement(lead: Floats, error: Floats) -> Floats:
    """The mean of max(0, X), where X is normal with this mean and standard deviation."""
    z = lead / error
    return np.asarray(lead * ndtr(z) + error * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def _to_beat(arm: Search) -> float:
    """Until some candidate meets the requirements, any that does is a gain."""
    met = arm.tried.shortfall == 0
    return float(arm.rating[met].max() if met.any() else LOWEST)


def _acquisition(
    feasibility: Feasibility, surrogate: Surrogate, best: float, coded: Floats
) -> Floats:
    mean, error = surrogate.posterior(coded)
    # Augmented expected improvement: a trial tells little where noise exceeds the uncertainty.
    discount = 1 - np.sqrt(surrogate.noise / (surrogate.noise + error**2))
    # Where no gain at all is expected, the mean breaks the tie.
    gain = discount * expected_improvement(mean - best, error)
    return np.asarray(feasibility.chance(coded) * (gain + 1e-12 * (mean - LOWEST)))
