"""The classical loop: fit a second-order surface, and run its optimum.

Box and Wilson (1951). The points that the fit still needs are added around a centre, each chosen
to make the design most nearly D-optimal.
"""

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.refine.evidence import Evidence
from doe_ml.refine.search import best_point
from doe_ml.study.domains import Floats
from doe_ml.study.terms import Coding

RADIUS = 0.5  # of the added points around the centre, in coded units
RIDGE = 1e-6  # a term that the points cannot estimate is left at 0
SAME = 0.02  # an optimum this near to a tried point has been run already
NEIGHBOURS = 600
MOST_COLUMNS = 1000  # beyond this no budget pays for the interactions, so they are left out


def propose_classically(
    region: Region, tried: Evidence, centre: Floats, count: int, left: int, rng: np.random.Generator
) -> tuple[Floats, bool]:
    """Up to `count` points, and whether the surface could be fitted.

    `centre` is one coded point. With the last of the `left` candidates, it runs the optimum of
    whatever surface it has.
    """
    near = region.runnable(_around(region, centre, rng))
    worked = tried.take(tried.worked)
    coding = Coding(region.space, np.vstack([near, worked.coded]))
    terms = [term for term in coding.terms(1) + coding.terms(2) if set(term) <= set(region.free)]
    if sum(map(coding.width, terms)) > MOST_COLUMNS:
        terms = [term for term in terms if len(set(term)) == 1]
    model = coding.matrix(terms, worked.coded)
    doubt = np.linalg.inv(model.T @ model + RIDGE * np.eye(model.shape[1]))
    slopes = doubt @ (model.T @ (worked.score - worked.score.mean()))

    def on_good_ground(coded: Floats) -> Floats:
        return tried.worked[region.distances(coded, tried.coded).argmin(axis=1)].astype(float)

    def height(coded: Floats) -> Floats:
        return np.where(on_good_ground(coded), coding.matrix(terms, coded) @ slopes, -np.inf)

    near = near[region.distances(near, tried.coded).min(axis=1) > 0]
    rows, usable = coding.matrix(terms, near), on_good_ground(near)
    # The variance of a prediction is about 1 / RIDGE where the fit lacks a term that it needs.
    variance = ((rows @ doubt) * rows).sum(axis=1)
    fitted = bool((variance * usable).max(initial=0) < 1e-3 / RIDGE)

    points = np.empty((0, centre.shape[1]))
    anchors = worked.coded[np.argsort(-worked.score)[:5]]
    if fitted or left <= count:
        optimum = best_point(region, height, anchors, tried.coded, rng)
        if optimum is not None and region.distances(optimum, tried.coded).min() > SAME**2:
            points = optimum
            usable *= region.distances(near, optimum)[:, 0] > 0
    while len(points) < count:
        if usable.any():
            row = int(np.argmax(variance * usable))
            point, usable[row], pull = near[[row]], 0, doubt @ rows[row]
            doubt = doubt - np.outer(pull, pull) / (1 + variance[row])
            variance = variance - (rows @ pull) ** 2 / (1 + variance[row])
        elif (
            other := best_point(region, height, anchors, np.vstack([tried.coded, points]), rng)
        ) is None:
            break
        else:
            point = other
        points = np.vstack([points, point])
    return points, fitted


def _around(region: Region, centre: Floats, rng: np.random.Generator) -> Floats:
    """Points of a three-level grid at the centre, moved inside the ranges, in every branch."""
    anywhere = region.spread(rng.random((NEIGHBOURS, centre.shape[1])))
    middle = np.clip(np.nan_to_num(centre), RADIUS - 1, 1 - RADIUS)
    grid = middle + RADIUS * rng.integers(-1, 2, anywhere.shape)
    # A factor with few values may have no three within the radius, so it takes any of them.
    few = [len(factor.domain.grid(9)) < 7 for factor in region.space.factors]
    return region.settle(np.where(region.numeric & ~np.array(few), grid, anywhere))
