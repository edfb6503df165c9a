"""A plateau is explored, not climbed: the surrogate would take its bumps for a slope."""

import numpy as np

from doe_ml.refine.acquisition import Proposal, spread_out
from doe_ml.refine.search import Search
from doe_ml.surrogate.gp import Surrogate

# The best three scores tie if they are within both of these parts: of the gap to the lower
# quartile, which a cliff inflates, and of their own size, which an offset does.
TIES, OF_GAP, OF_SIZE = 3, 0.02, 0.001
AIMED = 4  # one candidate in so many is aimed all the same
WAIT = 3  # rounds, before which even a slope looks like noise
POOL = 30  # random points, of which the least crowded is taken


def on_plateau(arm: Search, surrogate: Surrogate) -> bool:
    """Whether the scores look like mere noise, or the best of them are all but equal."""
    gaps = arm.tried.score.max() - arm.tried.score
    if len(arm.rounds) < WAIT or len(gaps) % AIMED == 0:
        return False
    tie = min(OF_GAP * np.quantile(gaps, 0.75), OF_SIZE * abs(arm.tried.score.max()))
    return bool(np.sum(gaps <= tie) >= TIES or surrogate.signal < 0)


def explore(arm: Search, count: int, rng: np.random.Generator) -> Proposal:
    """Fill the gaps along each factor and among a few together, as a maximum projection design."""
    region, tried = arm.narrowed, arm.tried.coded
    ranges = [column for column in region.free if region.numeric[column]]
    for _ in range(count):
        pool = region.runnable(region.draw(POOL, rng))
        pool = pool[region.distances(pool, tried).min(axis=1) > 0]
        if not len(pool):
            return spread_out(arm, count, rng)
        gaps = np.nan_to_num(pool[:, None, ranges] - tried[:, ranges], nan=1)
        near = 1 / (gaps**2 + 0.01)
        crowding = (near.sum(axis=2) ** 2).sum(axis=1)
        tried = np.vstack([tried, pool[np.argmin(crowding / arm.feasibility.chance(pool))]])
    return Proposal(tried[len(arm.tried.coded) :])
