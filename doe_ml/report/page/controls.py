"""The profiler as a page shows it: a labelled control for each factor, and the model's numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.profiler import Profiler, profiler
from doe_ml.secrets import printable
from doe_ml.study.levels import spell


@dataclass(frozen=True)
class Control:
    column: int
    name: str
    labels: list[str]  # one for each stop
    slider: bool


@dataclass(frozen=True)
class Controls:
    caption: str
    controls: list[Control]  # the most important first
    numbers: dict[str, Any]


def winners_profiler(findings: Findings) -> Profiler | None:
    space, modelled = findings.workings.results.space, findings.workings.designed
    winner = space.encode(space.cross([findings.workings.winner])[:1])[0]
    return profiler(modelled, winner) if modelled else None


def controls(findings: Findings) -> Controls | None:
    """Make the profiler's controls, set to the winner, or None without a model."""
    if (model := winners_profiler(findings)) is None:
        return None
    results, cells, found = findings.workings.results, model.fit.cells, []
    for column in (c for one in findings.factors for c in results.space.columns(one.name)):
        factor, stops = results.space.factors[column], model.stops[column]
        labels = [
            "average" if np.isnan(coded) else spell(factor.domain.level(coded, 12 if best else 3))
            for coded, best in zip(stops, np.arange(len(stops)) == model.start[column], strict=True)
        ]
        labels = list(map(printable, labels))
        found.append(
            Control(column, factor.name, labels, factor.numeric and not np.isnan(stops[0]))
        )
    caption = (
        f"Move a control to see the expected {findings.response}, with its 95% interval. These "
        f"are predictions of a model of {cells.rows:,} trials "
        f"(R² {1 - model.fit.rss / cells.total_ss:.2f}), not measurements."
        + " The interval holds on the one seed that was run."
        * ("seed" in results.blocks and cells.replicates == 1)
        + " Its weakest interactions are left out." * model.trimmed
        + " It spans the whole of the ranges, so near the best it is rougher than the scores above."
        * ("refine" in results.stage)
    )
    return Controls(caption, found, model.numbers())
