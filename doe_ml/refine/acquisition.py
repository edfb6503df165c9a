"""The next points: where the surrogate expects the most improvement."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from doe_ml.refine.arm import Arm
from doe_ml.refine.feasibility import Feasibility
from doe_ml.refine.maximize import best_point
from doe_ml.study.domains import Floats
from doe_ml.surrogate.gp import Surrogate

ANCHORS = 5  # the best tried candidates, around which the search looks closely
# The surrogate takes its parameters for known, so it is too sure, and its errors are widened.
# They narrow over the last candidates, when there is no time left to follow up a discovery.
BOLDNESS, CANDIDATES_LEFT = (0.7, 1.3), (1, 5)
BAD_GROUND = 0.01  # the worth of a point whose nearest trial failed, against one as remote
NO_HEIGHT = -10.0  # below any that the surrogate predicts


@dataclass(frozen=True)
class Offer:
    """An arm's next points. There are fewer than were asked for only if no more are left."""

    coded: Floats
    hope: float = 0.0  # the gain that is expected of the first, in the metric's units
    aimed: bool = True  # False where they only complete a design


def propose(
    arm: Arm, surrogate: Surrogate, count: int, left: int, rng: np.random.Generator
) -> Offer:
    """`count` of the `left` candidates.

    Each is taken to give its predicted result, so that the next of the round goes elsewhere.
    """
    tried, heights, chance = arm.tried.coded, arm.heights[0], arm.feasibility.chance
    anchors = tried[np.lexsort((-heights, arm.tried.shortfall))[:ANCHORS]]
    # Until some candidate meets the requirements, any that does is a gain.
    met = arm.tried.shortfall == 0
    best, hope = float(heights[met].max() if met.any() else NO_HEIGHT), 0.0
    for index in range(count):
        boldness = float(np.interp(left - index, CANDIDATES_LEFT, BOLDNESS))
        worth = partial(_worth, surrogate, arm.feasibility, best, boldness)
        point = best_point(arm.region, worth, anchors, tried, rng)
        if not len(point):
            break
        mean, error = surrogate.predict(point)
        if index == 0:
            gained = best + np.append(0, chance(point) * expected_gain(mean - best, error))
            hope = float(np.ptp(surrogate.scores(gained)))
        if index + 1 < count:
            surrogate = surrogate.expecting(point)
            best = max(best, float(mean[0])) if chance(point)[0] > 0.5 else best
        tried = np.vstack([tried, point])
    return Offer(tried[len(heights) :], hope)


def spread_out(arm: Arm, count: int, rng: np.random.Generator) -> Offer:
    """While no result differs from another, go as far as possible from all that was tried.

    Ground nearest to a failure comes last, and so does ground that will miss a requirement.
    """
    region, tried, worked = arm.region, arm.tried.coded, arm.tried.worked

    def remoteness(coded: Floats) -> Floats:
        apart = region.distances(coded, tried)
        worth = apart.min(axis=1, initial=np.inf) * arm.feasibility.chance(coded)
        if worked.any():
            worth *= np.where(worked[apart[:, : len(worked)].argmin(axis=1)], 1, BAD_GROUND)
        return np.asarray(worth)

    for _ in range(count):
        if not len(point := best_point(region, remoteness, tried[-ANCHORS:], tried, rng)):
            break
        tried = np.vstack([tried, point])
    return Offer(tried[len(arm.tried.coded) :])


def expected_gain(lead: Floats, error: Floats) -> Floats:
    """The mean of max(0, X), where X is normal with this mean and standard deviation."""
    z = lead / error
    return np.asarray(lead * ndtr(z) + error * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


def _worth(
    surrogate: Surrogate, feasibility: Feasibility, best: float, boldness: float, coded: Floats
) -> Floats:
    mean, error = surrogate.predict(coded)
    # A trial teaches little where its noise exceeds the doubt.
    teaches = 1 - np.sqrt(surrogate.noise / (surrogate.noise + error**2))
    # Where no gain at all is expected, the mean breaks the tie.
    gain = teaches * expected_gain(mean - best, boldness * error)
    return np.asarray(feasibility.chance(coded) * (gain + 1e-12 * (mean - NO_HEIGHT)))
