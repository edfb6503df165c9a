"""Which factors matter: penalties near the best settings, and shares of the variance."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from doe_ml.analysis.checks.pruning import PRUNED
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, GREY, INK, ORANGE, Figure, Panel, leading
from doe_ml.report.text.numbers import figure, joined
from doe_ml.study.domains import Floats

MOST_ROWS = 20
_VERDICTS = {"active": (BLUE, "o"), "undecided": (ORANGE, "D"), "negligible": (GREY, "s")}


def importance_figures(findings: Findings) -> Iterator[Figure]:
    if penalized := [one for one in findings.factors if one.penalty]:
        yield _penalties(findings, penalized)
    shares = [one for one in findings.factors if one.share is not None]
    if len(shares) > 1 and any(one.share for one in shares):
        yield _shares(findings, sorted(shares, key=lambda one: -(one.share or 0)))


def _penalties(findings: Findings, factors: list[Verdict]) -> Figure:
    shown, margin = factors[:MOST_ROWS], findings.margin or 0.0
    found = [(p.estimate, p.low, p.high) for one in shown if (p := one.penalty)]
    figures = np.array(found, dtype=float).T
    largest, unbounded = max(np.nanmax(figures), margin), np.flatnonzero(np.isnan(figures[2]))
    log = bool(0 < shared.CLIFF * margin < largest)

    def draw(axes: Axes) -> None:
        entries = _draw_rows(axes, shown, figures, f"penalty in {findings.response}")
        if log:
            _log_beyond(axes, margin, largest)
        axes.set_xlim(0, edge := largest * (1.6 if log else 1.12) or 1)
        for row in unbounded:
            colour = _VERDICTS[shown[row].verdict][0]
            axes.plot(
                [figures[1, row], edge], [row, row], ":>", c=colour, markevery=[1], clip_on=False
            )
        if margin:
            entries.append((axes.axvline(margin, color=INK, linestyle="--", linewidth=1), "margin"))
        shared.legend(axes, entries, right=True)

    contexts = findings.workings.results.space.context_names
    lacking = [one.name for one in findings.factors if not one.penalty and one.name not in contexts]
    fates = sorted({"are pruned" if shown[row].reason == PRUNED else "fail" for row in unbounded})
    caption = (
        f"The most that {findings.response} worsens when one factor alone leaves its best value, "
        f"with its 95% interval. The margin is {figure(margin, 3)}."
        + " Beyond it, the scale is logarithmic." * log
        + (
            f" An arrow means that trials {' or '.join(fates)} at some levels, so the loss has no "
            "upper limit."
        )
        * bool(fates)
        + leading(len(shown), len(factors), "factors")
        + (f" There is none for {joined(lacking)}." if lacking else "")
    )
    panel = Panel(draw, "Penalties", shared.rows_height(len(shown) + 2))
    return Figure("penalties", "What a wrong setting costs", caption, [panel])


def _log_beyond(axes: Axes, margin: float, largest: float) -> None:
    axes.set_xscale("symlog", linthresh=margin, linscale=0.5)
    powers = np.arange(np.ceil(np.log10(margin)), np.log10(1.6 * largest))
    axes.set_xticks([0, *10 ** powers[:: -(len(powers) // 5 + 1)][::-1]])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))


def _shares(findings: Findings, factors: list[Verdict]) -> Figure:
    shown = factors[:MOST_ROWS]
    caption = (
        f"Each factor's share of the variance of {findings.response} over the design, with its 95% "
        "interval. An interaction counts for each of its factors, so shares need not sum to 100%."
        + leading(len(shown), len(factors), "factors")
    )
    panel = Panel(partial(_draw_shares, shown), "Shares", shared.rows_height(len(shown) + 1))
    return Figure("shares", "How much each factor matters overall", caption, [panel])


def _draw_shares(factors: Sequence[Verdict], axes: Axes) -> None:
    figures = np.array([(f.share, f.share_low, f.share_high) for f in factors], dtype=float).T
    entries = _draw_rows(axes, factors, figures, "share of the variance")
    axes.set_xlim(0, min(axes.get_xlim()[1], 1.02))
    axes.xaxis.set_major_formatter(
        PercentFormatter(1, decimals=0 if axes.get_xlim()[1] > 0.08 else 1)
    )
    shared.legend(axes, entries, right=True)


def _draw_rows(
    axes: Axes, factors: Sequence[Verdict], figures: Floats, measure: str
) -> list[tuple[Artist, str]]:
    """`figures` holds the estimates, then the ends of their intervals. Gives a legend's entries."""
    entries: list[tuple[Artist, str]] = []
    for verdict, (colour, marker) in _VERDICTS.items():
        if rows := [row for row, one in enumerate(factors) if one.verdict == verdict]:
            estimate, low, high = figures[:, rows]
            axes.hlines(rows, low, high, color=colour, linewidth=2)
            dots = axes.plot(estimate, rows, marker, color=colour, clip_on=False)
            entries.append((dots[0], verdict))
    shared.rows_axis(axes, [one.name for one in factors], measure)
    return entries
