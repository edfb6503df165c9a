"""Warnings for an optimum that presses on the edge of a range."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from doe_ml.analysis.winner.winner import Arm
from doe_ml.results.results import Note
from doe_ml.study.domains import Floats, Ordered, Range
from doe_ml.study.levels import spell, spell_settings

AT_EDGE = 0.95  # in coded units
INWARD = 0.5  # a step back from the edge, in coded units, which must cost something:
COST = 0.25  # this part of the margin


def edge_notes(
    arm: Arm, columns: Iterable[int], score: Callable[[Floats], Floats], margin: float
) -> Iterator[Note]:
    """Warn of each column whose best value ends its range, where the fitted `score` still rises."""
    winner, space = arm.winner, arm.region.space
    for column in columns:
        factor, coded = space.factors[column], winner[0, column]
        domain, grid = factor.domain, factor.domain.grid(9)
        if not isinstance(domain, Range | Ordered) or column in space.parents or len(grid) < 3:
            continue
        if not abs(coded) >= AT_EDGE:
            continue
        inward, inner = winner.copy(), grid[1:-1]
        inward[0, column] = inner[np.abs(inner - coded * (1 - INWARD)).argmin()]
        here, there = score(np.vstack([winner, inward]))
        if here - there > COST * margin and (advice := beyond(domain, upward=coded > 0)):
            where = f" for {spell_settings(arm.level)}" if arm.level else ""
            yield Note(
                "edge",
                f"The best {factor.name}{where} presses on the {'upper' if coded > 0 else 'lower'} "
                f"edge of its range, so a better value may lie beyond. If it can go on, {advice}.",
            )


def beyond(domain: Range | Ordered, upward: bool) -> str | None:
    """What to try: a range as wide as before and centred on the edge, or a list's next level.

    None if nothing lies beyond.
    """
    edge = 1.0 if upward else -1.0
    inner, outer = domain.natural([0, 2 * edge]).tolist()
    end = domain.level(edge)
    if isinstance(domain, Ordered):
        third, second, last = domain.natural(domain.grid()[:: int(edge)][-3:]).tolist()
        by_ratio = min(third, last) > 0 and (domain.log or math.isclose(second**2, third * last))
        inner, outer = second, last**2 / second if by_ratio else 2 * last - second
        outer = float(f"{outer:.12g}")
    if outer <= 0 < end:
        outer = end / 10  # a setting that is positive usually has to be
    elif 0 < end < 1 <= outer and not domain.log:
        outer = 1 - (1 - end) / 10  # and one below 1, such as a momentum, has to stay there
    if isinstance(end, int):
        inner, outer = round(inner), math.ceil(outer) if upward else math.floor(outer)
        outer = max(outer, min(end, 1)) if end >= 0 and not upward else outer
    else:
        step = min(abs(end - inner), abs(end - outer)) if outer < 1 else abs(end - inner)
        digits = 2 + max(math.ceil(math.log10(abs(end / step) or 1)), 0)
        inner, outer = (float(f"{value:.{digits}g}") for value in (inner, outer))
    if outer == end:
        return None
    if isinstance(domain, Ordered):
        return f"add the level {spell(outer)}"
    low, high = sorted([inner, outer])
    return f"try low: {spell(low)}, high: {spell(high)}"
