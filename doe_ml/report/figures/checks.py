"""Whether to trust the rest: where trials failed, and the residuals."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.trials import (
    FailureRates,
    ResidualPoints,
    failure_rates,
    residual_points,
)
from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import BLUE, GREY, RED, Figure, Panel
from doe_ml.study.domains import Floats
from doe_ml.study.space import Factor
from doe_ml.study.terms import column_label

MOST_FAILURE_PANELS = 3
FEWEST_RESIDUAL_DF = 3


def check_figures(findings: Findings) -> Iterator[Figure]:
    results, modelled = findings.workings.results, findings.workings.designed
    if findings.trials.failed and findings.trials.used:
        space = results.space
        found = {column: failure_rates(results, column) for column in range(len(space.factors))}
        varied = [c for c, one in found.items() if len(one.rates) > 1 and one.rates.any()]
        top = max((found[column].rates.max() for column in varied), default=1)
        panels = [
            Panel(partial(_failures, space.factors[c], name, found[c], top), f"Failures by {name}")
            for c in sorted(varied, key=lambda c: -_unevenness(found[c]))[:MOST_FAILURE_PANELS]
            for name in [column_label(space, c)]
        ]
        caption = (
            f"{findings.trials.failed:,} of {len(results.response):,} trials failed or gave no "
            "number. The factors along which they are spread most unevenly come first."
        )
        yield Figure("failures", "Where trials failed", caption, panels)
    if modelled and (fit := modelled.tabled).rss and fit.df >= FEWEST_RESIDUAL_DF:
        points = residual_points(fit)
        caption = (
            "What the ANOVA's model leaves unexplained, in standard deviations. All is well if the "
            "first cloud has no shape and the second follows its line."
            + " Crowded points are thinned."
            * (len(points.fitted) > shared.MOST_DOTS)
        )
        panels = [
            Panel(partial(_against_fitted, points, findings.response), "Residuals against the fit"),
            Panel(partial(_against_normal, points), "Normal plot of the residuals"),
        ]
        yield Figure("residuals", "Residuals", caption, panels)


def _unevenness(one: FailureRates) -> float:
    """The rates' chi-square for each degree of freedom, up to a factor."""
    mean = np.average(one.rates, weights=one.trials)
    return float(one.trials @ (one.rates - mean) ** 2 / mean / (len(one.rates) - 1))


def _failures(factor: Factor, name: str, found: FailureRates, top: float, axes: Axes) -> None:
    shared.factor_axis(axes.xaxis, factor, name, found.coded)
    x = shared.natural(factor, found.coded)
    axes.vlines(x, 0, found.rates, color=RED, linewidth=2)
    axes.plot(x, found.rates, "o", color=RED, clip_on=False)
    shared.response_axis(axes, "trials that failed")
    axes.set_ylim(0, min(1.05 * top, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.05 else None))


def _against_fitted(points: ResidualPoints, response: str, axes: Axes) -> None:
    axes.axhline(0, color=GREY, linewidth=1)
    _dots(axes, points.fitted, points, f"fitted {shared.label(response)}")


def _against_normal(points: ResidualPoints, axes: Axes) -> None:
    axes.axline((0, 0), slope=1, color=GREY, linewidth=1)
    _dots(axes, points.expected, points, "expected of normal noise")


def _dots(axes: Axes, x: Floats, points: ResidualPoints, name: str) -> None:
    shown = shared.thinned(x, points.standardized)
    axes.plot(x[shown], points.standardized[shown], "o", color=BLUE, ms=3.2, mew=0, alpha=0.7)
    shared.response_axis(axes, "residual")
    axes.set_xlabel(name)
    axes.locator_params(axis="x", nbins=4)
