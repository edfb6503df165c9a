"""The full factorial: every legal combination of levels, with conditional factors nested."""

import math

import numpy as np

from doe_ml.designs.design import Design, check_size, counted, crossed
from doe_ml.errors import StudyError
from doe_ml.study.domains import Range
from doe_ml.study.space import MAX_TRIALS, Space
from doe_ml.study.study import Study

DEFAULT_LEVELS = 3  # the fewest that show curvature


def factorial(study: Study, levels: int | None = None) -> Design:
    space = study.space.choices
    levels = levels or study.design.levels or DEFAULT_LEVELS
    size = grid_size(space, levels)
    if size > MAX_TRIALS or not space.constraints:
        check_size(study, size)
    coded = space.grid(levels)
    check_size(study, len(coded))
    reason = "Every combination of the factors' levels"
    if any(isinstance(factor.domain, Range) for factor in space.factors):
        reason += f", with {levels} levels from each range"
    reason += "."
    if space.parents:
        reason += " A conditional factor varies only within its branch."
    if len(coded) < size:
        reason += f" The constraints rule out {size - len(coded):,} of {counted(size, 'point')}."
    return crossed(study, "factorial", space.decode(coded), reason)


def grid_size(space: Space, levels: int = DEFAULT_LEVELS) -> int:
    """Count the points of `space.grid` before constraints, without building them."""
    counts = np.array([len(factor.domain.grid(levels)) for factor in space.factors], dtype=object)
    try:
        parents = Space(tuple(space.factors[column] for column in space.parents)).grid()
    except StudyError:  # the branches alone are past every limit
        return math.prod(counts)
    branches = np.zeros((len(parents), len(space.factors)))
    branches[:, space.parents] = parents
    sizes = np.ones(len(branches), dtype=object)
    for column in set(range(len(counts))) - set(space.parents):
        sizes[space.exists(column, branches)] *= counts[column]
    return int(sizes.sum())
