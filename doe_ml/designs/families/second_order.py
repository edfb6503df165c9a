"""Designs for a second-order surface: central composite and Box-Behnken.

Both vary numbers around a centre. Each combination of the other factors gets a design of its
own, over the numbers that exist there.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from doe_ml.designs.design import Design, check_size, listed, option_error
from doe_ml.designs.families.factorial import grid_size
from doe_ml.designs.families.fractional import Fraction, smallest_fraction
from doe_ml.designs.families.two_level import has_centre, laid_out, textbook_design, unsuited
from doe_ml.designs.optimal.lattice import distinct
from doe_ml.study.domains import Floats
from doe_ml.study.space import Space
from doe_ml.study.study import Study

MOST_NUMBERS = 50  # their quadratic has 1,326 parameters

# Box and Behnken (1960) vary three factors at a time in these sizes, where pairs would cost more.
TRIPLES: dict[int, list[tuple[int, ...]]] = {
    6: [(0, 1, 3), (1, 2, 4), (2, 3, 5), (0, 3, 4), (1, 4, 5), (0, 2, 5)],
    7: [(3, 4, 5), (0, 5, 6), (1, 4, 6), (0, 1, 3), (2, 3, 6), (0, 2, 4), (1, 2, 5)],
}


def central_composite(study: Study) -> Design:
    levels = study.design.levels or 3
    if levels not in (3, 5):
        raise option_error(
            study, "levels", f"a ccd has 3 levels (faced) or 5 (inscribed), not {levels}."
        )

    def table(factors: int) -> Floats:
        cube = smallest_fraction(factors, resolution=5)
        check_size(study, cube.runs)
        # The axial points stay on the range's ends, and the cube shrinks to make it rotatable.
        shrink = 1 if levels == 3 else cube.runs**0.25
        axes = np.eye(factors)
        return np.vstack([cube.table() / shrink, -axes, axes, np.zeros(factors)])

    reason = (
        f"A {'face-centred' if levels == 3 else 'rotatable, inscribed'} central composite design: "
        "a two-level cube (from five factors, a fraction of resolution V or more), two points on "
        "each axis, and the centre. No point is outside a range."
    )
    return _in_each_branch(study, table, 1, reason)


def box_behnken(study: Study) -> Design:
    def table(factors: int) -> Floats:
        groups = TRIPLES.get(factors) or list(combinations(range(factors), 2))
        if factors < 3:  # a branch too small for such a design takes its three-level factorial
            groups += combinations(range(factors), 1)
        axes = np.eye(factors)
        edges = [Fraction(len(group)).table() @ axes[list(group)] for group in groups]
        return np.vstack([*edges, np.zeros(factors)])

    reason = (
        "A Box-Behnken design: a few factors at a time go to their ends while the others stay at "
        "the centre, so no run is at a corner."
    )
    return _in_each_branch(study, table, 3, reason)


def _in_each_branch(
    study: Study, table: Callable[[int], Floats], least: int, reason: str
) -> Design:
    space, table = study.space.choices, cache(table)
    numbers = [c for c, f in enumerate(space.factors) if has_centre(f) and c not in space.parents]
    others = [column for column in range(len(space.factors)) if column not in numbers]
    outer = Space(tuple(space.factors[column] for column in others))
    check_size(study, size := grid_size(outer))
    branches = np.zeros((size, len(space.factors)))
    branches[:, others] = outer.grid()
    present = [[c for c in numbers if not np.isnan(row[c])] for row in space.mask(branches)]
    if (most := max(map(len, present))) < least:
        raise unsuited(
            study, f"it needs {least} or more numeric factors with a centre, and there are {most}"
        )
    if most > MOST_NUMBERS:
        cause = f"it takes at most {MOST_NUMBERS} numeric factors, and there are {most}"
        raise unsuited(study, cause, instead="definitive")
    check_size(study, sum(len(table(len(columns))) if columns else 1 for columns in present))

    designs = []
    for branch, columns in zip(branches, present, strict=True):
        coded = laid_out(space, columns, table(len(columns)) if columns else np.zeros((1, 0)))
        coded[:, others] = branch[others]
        designs.append(coded)
    if size > 1:
        reason += f" It is run for each of the {size:,} combinations of {listed(outer.names)}."
    return textbook_design(study, distinct(space.mask(np.vstack(designs))), reason)
