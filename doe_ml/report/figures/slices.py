"""Slices through the winner: the prediction along each factor, its safe range, and the trials."""

from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from doe_ml.analysis.effects.penalties import Trace
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.analysis.views.slices import Runs, runs_along, slice_along
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, GREEN, INK, RED, STAGES, Figure, Panel, leading
from doe_ml.study.domains import Floats

MOST_FACTORS = 9
MOST_RUNS = 60


def slices_figure(findings: Findings, name: str) -> Figure:
    """It has no panels where no factor can be moved from the winner."""
    near, results = findings.workings.near_best, findings.workings.results
    panels = [
        Panel(partial(_draw, near, one), f"Slice along {one.name}", 2.9)
        for one in findings.factors
        if near and one.name in near.traces
    ]
    caption = (
        f"The predicted {findings.response} as one factor leaves the best settings (the star), "
        "with its 95% interval, and the trials that differ from them in nothing else. Green marks "
        "the safe levels, whose loss is shown to stay within the margin, which is dashed. Each "
        "panel has its own scale."
        + " All are averaged over the contexts." * bool(results.space.context_names)
        + leading(MOST_FACTORS, len(panels), "factors")
    )
    return Figure(name, "What each factor does near the best", caption, panels[:MOST_FACTORS])


def _draw(near: NearBest, verdict: Verdict, axes: Axes) -> None:
    results, trace = near.predictor.results, near.traces[verdict.name]
    curve, runs = slice_along(near.predictor, trace), runs_along(near.predictor, trace)
    factor, x = trace.factor, shared.natural(trace.factor, curve.coded)
    shared.factor_axis(axes.xaxis, factor, factor.name, curve.coded)
    shared.response_axis(axes, results.metric)
    if factor.numeric:
        axes.fill_between(x, curve.low, curve.high, color=BLUE, alpha=0.16, linewidth=0)
        axes.plot(x, curve.mean, color=BLUE)
    else:
        axes.vlines(x, curve.low, curve.high, color=BLUE, alpha=0.3, linewidth=7)
        axes.plot(x, curve.mean, "_", color=BLUE, markersize=14, markeredgewidth=1.5)
    best = curve.mean[trace.centre]
    limit = best - near.margin * (1 if results.maximize else -1)
    axes.axhline(limit, color=INK, linestyle="--", linewidth=0.8)
    axes.plot(x[trace.centre], best, "*", color=RED, ms=11, mec=INK, mew=0.6, zorder=4)
    _draw_safe(axes, trace, verdict)
    if entries := _draw_runs(axes, trace, runs, results.observational):
        shared.legend(axes, entries)
    ends = np.concatenate([curve.low, curve.high])
    _set_scale(axes, np.concatenate([curve.mean, runs.response, [limit]]), ends)


def _draw_safe(axes: Axes, trace: Trace, verdict: Verdict) -> None:
    """A bar along the foot of the panel."""
    safe, foot = verdict.safe or [], {"transform": axes.get_xaxis_transform(), "color": GREEN}
    levels = list(safe.values()) if isinstance(safe, dict) else safe
    x = shared.natural(trace.factor, trace.factor.domain.code(levels))
    style = "-s" if isinstance(safe, dict) else "s"
    axes.plot(x, np.zeros(len(x)), style, lw=5, ms=4.5, clip_on=False, zorder=3, **foot)  # type: ignore[arg-type]


def _draw_runs(axes: Axes, trace: Trace, runs: Runs, table: bool) -> list[tuple[Artist, str]]:
    x, entries = shared.natural(trace.factor, runs.coded), list[tuple[Artist, str]]()
    shown = shared.thinned(runs.coded, runs.response, MOST_RUNS)
    for stage, (colour, marker) in STAGES.items():
        if len(rows := shown[runs.stage[shown] == stage]):
            dots = axes.plot(
                x[rows], runs.response[rows], marker, c=colour, ms=3.5, mew=0, zorder=3
            )
            entries.append((dots[0], "trials" if table else stage))
    if len(failed := np.unique(x[np.isnan(runs.response)])):
        foot = axes.get_xaxis_transform()
        dots = axes.plot(failed, np.full(len(failed), 0.07), "x", color=RED, transform=foot)
        entries.append((dots[0], "failed"))
    return entries


def _set_scale(axes: Axes, shown: Floats, ends: Floats) -> None:
    """Far from the trials an interval may be vast, so it can only triple the scale."""
    shown = shown[np.isfinite(shown)]
    if len(shown) and (span := np.ptp(shown)):
        ends = np.clip(ends[np.isfinite(ends)], shown.min() - span, shown.max() + span)
        low, high = np.quantile(np.concatenate([shown, ends]), [0, 1])
        axes.set_ylim(low - 0.08 * (high - low), high + 0.05 * (high - low))
