"""How the best was found: the response surface, the scores in order, and the Pareto front."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import MaxNLocator

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.contours import Contour, contours
from doe_ml.analysis.views.trials import history
from doe_ml.analysis.winner.pareto import Pareto
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, GREY, INK, ORANGE, RED, STAGES, Figure, Panel
from doe_ml.report.text.numbers import joined
from doe_ml.report.text.sentences import seed_is_ignored
from doe_ml.study.domains import Floats
from doe_ml.study.space import distinct_rows

MOST_TRIALS = 120  # more would hide the surface
LOG_SPAN = 100  # scores that differ by a larger factor, as diverged losses do, go on a log axis
BANDS = 8


def search_figures(findings: Findings) -> Iterator[Figure]:
    results = findings.workings.results
    if found := contours(findings):
        caption = (
            f"The predicted {findings.response}. "
            + "Lighter is better, and the bands may be narrower near the best. "
            * (len(found[0].columns) == 2)
            + "The optimum is that of the quadratic surface. "
            * any(one.optimum is not None for one in found)
            + "It is blank where trials failed or were pruned, or a constraint forbids. "
            * any(np.isnan(one.predictions).any() for one in found)
            + "Other factors are held at their best; the trials shown may differ in them."
            * (len(findings.workings.winner) > len(found[0].columns))
        )
        factors = results.space.choices.factors
        names = [joined([factors[column].name for column in one.columns]) for one in found]
        panels = [
            Panel(partial(_surface, findings, one), f"Surface over {name}", 3.3)
            for one, name in zip(found, names, strict=True)
        ]
        yield Figure("surface", "The response surface", caption.strip(), panels)
    if results.succeeded.sum() > 2 and (results.observational or results.searched):
        caption = (
            f"Trials are in the order of the {'plan' if findings.workings.study else 'table'}. "
            "The best single trial is partly luck, so it is not the score to quote."
            + " Each context is moved to the common mean."
            * (len(results.space.contexts) > 1)
        )
        panel = Panel(partial(_history, findings), "Scores in order", 3.2)
        yield Figure("progress", "Best score against trials", caption, [panel])
    if findings.pareto and findings.pareto.front:
        first, *others = findings.pareto.goals
        caption = "No other candidate beats these on one metric without losing on another."
        panels = [
            Panel(partial(_front, findings.pareto, other, first), f"{first} against {other}", 3)
            for other in others
        ]
        yield Figure("pareto", "The Pareto front", caption, panels)


def _surface(findings: Findings, one: Contour, axes: Axes) -> None:
    factors = [findings.workings.results.space.choices.factors[column] for column in one.columns]
    for axis, factor, grid in zip((axes.xaxis, axes.yaxis), factors, one.grid, strict=False):
        shared.factor_axis(axis, factor, factor.name, grid)
    x, *y = (shared.natural(factor, grid) for factor, grid in zip(factors, one.grid, strict=True))
    worked = np.isfinite(one.responses)
    if y:
        colours = "cividis" if findings.goal == "maximize" else "cividis_r"
        levels = _band_edges(findings, one.predictions)
        norm = BoundaryNorm(levels, 256)
        bands = axes.contourf(x, y[0], one.predictions.T, levels=levels, cmap=colours, norm=norm)
        bar = axes.figure.colorbar(bands, ax=axes, ticks=levels, format="%.6g", pad=0.04)
        bar.set_label(shared.label(findings.response, 26))
        trials = one.trials[worked][distinct_rows(one.trials[worked])[0]]
    else:
        axes.plot(x, one.predictions, color=BLUE)
        shared.response_axis(axes, findings.response)
        trials = np.column_stack([one.trials, one.responses])[worked]

    entries: list[tuple[Artist, str]] = []

    def mark(name: str, points: Floats, marker: str, size: float, colour: str) -> None:
        places = [shared.natural(f, coded) for f, coded in zip(factors, points.T, strict=False)]
        (dots,) = axes.plot(*places, *points.T[len(places) :], marker, clip_on=False, zorder=3)
        dots.set(markersize=size, color=colour, markeredgecolor=INK, markeredgewidth=0.6)
        entries.append((dots, name))

    def lifted(point: Floats) -> Floats:
        return np.append(point, [] if y else np.interp(point, one.grid[0], one.predictions))[None]

    mark(
        "trials", trials[shared.thinned(trials[:, 0], trials[:, 1], MOST_TRIALS)], "o", 3.5, "white"
    )
    if y and len(failed := np.unique(one.trials[~worked], axis=0)):
        mark("failed", failed[shared.thinned(failed[:, 0], failed[:, 1], MOST_TRIALS)], "x", 4, INK)
    if one.optimum is not None:
        mark("optimum", lifted(one.optimum), "X", 8, "white")
    if findings.best.settings:
        mark("best", lifted(one.winner), "*", 13, RED)
    shared.legend(axes, entries)


def _band_edges(findings: Findings, predictions: Floats) -> Floats:
    """Even steps; beside a cliff, steps that grow with the distance from the best."""
    low, high, margin = np.nanmin(predictions), np.nanmax(predictions), findings.margin or 0.0
    if not 0 < shared.CLIFF * margin < high - low:
        edges = np.asarray(MaxNLocator(BANDS, steps=[1, 2, 5, 10]).tick_values(low, high))
        step = edges[1] - edges[0]
    else:
        gaps, step = np.geomspace(margin, high - low, BANDS)[:-1], margin
        edges = high - gaps if findings.goal == "maximize" else low + gaps
    # The outer edges are rounded outward, and no further, as the metric may end there.
    unit = 10 ** np.floor(np.log10(step) + 1e-9)
    first, last = np.floor(low / unit), max(np.ceil(high / unit), np.floor(low / unit) + 1)
    return np.asarray(
        np.unique(np.clip([first, *np.round(edges / unit), last], first, last)) * unit
    )


def _history(findings: Findings, axes: Axes) -> None:
    results = findings.workings.results
    seen = history(results)
    number, entries = np.arange(1.0, len(seen.scores) + 1), list[tuple[Artist, str]]()
    shared.response_axis(axes, findings.response)
    low, high = np.nanmin(seen.scores), np.nanmax(seen.scores)
    if log := 0 < low * LOG_SPAN < high and not results.maximize:
        shared.log_axis(axes.yaxis, low, high)
    shown = shared.thinned(number, np.log(seen.scores) if log else seen.scores)
    for stage, (colour, marker) in STAGES.items():
        if len(rows := shown[results.stage[shown] == stage]):
            dots = axes.plot(number[rows], seen.scores[rows], marker, color=colour, ms=2.8, mew=0)
            entries.append((dots[0], "trials" if results.observational else stage))
    line = axes.step(number, seen.best, where="post", color=ORANGE, linewidth=1.8)
    entries.append((line[0], "best trial"))
    if confirmed := findings.best.confirmed:
        name = "repeated" if seed_is_ignored(findings) else "confirmed"
        entries.append((axes.axhline(confirmed.mean, color=INK, ls=":", lw=1), name))
    axes.set_xlabel("trial")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    shared.legend(axes, entries)


def _front(pareto: Pareto, across: str, up: str, axes: Axes) -> None:
    x, y = (np.array([one.metrics[name] for one in pareto.front]) for name in (across, up))
    meets = np.array([one.meets_requirements for one in pareto.front])
    shared.response_axis(axes, up)
    axes.locator_params(axis="x", nbins=4)
    if 0 < x.min() * LOG_SPAN < x.max():
        shared.log_axis(axes.xaxis, x.min(), x.max())
    if len(pareto.goals) == 2:
        axes.step(x, y, where="pre", color=GREY, linewidth=1)
    shown, entries = shared.thinned(x, y), list[tuple[Artist, str]]()
    for name, wanted, look in (("on the front", True, "o"), ("misses a requirement", False, "x")):
        if len(rows := shown[meets[shown] == wanted]):
            entries.append(
                (axes.plot(x[rows], y[rows], look, color=BLUE if wanted else RED)[0], name)
            )
    better = "higher" if pareto.goals[across] == "maximize" else "lower"
    axes.set_xlabel(f"{shared.label(across, 22)} ({better} is better)")
    shared.legend(axes, entries)
