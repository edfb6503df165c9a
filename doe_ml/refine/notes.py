"""What refinement has to tell the reader."""

import math
from collections.abc import Iterator

import numpy as np

from doe_ml.refine.arm import Arm
from doe_ml.study.domains import Ordered, Range
from doe_ml.study.levels import spell, spell_settings
from doe_ml.study.results import Note

AT_EDGE = 0.95  # in coded units
INWARD = 0.5  # the step back from an edge that must cost something


def edge_notes(arm: Arm, tolerance: float) -> Iterator[Note]:
    """A note for each factor at an end of its range, where the fit still rises toward that end."""
    surrogate, winner, space = arm.surrogate, arm.winner, arm.region.space
    if surrogate is None:
        return
    for column in arm.region.free:
        factor, coded = space.factors[column], winner[0, column]
        domain = factor.domain
        if not isinstance(domain, Range | Ordered) or not abs(coded) >= AT_EDGE:
            continue
        grid = domain.grid(9)
        if column in space.parents or len(grid) < 3:
            continue
        inward = winner.copy()
        inward[0, column] = grid[np.abs(grid[1:-1] - coded * (1 - INWARD)).argmin() + 1]
        here, there = surrogate.natural(surrogate.predict(np.vstack([winner, inward]))[0].mean(0))
        if here - there > tolerance / 5 and (advice := _wider(domain, upward=coded > 0)):
            end = "upper" if coded > 0 else "lower"
            where = f" for {spell_settings(arm.level)}" if arm.level else ""
            yield Note(
                "edge",
                f"The best {factor.name}{where} presses on the {end} edge of its range, so a "
                f"better value may lie beyond. If it can go further, {advice}.",
            )


def _wider(domain: Range | Ordered, upward: bool) -> str | None:
    """A range of the same width centred on the edge, or None if there is nothing beyond."""
    edge = 1.0 if upward else -1.0
    inner, end, outer = domain.natural([0, edge, 2 * edge]).tolist()
    levels = domain.levels if isinstance(domain, Ordered) else [domain.level(edge)]
    whole = all(isinstance(level, int) for level in levels)
    if outer <= 0 < end:
        outer = end / 10  # a setting that is positive usually has to be
    if whole:
        inner, outer = (
            round(inner),
            math.ceil(outer) if upward else max(math.floor(outer), 1 if end > 0 else -math.inf),
        )
        if outer == round(end):
            return None
    else:
        digits = 2 + max(math.ceil(math.log10(abs(end / (outer - end)) or 1)), 0)
        inner, outer = (float(f"{value:.{digits}g}") for value in (inner, outer))
    if isinstance(domain, Ordered):
        return f"add the level {spell(outer)}"
    low, high = sorted([inner, outer])
    return f"try low: {spell(low)}, high: {spell(high)}"
