"""Which level is better: differences pair by pair, and ranks across data sets."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from doe_ml.analysis.effects.effects import Comparison
from doe_ml.analysis.effects.ranks import Ranking
from doe_ml.analysis.findings import Findings
from doe_ml.linear.distributions import ALPHA
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, GREY, INK, Figure, Panel
from doe_ml.study.levels import spell

MOST_PAIRS = 15
MOST_PANELS = 3


def comparison_figures(findings: Findings) -> Iterator[Figure]:
    order = {factor.name: place for place, factor in enumerate(findings.factors)}
    groups: dict[tuple[bool, str], list[Comparison]] = {}
    for one in sorted(findings.comparisons, key=lambda c: (not c.tuned, order.get(c.factor, 0))):
        if one.estimate is not None:
            groups.setdefault((one.tuned, one.factor), []).append(one)
    panels = []
    for (tuned, factor), pairs in groups.items():
        # A single pair says no more than the factor's main effect.
        if tuned or len(pairs) > 1:
            title = shared.label(factor, 16) + (", each tuned" if tuned else "")
            height = shared.rows_height(min(len(pairs), MOST_PAIRS) + 2)
            panels.append(
                Panel(partial(_pairs, findings, title, pairs), f"Levels of {factor}", height)
            )
    caption = (
        "The better level's lead, with its 95% interval; clear means after allowing for the number "
        "of pairs. Levels are averaged over the other factors"
        + (", unless marked as tuned." if any(tuned for tuned, _ in groups) else ".")
        + f" Only the {MOST_PAIRS} largest are drawn."
        * any(len(g) > MOST_PAIRS for g in groups.values())
    )
    yield Figure("comparisons", "Levels, pair by pair", caption, panels[:MOST_PANELS])

    panels = [
        Panel(
            partial(_ranks, one), f"Ranks of {one.factor}", shared.rows_height(len(one.levels) + 1)
        )
        for one in findings.ranks[:MOST_PANELS]
    ]
    caption = "Levels whose bars do not overlap differ, by Nemenyi's test at 5%."
    across = findings.ranks[0].across if findings.ranks else ""
    yield Figure("ranks", f"Ranks across {across}", caption, panels)


def _pairs(findings: Findings, title: str, pairs: list[Comparison], axes: Axes) -> None:
    pairs = sorted(pairs, key=lambda one: -abs(one.estimate or 0))[:MOST_PAIRS]
    found = np.array([(c.estimate, c.low, c.high, c.p_adjusted) for c in pairs], dtype=float)
    lead, low, high = found[:, :3].T * np.where(found[:, 0] < 0, -1, 1)
    spelt = list({spell(level): None for one in pairs for level in (one.a, one.b)})
    short = dict(zip(spelt, shared.labels(spelt, 13), strict=True))
    names, entries = [], list[tuple[Artist, str]]()
    for one, gap in zip(pairs, found[:, 0], strict=True):
        ahead = (gap >= 0) == (findings.goal == "maximize")
        levels = (one.a, one.b) if ahead else (one.b, one.a)
        names.append(" over ".join(short[spell(level)] for level in levels))
    for name, clear, colour, marker in (
        ("clear", True, BLUE, "o"),
        ("not clear", False, GREY, "s"),
    ):
        if len(rows := np.flatnonzero((found[:, 3] < ALPHA) == clear)):
            axes.hlines(rows, low[rows], high[rows], color=colour, linewidth=2)
            entries.append((axes.plot(lead[rows], rows, marker, color=colour)[0], name))
    axes.axvline(0, color=INK, linewidth=0.8)
    shared.rows_axis(axes, names, f"lead in {shared.label(findings.response, 14)}", most=60)
    axes.locator_params(axis="x", nbins=3)
    shared.legend(axes, entries, title, right=True)


def _ranks(ranking: Ranking, axes: Axes) -> None:
    order = np.argsort(ranking.mean_ranks, kind="stable")
    ranks, rows = np.array(ranking.mean_ranks)[order], np.arange(len(order))
    half = ranking.critical_difference / 2
    axes.hlines(rows, ranks - half, ranks + half, color=BLUE, linewidth=2)
    axes.plot(ranks, rows, "o", color=BLUE)
    shared.rows_axis(axes, [spell(ranking.levels[i]) for i in order], "mean rank (1 is best)")
    axes.locator_params(axis="x", integer=True, nbins=6)
    axes.set_title(shared.label(ranking.factor, 24))
