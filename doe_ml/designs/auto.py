"""What `design: auto` picks: a screening design, or a small start for a refined study."""

from dataclasses import replace

import numpy as np

from doe_ml.designs.design import Design, affordable, check_size, counted, crossed
from doe_ml.designs.families.factorial import DEFAULT_LEVELS, factorial, grid_size
from doe_ml.designs.optimal.lattice import MOST_LISTED, constrained_columns, lattice
from doe_ml.designs.optimal.point_exchange import FLAT, Search
from doe_ml.designs.quality.model_matrix import ERROR_DF, parameters, second_order_terms
from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats, Range
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study
from doe_ml.study.terms import Coding
from doe_ml.study.trials import derive_seed

MODEST = 250  # candidates that a study without a budget may be given
MOST_LEVELS = 11
MOST_INTERACTION_COLUMNS = 300  # beyond this the search is slow, and no one of them counts much
EFFORT = 4e8

# Prior precisions, in units of one run's information.
INTERACTION = 1.0
SCARCE_INTERACTION = 24.0  # where the runs cannot estimate them all, they must not crowd the rest
SCARCE_SQUARE = 0.1  # where the runs cannot estimate every square, the slopes come first
GENEROUS = 55  # trials; with fewer, screening would cost much of the gain and settle little
SPARE_RUNS = 4  # beyond the main effects and squares, to estimate error
HYPERCUBES = 20  # the best spread of this many is used
POOL = (1000, 30_000)  # random points to fill up from; the second is for narrow constraints
START, START_PER_FACTOR = 4, 0.3  # the runs of a small start
STRETCH = 1.3  # of its hypercube, so that the outer runs reach the ends of the ranges


def auto(study: Study) -> Design:
    """Pick the design that suits the budget, and the refinement if one follows."""
    if study.refine:
        return _opening_design(study)
    most = affordable(study)
    # Where not even these fit, the budget check says what they cost.
    least = max(2, len(study.compared))
    return screening_design(study, None if most is None else max(most, least))


def screening_design(study: Study, most_candidates: int | None) -> Design:
    """The best plan for telling which factors matter, with at most this many candidates.

    A candidate is a point before contexts and replicates. None means that there is no budget.
    """
    most = MODEST if most_candidates is None else max(most_candidates, 1)
    levels = _factorial_levels(study, most, spend=most_candidates is not None)
    if levels is None:
        return _bayesian_design(study, most_candidates and most)
    design = factorial(study, levels)
    why = "is of modest size" if most_candidates is None else "fits the budget"
    return replace(design, reason=f"The full factorial {why}. {design.reason}")


def _factorial_levels(study: Study, most: int, spend: bool) -> int | None:
    """The levels to take from each range, or None where no factorial suits.

    With runs to `spend`, ranges get more levels for as long as too few are left for error.
    """
    space, chosen = study.space.choices, None
    ranges = [c for c, factor in enumerate(space.factors) if isinstance(factor.domain, Range)]
    first = study.design.levels or DEFAULT_LEVELS
    may_grow = spend and ranges and not study.design.levels
    for levels in range(first, 1 + (MOST_LEVELS if may_grow else first)):
        if grid_size(space, levels) > (max(most, MOST_LISTED) if space.constraints else most):
            break
        grid = space.grid(levels)
        if not 0 < len(grid) <= most:
            break
        coding = Coding(space, grid)
        wanted = {c: min(len(space.factors[c].domain.grid(levels)), 3) for c in ranges}
        if any(len(coding.levels[column]) < count for column, count in wanted.items()):
            continue  # the constraints have cut so much away that curvature would go unseen
        chosen = levels
        second_order = parameters(coding, coding.terms(1) + coding.terms(2))
        if len(grid) * len(study.seeds) - second_order >= ERROR_DF:
            break
    return chosen


def _bayesian_design(study: Study, runs: int | None) -> Design:
    """Main effects and squares are primary, and interactions potential (DuMouchel and Jones)."""
    space = study.space.choices
    check_size(study, runs or 1)
    rng = np.random.default_rng(derive_seed(study.seed, "design"))
    points = lattice(space, runs or 3 * len(space.factors) + ERROR_DF, rng, study.design.levels)
    coding = Coding(points.space, points.points)
    mains, squares, interactions = second_order_terms(coding)
    primary = parameters(coding, mains + squares)
    full = parameters(coding, mains + squares + interactions)

    why = "The full factorial does not suit the budget and the constraints"
    if not space.constraints:
        why = "The full factorial does not fit the budget"
    if runs is None:
        runs = min(full + max(ERROR_DF, full // 4), max(100, 2 * primary))
        why = "With no budget set, the full factorial is large or cut up by the constraints"
        if not space.constraints:
            why = f"With no budget set, the full factorial is large (over {MODEST} points)"
    priors = dict.fromkeys(mains, FLAT)
    priors |= dict.fromkeys(squares, FLAT if runs >= primary else SCARCE_SQUARE)
    if full - primary <= MOST_INTERACTION_COLUMNS:
        priors |= dict.fromkeys(interactions, INTERACTION if runs >= full else SCARCE_INTERACTION)
    coded = points.points
    if len(coded):
        compared = [c for c, factor in enumerate(space.factors) if factor.role == "compare"]
        free = [c for c, _ in squares if c not in compared and c not in constrained_columns(space)]
        coded = Search(points, coding, priors, compared, free).best(runs, EFFORT, rng)

    reason = f"{why}, so this is a Bayesian D-optimal design of {counted(len(coded), 'point')}. "
    effects = "main effect and curvature" if squares else "main effect"
    if len(coded) >= primary:
        reason += f"It is chosen to estimate every {effects}, and to show strong interactions."
    else:
        reason += (
            f"Estimating every {effects} takes {primary} points, "
            "so this can show only a few large effects."
        )
    return crossed(study, "optimal", points.space.decode(coded), reason)


def _opening_design(study: Study) -> Design:
    """A screening design where the budget is generous, and otherwise a small, spread start."""
    funds = affordable(study)
    least = _screening_runs(study)
    if funds is None:
        return screening_design(study, 3 * least)
    if funds * study.candidate_cost >= GENEROUS and 2 * least <= funds:
        design = screening_design(study, max(least, min(funds // 3, 6 * least)))
        return replace(design, reason=f"{design.reason} The rest of the budget is for refining.")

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
