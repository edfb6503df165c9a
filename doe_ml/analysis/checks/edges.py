"""Warnings for an optimum that presses on the edge of a range."""

import math
from collections.abc import Iterator

import numpy as np

from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.results.results import Note
from doe_ml.study.domains import Ordered, Range
from doe_ml.study.levels import spell

AT_EDGE = 0.95  # in coded units
INWARD = 0.5  # a step back from the edge, in coded units, which must cost something:
COST = 0.25  # this part of the margin


def edge_notes(near: NearBest) -> Iterator[Note]:
    """Warn of the active factors that are best at an end of their range, and still rise there."""
    pressing = []
    for name, one in near.traces.items():
        domain, coded = one.factor.domain, one.levels[one.centre]
        if not isinstance(domain, Range | Ordered) or one.nested or len(one.levels) < 3:
            continue
        if (
            abs(coded) < AT_EDGE
            or one.factor.role != "tune"
            or near.verdicts[name].verdict != "active"
        ):
            continue
        inward = 1 + np.abs(one.levels[1:-1] - coded * (1 - INWARD)).argmin()
        if one.loss[inward] > COST * near.margin and (advice := beyond(domain, upward=coded > 0)):
            pressing.append((name, "upper" if coded > 0 else "lower", advice))
    if len(pressing) == 1:
        name, side, advice = pressing[0]
        yield Note(
            "edge",
            f"The best {name} presses on the {side} edge of its range, so a better value may lie "
            f"beyond. If it can go on, {advice}.",
        )
    elif pressing:
        each = "; ".join(f"for {name} ({side} edge), {advice}" for name, side, advice in pressing)
        yield Note(
            "edge",
            f"The best values of {len(pressing)} factors press on the edges of their ranges, so "
            f"better ones may lie beyond. If they can go on: {each}.",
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
    if end == 0 or (
        end == 1 and upward and isinstance(end, float) and not domain.log and inner > 0
    ):
        return None  # a dropout, a decay or a fraction can go no further
    if outer <= 0 < end:
        outer = end / 10  # a setting that is positive usually has to be
    elif 0 < end < 1 <= outer and (not domain.log or end >= 0.5):
        outer = 1 - (1 - end) / 10  # and one below 1, such as a momentum, has to stay there
    if isinstance(end, int):
        inner, outer = round(inner), (math.ceil if upward else math.floor)(round(outer, 6))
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
