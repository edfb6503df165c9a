"""Which factors matter, and how: shares, main effects, interactions and the half-normal plot."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from doe_ml.analysis.effects.effects import interval_noises
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.analysis.views.curves import MOST_LINES, Curve, interaction, interactions, main_effect
from doe_ml.analysis.views.trials import half_normal_scores
from doe_ml.linear.error_terms import Noise
from doe_ml.linear.fit import Fit
from doe_ml.linear.lenth import Lenth
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, COLOURS, GREY, INK, MARKERS, ORANGE, Figure, Panel
from doe_ml.report.text.numbers import figure
from doe_ml.study.levels import spell
from doe_ml.study.space import Factor, Space
from doe_ml.study.terms import column_label

MOST_SHARES = 20
MOST_MAIN_EFFECTS = 9
MOST_INTERACTIONS = 3
MOST_NAMED_EFFECTS = 8
_VERDICTS = {"active": (BLUE, "o"), "undecided": (ORANGE, "D"), "negligible": (GREY, "s")}


def effect_figures(findings: Findings) -> Iterator[Figure]:
    modelled = findings.workings.designed
    if modelled is None or not modelled.fit.cells.total_ss:
        return
    if len(findings.factors) > 1:
        yield _shares(findings)
    noises = interval_noises(modelled)
    # Refinement's trials tilt an average toward the optimum, so they are used only where the
    # design alone is too small to show every curve.
    whole = modelled
    yield _main_effects(
        findings, whole.fit, noises if whole is modelled else interval_noises(whole)
    )
    yield _interactions(findings, modelled.fit, noises)
    if findings.lenth:
        caption = (
            "Effects that are only noise follow the line. Those beyond Lenth's margin of error, "
            "which is dashed, are named."
        )
        panel = Panel(partial(_half_normal, findings.lenth), "Half-normal plot", 3.2)
        yield Figure("half-normal", "Half-normal plot of the effects", caption, [panel])


def _shares(findings: Findings) -> Figure:
    shown = findings.factors[:MOST_SHARES]
    caption = (
        f"Each factor's share of the variance of {findings.response}, with its 95% interval. An "
        "interaction counts for each of its factors, so shares need not sum to 100%."
        + _leading(len(shown), len(findings.factors), "factors")
    )
    panel = Panel(partial(_draw_shares, shown), "Shares", shared.rows_height(len(shown) + 1))
    return Figure("shares", "How much each factor matters", caption, [panel])


def _draw_shares(factors: tuple[Verdict, ...], axes: Axes) -> None:
    entries: list[tuple[Artist, str]] = []
    for verdict, (colour, marker) in _VERDICTS.items():
        if rows := [row for row, one in enumerate(factors) if one.verdict == verdict]:
            found = [(f.share, f.share_low, f.share_high) for f in factors if f.verdict == verdict]
            share, low, high = np.array(found, dtype=float).T
            axes.hlines(rows, low, high, color=colour, linewidth=2)
            dots = axes.plot(share, rows, marker, color=colour, clip_on=False)
            entries.append((dots[0], verdict))
    shared.rows_axis(axes, [one.name for one in factors], "share of the variance")
    axes.set_xlim(0, min(axes.get_xlim()[1], 1.02))
    axes.xaxis.set_major_formatter(
        PercentFormatter(1, decimals=0 if axes.get_xlim()[1] > 0.08 else 1)
    )
    shared.legend(axes, entries, right=True)


def _main_effects(findings: Findings, fit: Fit, noises: list[Noise]) -> Figure:
    space, fitted = fit.cells.space, {column for term in fit.terms for column in term}
    columns = [c for one in findings.factors for c in space.columns(one.name) if c in fitted]
    columns = [c for c in columns if c < len(noises) and len(fit.model.coding.levels[c]) > 1]
    curves = {c: main_effect(fit, noises[c], c) for c in columns[:MOST_MAIN_EFFECTS]}
    curves = {c: curve for c, curve in curves.items() if np.isfinite(curve.mean).any()}
    # One scale for all, or a negligible effect would look as steep as the largest.
    reach = [one.mean + np.nan_to_num(one.half_width) * [[-1], [1]] for one in curves.values()]

    def draw(column: int, axes: Axes) -> None:
        name = _with_branch(space, column)
        shared.factor_axis(axes.xaxis, space.factors[column], name, curves[column].coded)
        _draw_curve(axes, space.factors[column], curves[column])
        axes.update_datalim([(1, y) for f in (np.nanmin, np.nanmax) for y in map(f, reach)], False)
        shared.response_axis(axes, findings.response)

    caption = (
        f"The fitted {findings.response} along each factor, averaged over the others, with 95% "
        f"intervals, from {fit.cells.rows:,} trials."
        + " The intervals take the replicates as given." * bool(fit.cells.blocks)
        + _leading(len(curves), len(columns), "factors")
    )
    panels = [Panel(partial(draw, c), f"Main effect of {column_label(space, c)}") for c in curves]
    return Figure("main-effects", "What each factor does", caption, panels)


def _interactions(findings: Findings, fit: Fit, noises: list[Noise]) -> Figure:
    space, levels = fit.cells.space, fit.model.coding.levels

    def fitness_for_lines(column: int) -> tuple[bool, bool, bool, int]:
        factor, count = space.factors[column], len(levels[column])
        few = factor.numeric or count <= MOST_LINES
        return few, factor.role != "context", not factor.numeric, -count

    def draw(along: int, by: int, curves: dict[float, Curve], axes: Axes) -> None:
        factor, entries = space.factors[along], []
        coded = next(iter(curves.values())).coded
        shared.factor_axis(axes.xaxis, factor, _with_branch(space, along), coded)
        for line, (level, curve) in enumerate(curves.items()):
            drawn = _draw_curve(axes, factor, curve, line, 0.07 * (line - (len(curves) - 1) / 2))
            value = space.factors[by].domain.level(level, 3)
            entries.append((drawn, figure(value) if isinstance(value, float) else spell(value)))
        shared.response_axis(axes, findings.response)
        shared.legend(axes, entries, column_label(space, by))

    # A study has contexts to ask whether the answer changes with them, so those are always drawn.
    pairs = [
        pair
        for pair, clear in interactions(findings).items()
        if clear or sum(space.factors[column].role == "context" for column in pair) == 1
    ]
    panels: list[Panel] = []
    for along, by in (sorted(pair, key=fitness_for_lines) for pair in pairs):
        if len(panels) < MOST_INTERACTIONS and fitness_for_lines(by)[0]:
            noise = Noise(noises[along].kind, noises[along].errors + noises[by].errors)
            if curves := interaction(fit, noise, along, by):
                name = f"{column_label(space, along)} by {column_label(space, by)}"
                panels.append(Panel(partial(draw, along, by, curves), name, 3.4))
    caption = (
        "Where lines are not parallel, beyond their 95% intervals, the effect of one factor "
        f"depends on the other.{_leading(len(panels), len(pairs), 'pairs')}"
    )
    return Figure("interactions", "How factors act together", caption, panels)


def _draw_curve(
    axes: Axes, factor: Factor, curve: Curve, line: int = 0, dodge: float = 0.0
) -> Artist:
    x, colour = shared.natural(factor, curve.coded), COLOURS[line]
    low, high = curve.mean - curve.half_width, curve.mean + curve.half_width
    if factor.numeric:
        axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
        every = 1 if len(x) <= 12 else len(x) - 1
        return axes.plot(x, curve.mean, color=colour, marker=MARKERS[line], markevery=every)[0]
    axes.vlines(x + dodge, low, high, color=colour, linewidth=1.8)
    return axes.plot(x + dodge, curve.mean, color=colour, marker=MARKERS[line], linewidth=0.5)[0]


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


def _leading(shown: int, count: int, things: str) -> str:
    return f" These are the leading {shown} of {count} {things}." if shown < count else ""
