"""A plateau is explored, not climbed: the surrogate would take its bumps for a slope."""

import numpy as np

from doe_ml.refine.acquisition import Proposal, spread_out
from doe_ml.refine.search import Search
from doe_ml.study.domains import Floats
from doe_ml.surrogate.gp import Surrogate

# The best three scores tie if they are within both of these parts: of the gap to the lower
# quartile, which a cliff inflates, and of their own size, which an offset does.
TIES, OF_GAP, OF_SIZE = 3, 0.02, 0.001
# Below the best, a plateau is this share of the scores, in a band this part of their gap to it.
FLAT_SHARE, FLAT_BAND = 0.25, 0.05
FEW = 0.3  # of the candidates; once more have left the plateau, the surrogate can model them
AIMED = 4  # one candidate in so many is aimed all the same
WAIT = 3  # rounds, before which even a slope looks like noise
POOL = 30  # random points to choose from; more would crowd around a lucky run
# Bandwidths in coded units: narrow to find gaps, and wide around peaks, which are few and rough.
GAP_WIDTH, PEAK_WIDTH = 0.2, 0.5
PRIOR = 0.3  # candidates that each density has everywhere


def on_plateau(arm: Search, surrogate: Surrogate) -> bool:
    """Whether the scores look like noise, the best are all but equal, or few runs learn at all."""
    scores = arm.tried.score
    gaps = scores.max() - scores
    if len(arm.rounds) < WAIT or len(gaps) % AIMED == 0:
        return False
    tie = min(OF_GAP * np.quantile(gaps, 0.75), OF_SIZE * abs(scores.max()))
    return bool(np.sum(gaps <= tie) >= TIES or surrogate.signal < 0 or rises(scores).any())


def rises(scores: Floats) -> Floats:
    """How far each score is above the plateau, from 0 to 1. All are 0 unless a few stand out."""
    gaps = np.sort(scores.max() - scores)
    span = max(int(FLAT_SHARE * len(gaps)), TIES + 1)
    upper, lower = gaps[:-span], gaps[span:]
    flat = upper[(lower - upper <= FLAT_BAND * upper) & (upper > 0)]
    if len(flat):
        risen = np.maximum(1 - (scores.max() - scores) / flat[0], 0)
        if np.mean(risen > 2 * FLAT_BAND) < FEW:
            return np.asarray(risen)
    return np.zeros(len(scores))


def explore(arm: Search, count: int, rng: np.random.Generator) -> Proposal:
    """Sample where, factor by factor, trials are sparse and those that left the plateau are dense.

    That is a Parzen estimator's ratio. Until a trial has left it, it fills the gaps in each range.
    """
    region, tried, risen = arm.narrowed, arm.tried.coded, rises(arm.tried.score)
    width = PEAK_WIDTH if risen.any() else GAP_WIDTH
    for _ in range(count):
        pool = region.runnable(region.draw(POOL, rng))
        pool = pool[region.distances(pool, tried).min(axis=1) > 0]
        if not len(pool):
            return spread_out(arm, count, rng)
        gaps = np.nan_to_num(pool[:, :, None] - tried.T, nan=np.inf)
        near = np.where(region.numeric[:, None], np.exp(-((gaps / width) ** 2) / 2), gaps == 0)
        ratios = (near[:, :, : len(risen)] @ risen + PRIOR) / (near.sum(axis=2) + PRIOR)
        # An absent factor counts as a usual value, so that no branch gains by having fewer.
        logs = np.ma.array(np.log(ratios), mask=np.isnan(pool))
        promise = (logs - logs.mean(axis=0)).filled(0).sum(axis=1)
        tried = np.vstack([tried, pool[np.argmax(promise + np.log(arm.feasibility.chance(pool)))]])
    return Proposal(tried[len(arm.tried.coded) :])
