"""How the factors act: slices, main effects, interactions and the half-normal plot."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.curves import (
    MOST_LINES,
    Curve,
    interaction,
    interactions,
    main_effect,
    measured_means,
)
from doe_ml.analysis.views.slices import slices_by_context
from doe_ml.analysis.views.trials import half_normal_scores
from doe_ml.linear.lenth import Lenth
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, COLOURS, GREY, INK, MARKERS, Figure, Panel, leading
from doe_ml.report.figures.slices import MOST_FACTORS, slices_figure
from doe_ml.study.levels import spell
from doe_ml.study.space import Factor, Space
from doe_ml.study.terms import column_label

MOST_INTERACTIONS = 3
MOST_NAMED_EFFECTS = 8


def effect_figures(findings: Findings) -> Iterator[Figure]:
    """`main-effects` is always among them: the slices take that name where no averages hold."""
    results = findings.workings.results
    if len(np.unique(results.response[results.succeeded])) < 2:
        return
    means = {
        column: measured_means(results, column, results.stage != "confirm")
        for one in findings.factors
        for column in results.space.columns(one.name)
    }
    columns = [column for column, curve in means.items() if len(curve.coded) > 1]
    effects = {c: curve for c in columns[:MOST_FACTORS] if (curve := main_effect(findings, c))}
    if len(effects) == len(columns[:MOST_FACTORS]):
        yield slices_figure(findings, "slices")
        yield _main_effects(findings, effects, len(columns))
    elif (slices := slices_figure(findings, "main-effects")).panels:
        yield slices
    else:
        yield _main_effects(findings, {c: means[c] for c in columns[:MOST_FACTORS]}, len(columns))
    yield _interactions(findings) if findings.workings.designed else _by_context(findings)
    if findings.lenth:
        caption = (
            "Effects that are only noise follow the line. Those beyond Lenth's margin of error, "
            "which is dashed, are named."
        )
        panel = Panel(partial(_half_normal, findings.lenth), "Half-normal plot", 3.2)
        yield Figure("half-normal", "Half-normal plot of the effects", caption, [panel])


def _main_effects(findings: Findings, curves: dict[int, Curve], factors: int) -> Figure:
    results, space = findings.workings.results, findings.workings.results.space
    # One scale for all, or a negligible effect would look as steep as the largest.
    reach = [np.array([one.low, one.mean, one.high]) for one in curves.values()]

    def draw(column: int, axes: Axes) -> None:
        name = _with_branch(space, column)
        shared.factor_axis(axes.xaxis, space.factors[column], name, curves[column].coded)
        _draw_curve(axes, space.factors[column], curves[column])
        axes.update_datalim([(1, y) for f in (np.nanmin, np.nanmax) for y in map(f, reach)], False)
        shared.response_axis(axes, findings.response)

    intervals = any(np.isfinite(one.low).any() for one in curves.values())
    caption = (
        f"The measured {findings.response} at each level, averaged over the other factors"
        + (", with 95% intervals." if intervals else ".")
        + " The intervals take the replicates as given." * (intervals and results.seeds > 1)
        + leading(len(curves), factors, "factors")
    )
    panels = [Panel(partial(draw, c), f"Main effect of {column_label(space, c)}") for c in curves]
    return Figure("main-effects", "What each factor does on average", caption, panels)


def _interactions(findings: Findings) -> Figure:
    results, space = findings.workings.results, findings.workings.results.space

    def fitness_for_lines(column: int) -> tuple[bool, bool, bool, int]:
        factor = space.factors[column]
        count = len(measured_means(results, column, results.stage == "design").coded)
        few = factor.numeric or count <= MOST_LINES
        return few, factor.role != "context", not factor.numeric, -count

    # A study has contexts to ask whether the answer changes with them, so those are always drawn.
    pairs = [
        pair
        for pair, clear in interactions(findings).items()
        if clear or sum(space.factors[column].role == "context" for column in pair) == 1
    ]
    panels, predicted = list[Panel](), False
    for along, by in (sorted(pair, key=fitness_for_lines) for pair in pairs):
        room = len(panels) < MOST_INTERACTIONS and fitness_for_lines(by)[0]
        if room and (curves := interaction(findings, along, by)):
            panels.append(_lines(findings, along, by, curves))
            predicted |= any(curve.predicted.any() for curve in curves.values())
    caption = (
        "Means over the other factors. Where lines are not parallel, beyond any 95% intervals, the "
        "effect of one factor depends on the other."
        + " Solid points are measured, and hollow ones predicted." * predicted
        + leading(len(panels), len(pairs), "pairs")
    )
    return Figure("interactions", "How factors act together", caption, panels)


def _by_context(findings: Findings) -> Figure:
    """Without a design to average over, the leading factors' slices are drawn in each context."""
    near, space = findings.workings.near_best, findings.workings.results.space
    own, contexts = np.flatnonzero(~space.is_context), np.flatnonzero(space.is_context).tolist()
    traces = [near.traces[f.name] for f in findings.factors if near and f.name in near.traces]
    pairs = [(trace, by) for trace in traces for by in contexts][:MOST_INTERACTIONS]
    panels = [
        _lines(findings, int(own[trace.column]), by, curves)
        for trace, by in pairs
        if near and (curves := slices_by_context(near.predictor, trace, by))
    ]
    caption = (
        f"The predicted {findings.response} in each context, with 95% intervals, and the other "
        "factors at their best. Where lines are not parallel, the effect depends on the context."
    )
    return Figure("interactions", "How factors act in each context", caption, panels)


def _lines(findings: Findings, along: int, by: int, curves: dict[float, Curve]) -> Panel:
    space = findings.workings.results.space

    def draw(axes: Axes) -> None:
        factor, entries = space.factors[along], []
        coded = next(iter(curves.values())).coded
        shared.factor_axis(axes.xaxis, factor, _with_branch(space, along), coded)
        for line, (level, curve) in enumerate(curves.items()):
            drawn = _draw_curve(axes, factor, curve, line, 0.07 * (line - (len(curves) - 1) / 2))
            entries.append((drawn, spell(space.factors[by].domain.level(level))))
        shared.response_axis(axes, findings.response)
        shared.legend(axes, entries, column_label(space, by))

    return Panel(draw, f"{column_label(space, along)} by {column_label(space, by)}", 3.4)


def _draw_curve(
    axes: Axes, factor: Factor, curve: Curve, line: int = 0, dodge: float = 0.0
) -> Artist:
    x, colour, marker = shared.natural(factor, curve.coded), COLOURS[line], MARKERS[line]
    if factor.numeric and curve.predicted.any():
        axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.16, linewidth=0)
    else:
        x = x + dodge * (not factor.numeric)
        axes.vlines(x, curve.low, curve.high, color=colour, linewidth=1.8)
    width = 1.5 if factor.numeric else 0.5
    solid = np.flatnonzero(~curve.predicted).tolist()
    (drawn,) = axes.plot(x, curve.mean, color=colour, marker=marker, lw=width, markevery=solid)
    axes.plot(x[curve.predicted], curve.mean[curve.predicted], marker, c=colour, mfc="white", ms=3)
    return drawn


def _half_normal(lenth: Lenth, axes: Axes) -> None:
    effects = sorted(lenth.effects, key=lambda one: abs(one.effect))
    sizes, scores = np.abs([one.effect for one in effects]), half_normal_scores(len(effects))
    clear = sizes > lenth.me
    axes.plot([0, lenth.pse * scores[-1]], [0, scores[-1]], color=GREY, linewidth=1)
    axes.axvline(lenth.me, color=GREY, linestyle="--", linewidth=1)
    axes.plot(sizes[~clear], scores[~clear], "s", color=GREY, markersize=3.5)
    axes.plot(sizes[clear], scores[clear], "o", color=BLUE)
    axes.set(
        xlabel="size of the effect", ylabel="half-normal score", xlim=(0, None), ylim=(0, None)
    )
    axes.locator_params(nbins=5)
    ceiling = np.inf
    for index in np.flatnonzero(clear)[::-1][:MOST_NAMED_EFFECTS]:
        ceiling = min(scores[index], ceiling - 0.055 * scores[-1])  # so that names never overlap
        side = -1 if sizes[index] > 0.5 * sizes[-1] else 1
        axes.text(
            sizes[index] + side * 0.025 * sizes[-1],
            ceiling,
            shared.label(effects[index].term, 23),
            ha="right" if side < 0 else "left",
            va="center",
            color=INK,
            size=8,
        )


def _with_branch(space: Space, column: int) -> str:
    factor = space.factors[column]
    where = (f"{one.parent}={'|'.join(map(spell, one.levels))}" for one in factor.when)
    return f"{factor.name} ({', '.join(where)})" if factor.when else factor.name
