"""The design that `auto` opens a refined study with: how it splits the budget."""

import numpy as np

from doe_ml.designs.design import Design, affordable, counted, crossed
from doe_ml.designs.region import Region
from doe_ml.designs.screening import screening_design
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study
from doe_ml.study.trials import derive_seed

GENEROUS = 55  # trials; with fewer, screening would cost much of the gain and settle little
SPARE_RUNS = 4  # beyond the main effects and squares, to estimate error
HYPERCUBES = 20  # the best spread of this many is used
POOL = (1000, 30_000)  # random points to fill up from; the second is for narrow constraints
START, START_PER_FACTOR = 4, 0.3  # the runs of a small start
STRETCH = 1.3  # of its hypercube, so that the outer runs reach the ends of the ranges


def opening_design(study: Study) -> Design:
    """A screening design where the budget is generous, and otherwise a small, spread start."""
    funds = affordable(study)
    least = _screening_runs(study)
    if funds is None:
        return screening_design(study, 3 * least)
    if funds * study.candidate_cost >= GENEROUS and 2 * least <= funds:
        design = screening_design(study, max(least, min(funds // 3, 6 * least)))
        rest = " The rest of the budget is for refining."
        return Design(design.type, design.points, design.reason + rest)

    space = study.space.choices
    rng = np.random.default_rng(derive_seed(study.seed, "design"))
    regions = [Region.at(space, level) for level in study.compared]
    share = max(funds // len(regions), 1)
    runs = min(max(map(_start_runs, regions)), (share + 1) // 2)
    candidates = [one for region in regions for one in _start(study, region, runs, rng)]
    reason = (
        f"The budget is small for these factors, so the study opens with only "
        f"{counted(len(candidates), 'point')}, spread over the ranges, and spends the rest on "
        "refining. Expect most verdicts to stay undecided."
    )
    return crossed(study, "latin_hypercube", candidates, reason)


def _screening_runs(study: Study) -> int:
    """The candidates that it takes to test every main effect and curvature."""
    factors = study.space.choices.factors
    levels = [len(factor.domain.grid()) for factor in factors]
    columns = [min(n, 3) if f.numeric else n for f, n in zip(factors, levels, strict=True)]
    return 1 + sum(columns) - len(factors) + SPARE_RUNS


def _start_runs(region: Region) -> int:
    """A few runs, but enough to show every level of a categorical factor."""
    factors = [region.space.factors[column] for column in region.free]
    levels = [len(factor.domain.grid()) for factor in factors if not factor.numeric]
    return max([int(START + START_PER_FACTOR * len(factors)), *levels])


def _start(study: Study, region: Region, runs: int, rng: np.random.Generator) -> list[Settings]:
    """The baseline or the centre, then a Latin hypercube, mended where it is illegal."""
    space, width = region.space, len(region.space.factors)
    baseline = space.encode([study.baseline])
    centre = region.spread(np.full((1, width), 0.5))
    usable = ~np.isnan(baseline) & region.includes(baseline)
    first = np.where(usable, baseline, centre)

    def hypercube() -> Floats:
        slots = rng.permuted(np.tile(np.arange(runs)[:, None], width), axis=0)
        offsets = (slots + rng.random(slots.shape)) / runs - 0.5
        values = region.spread(np.clip(0.5 + offsets * np.where(region.numeric, STRETCH, 1), 0, 1))
        # The first point takes the place of the run that is nearest to it, factor by factor.
        nearest = np.abs(values - first).argmin(axis=0)
        values[nearest, np.arange(width)] = values[0].copy()
        return region.settle(np.vstack([first, values[1:]]))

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


def _fill(region: Region, points: Floats, pool: Floats, runs: int) -> Floats:
    """Add the points of the pool that are farthest from all the others."""
    while len(points) < runs and len(pool):
        apart = region.distances(pool, points).min(axis=1, initial=np.inf)
        if apart.max() == 0:
            break
        points = np.vstack([points, pool[apart.argmax()]])
    return points
