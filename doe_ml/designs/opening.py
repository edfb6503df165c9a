"""The points that a refined study opens with: a Latin hypercube that grows with the budget."""

import numpy as np

from doe_ml.designs.design import Design, counted, crossed
from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings
from doe_ml.study.space import Factor
from doe_ml.study.study import Study
from doe_ml.study.trials import derive_seed

OPENING = "latin_hypercube"
FEWEST, PER_FACTOR, MOST = 4, 0.3, 12  # runs; more would only delay the search
PART = 7  # of the budget: from 42 candidates on, no gap is wider than a sixth of a range
UNBUDGETED = 100  # the candidates that a study without a budget is expected to take
HYPERCUBES = 20  # the best spread of this many is used
POOL = (1000, 30_000)  # random points to fill up from; the second is for narrow constraints


def opening(study: Study, funds: int | None) -> Design:
    """Spread a few of the `funds` candidates evenly over each compared level's ranges."""
    rng = np.random.default_rng(derive_seed(study.seed, "design"))
    regions = [Region.at(study.space.choices, level) for level in study.space.compared]
    share = UNBUDGETED if funds is None else max(funds // len(regions), 1)
    wanted = max(*map(_fewest_runs, regions), min(1 + share // PART, MOST))
    runs = min(wanted, (share + 1) // 2)
    candidates = [one for region in regions for one in _start(study, region, runs, rng)]
    reason = (
        f"The study opens with {counted(len(candidates), 'point')}, spread over the ranges, and "
        "spends the rest on refining."
    )
    return crossed(study, OPENING, candidates, reason)


def is_opening(study: Study, family: str) -> bool:
    """Whether the study's design, which is of this family, came from `opening`."""
    return study.design.type == "auto" and family == OPENING


def _fewest_runs(region: Region) -> int:
    """A few runs, but enough to show every level of a categorical factor."""
    factors = [region.space.factors[column] for column in region.free]
    levels = [len(factor.domain.grid()) for factor in factors if not factor.numeric]
    return max([int(FEWEST + PER_FACTOR * len(factors)), *levels])


def _start(study: Study, region: Region, runs: int, rng: np.random.Generator) -> list[Settings]:
    """The baseline or the centre, then a Latin hypercube, mended where it is illegal."""
    space, width = region.space, len(region.space.factors)
    baseline = space.encode([study.baseline])
    centre = region.spread(np.full((1, width), 0.5))
    usable = ~np.isnan(baseline) & region.includes(baseline)
    first = np.where(usable, baseline, centre)

    columns = zip(space.factors, first[0], strict=True)
    others = region.spread(np.column_stack([_around(f, value, runs - 1) for f, value in columns]))

    def hypercube() -> Floats:
        return region.settle(np.vstack([first, rng.permuted(others, axis=0)]))

    def spacing(points: Floats) -> float:
        apart = region.distances(points, points)[np.triu_indices(len(points), 1)]
        return -float(np.sum(1 / (apart + 1e-3) ** 2))

    points = region.runnable(max((hypercube() for _ in range(HYPERCUBES)), key=spacing))
    for draws in POOL:
        if len(points) < runs:
            points = _fill(region, points, region.runnable(region.draw(draws, rng)), runs)
        if len(points):
            break
    found: list[Settings] = list(space.decode(points))
    exact = study.complete_baseline
    if exact is not None and region.includes(baseline)[0]:
        found[:1] = [exact]  # as the user wrote it, not rounded
    return found


def _around(factor: Factor, first: float, count: int) -> Floats:
    """So many places from 0 to 1, which with the coded value `first` cover a factor evenly."""
    if not factor.numeric:
        places = (np.arange(count + 1) + 0.5) / (count + 1)
        return np.delete(places, np.abs(factor.domain.from_unit(places) - first).argmin())
    place, below = (first + 1) / 2, np.arange(count + 1)
    steps = np.maximum(place / (below + 1e-9), (1 - place) / (count - below + 1e-9))
    low = np.linspace(0, place, steps.argmin(), endpoint=False)
    return np.append(low, np.linspace(1, place, count - len(low), endpoint=False))


def _fill(region: Region, points: Floats, pool: Floats, runs: int) -> Floats:
    """Add the points of the pool that are farthest from all the others."""
    while len(points) < runs and len(pool):
        apart = region.distances(pool, points).min(axis=1, initial=np.inf)
        if apart.max() == 0:
            break
        points = np.vstack([points, pool[apart.argmax()]])
    return points
