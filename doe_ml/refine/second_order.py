"""The classical response-surface loop: fit a second-order surface, and run its optimum.

The points that the fit still needs are added around a centre. Each goes where the surface is
least certain, which is the step toward a D-optimal design.
"""

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import ANCHORS, Proposal
from doe_ml.refine.maximize import best_point
from doe_ml.refine.search import Search
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.terms import Coding, Term

RADIUS = 0.5  # of the added points around the centre, in coded units
NEIGHBOURS = 600  # the points that those are chosen from
RIDGE = 1e-6  # a term that the points cannot estimate is left at 0, with the variance 1 / RIDGE
SAME = 0.02  # an optimum this near to a tried point has been run already
STEPS = np.geomspace(0.5, 0.001, 12).tolist()  # of the search for the optimum, which ends finely
MOST_COLUMNS = 1000  # beyond this no budget pays for the interactions, so they are left out


def propose_second_order(
    arm: Search, centre: Floats, count: int, left: int, rng: np.random.Generator
) -> Proposal:
    """Propose `count` of the `left` candidates. The last round runs the fitted optimum."""
    region, tried = arm.narrowed, arm.tried
    worked = tried.take(tried.failed == tried.failed.min())
    near = region.runnable(_around(region, centre, rng))
    coding = Coding(region.space, np.vstack([near, worked.coded]))
    terms = _second_order(coding, region)
    model = coding.matrix(terms, worked.coded)
    covariance = np.linalg.inv(model.T @ model + RIDGE * np.eye(model.shape[1]))
    coefficients = covariance @ (model.T @ (worked.score - worked.score.mean()))

    def on_good_ground(coded: Floats) -> Mask:
        """Failed trials are left out of the fit, so it must be kept away from them."""
        return np.asarray(tried.worked[region.distances(coded, tried.coded).argmin(axis=1)])

    def fitted_score(coded: Floats) -> Floats:
        # Ground that is more likely than not to miss a requirement lies below all that is not.
        chance, fitted = arm.feasibility.chance(coded), coding.matrix(terms, coded) @ coefficients
        lowered = (np.log(chance) - 1) * (np.abs(coefficients).sum() + 1)
        return np.where(on_good_ground(coded), np.where(chance < 0.5, lowered, fitted), -np.inf)

    def optimum(taken: Floats) -> Floats:
        anchors = worked.coded[np.argsort(-worked.score)[:ANCHORS]]
        return best_point(
            region, fitted_score, anchors, np.vstack([tried.coded, taken]), rng, STEPS
        )

    def is_new(coded: Floats, known: Floats) -> Mask:
        return np.asarray(region.distances(coded, known).min(axis=1, initial=np.inf) > SAME**2)

    near = near[is_new(near, tried.coded) & on_good_ground(near)]
    rows = coding.matrix(terms, near)
    variance = ((rows @ covariance) * rows).sum(axis=1)
    estimable = bool(variance.max(initial=0) < 1e-3 / RIDGE)

    points = centre[:0]
    if estimable or left <= count:
        points = optimum(points)
        points = points[is_new(points, tried.coded)]
    unused = is_new(near, points)
    while len(points) < count:
        if unused.any():
            row = int(np.argmax(np.where(unused, variance, -np.inf)))
            point, unused[row], pull = near[[row]], False, covariance @ rows[row]
            covariance = covariance - np.outer(pull, pull) / (1 + variance[row])
            variance = variance - (rows @ pull) ** 2 / (1 + variance[row])
        elif not len(point := optimum(points)):
            break
        points = np.vstack([points, point])
    return Proposal(points, aimed=estimable)


def _second_order(coding: Coding, region: Region) -> list[Term]:
    terms = [term for term in coding.terms(1) + coding.terms(2) if set(term) <= set(region.free)]
    if sum(map(coding.width, terms)) > MOST_COLUMNS:
        return [term for term in terms if len(set(term)) == 1]
    return terms


def _around(region: Region, centre: Floats, rng: np.random.Generator) -> Floats:
    """Points of a three-level grid at the centre, moved inside the ranges, in every branch."""
    anywhere = region.spread(rng.random((NEIGHBOURS, centre.shape[1])))
    middle = np.clip(np.nan_to_num(centre), RADIUS - 1, 1 - RADIUS)
    grid = middle + RADIUS * rng.integers(-1, 2, anywhere.shape)
    # A factor with few values may have no three within the radius, so it takes any of them.
    many = np.array([len(factor.domain.grid(9)) >= 7 for factor in region.space.factors])
    return region.settle(np.where(region.numeric & many, grid, anywhere))
