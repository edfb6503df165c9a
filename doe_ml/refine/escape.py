"""Ways to the gains that the surrogate does not expect: off a local optimum, or up to a cliff."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from doe_ml.analysis.gaps import brink_gains
from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import Proposal, batch
from doe_ml.refine.search import Search, guide
from doe_ml.study.domains import Floats
from doe_ml.surrogate.gp import Surrogate

STUCK = 10  # candidates without a gain
LAST_ROUNDS = 3  # are too few to follow up what is found
OPTIMISM = 4  # standard deviations of the upper confidence bound
HALVING = 3  # one candidate in so many may halve the gap to a cliff
WORTH_HALVING = 2  # standard deviations of the noise
PER_FACTOR = 8  # candidates that a branch is due for each factor of its own


def is_stuck(arm: Search, surrogate: Surrogate) -> bool:
    count = len(arm.fitted)
    if len(arm.rounds) % 2 == 0 or count <= 2 * STUCK or not arm.eligible[:-STUCK].any():
        return False
    return bool(arm.fitted.max() - arm.fitted[:-STUCK].max() <= surrogate.noise_near_top)


def neglected_branch(arm: Search) -> Search | None:
    """The branch, such as a model's type, that has had least of its due, as a search of its own.

    One surrogate for all writes a branch off after a few bad settings.
    """
    space, least, found = arm.region.space, 1.0, None
    for parent in set(space.parents) & set(arm.region.free):
        for level in space.factors[parent].domain.grid().tolist():
            region = Region(space, {**arm.region.held, parent: level})
            nested = set(space.descendants(parent)) & set(region.free)
            rows = arm.tried.coded[:, parent] == level
            share = rows.sum() / (PER_FACTOR * len(nested)) if nested else 1.0
            if share < least and arm.tried.worked[rows].any():
                least, found = share, (region, arm.tried.take(rows))
    if found is None:
        return None
    region, own = found
    surrogate = guide(region, own)
    return replace(arm, region=region, narrowed=region, tried=own, surrogate=surrogate, rounds=[])


def gamble(arm: Search, surrogate: Surrogate, count: int, rng: np.random.Generator) -> Proposal:
    """Propose by a high upper confidence bound, since the surrogate is too sure of its hill."""

    def bound(surrogate: Surrogate, _: float, coded: Floats) -> Floats:
        mean, error = surrogate.posterior(coded)
        return np.asarray(mean + OPTIMISM * error + np.log(arm.feasibility.chance(coded)))

    return Proposal(batch(arm, surrogate, bound, count, rng))


def toward_a_cliff(arm: Search, surrogate: Surrogate) -> Floats:
    """The winner, halfway to a cliff toward which the score is rising; or no point.

    The best rate is often just short of diverging, where a smooth surrogate expects a decline.
    """
    due = len(arm.tried.score) % HALVING == 0
    gains = sorted(brink_gains(surrogate, arm.winner), key=itemgetter(0)) if due else []
    if not gains or gains[-1][0] <= WORTH_HALVING * surrogate.noise_near_top:
        return arm.winner[:0]
    point = arm.narrowed.runnable(gains[-1][1])
    return np.compress(arm.region.distances(point, arm.tried.coded).min(axis=1) > 0, point, axis=0)
