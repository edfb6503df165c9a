"""What `design: auto` picks: a screening design, or the opening of a refined study."""

from dataclasses import replace

import numpy as np

from doe_ml.designs.design import Design, affordable, check_size, counted, crossed
from doe_ml.designs.families.factorial import DEFAULT_LEVELS, factorial, grid_size
from doe_ml.designs.opening import opening
from doe_ml.designs.optimal.lattice import MOST_LISTED, constrained_columns, lattice
from doe_ml.designs.optimal.point_exchange import FLAT, PointExchange
from doe_ml.designs.quality.model_matrix import ERROR_DF, parameters, second_order_terms
from doe_ml.study.domains import Range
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
SPARE_RUNS = 4  # beyond the main effects and squares, to estimate error


def auto(study: Study) -> Design:
    """Pick the design that suits the budget, and the refinement if one follows."""
    if study.refine:
        return _opening_design(study)
    most = affordable(study)
    # Where not even these fit, the budget check says what they cost.
    least = max(2, len(study.space.compared))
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
        coded = PointExchange(points, coding, priors, compared, free).best(runs, EFFORT, rng)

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
    """Spread points for the surrogate, unless a screening design is both affordable and of use.

    It is of use to the classical loop, and where it runs every combination that there is.
    """
    funds, least, space = affordable(study), _screening_runs(study), study.space.choices
    most = 3 * least if funds is None else max(least, min(funds // 3, 6 * least))
    listed = not any(isinstance(factor.domain, Range) for factor in space.factors)
    classical = study.refine and study.refine.method == "quadratic"
    if (classical or (listed and grid_size(space, 3) <= most)) and (
        funds is None or 2 * most <= funds
    ):
        design = screening_design(study, most)
        return replace(design, reason=f"{design.reason} The rest of the budget is for refining.")
    return opening(study, funds)


def _screening_runs(study: Study) -> int:
    """The candidates that it takes to test every main effect and curvature."""
    factors = study.space.choices.factors
    levels = [len(factor.domain.grid()) for factor in factors]
    columns = [min(n, 3) if f.numeric else n for f, n in zip(factors, levels, strict=True)]
    return 1 + sum(columns) - len(factors) + SPARE_RUNS
