"""Ways off a local optimum, for every other candidate once the search gains nothing."""

from dataclasses import replace

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import Proposal, batch
from doe_ml.refine.search import Search, guide
from doe_ml.study.domains import Floats
from doe_ml.surrogate.gp import Surrogate

STUCK = 10  # candidates without a gain
LAST_ROUNDS = 3  # are too few to follow up what is found
OPTIMISM = 4  # standard deviations of the upper confidence bound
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
