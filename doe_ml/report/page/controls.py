"""The profiler as a page shows it: a labelled control for each factor, and the model's numbers."""

from dataclasses import dataclass
from typing import Any

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.profiler import profiler
from doe_ml.secrets import printable
from doe_ml.study.levels import spell


@dataclass(frozen=True)
class Control:
    column: int  # in the space of choices; the contexts share one more, after the last
    name: str
    labels: list[str]  # one for each stop
    slider: bool


@dataclass(frozen=True)
class Controls:
    caption: str
    controls: list[Control]  # the most important first
    numbers: dict[str, Any]


def controls(findings: Findings) -> Controls | None:
    """Make the profiler's controls, set to the winner, or None without a model."""
    near, results, found = findings.workings.near_best, findings.workings.results, []
    if near is None or (model := profiler(near)) is None:
        return None
    for column in (c for one in findings.factors for c in model.space.columns(one.name)):
        factor = model.space.factors[column]
        labels = [printable(spell(factor.domain.level(coded))) for coded in model.stops[column]]
        found.append(Control(column, factor.name, labels, factor.numeric))
    contexts = ", ".join(results.space.context_names)
    if carried := model.contexts[1:]:
        labels = ["average", *(printable(", ".join(map(spell, c.values()))) for c in carried)]
        found.append(Control(len(model.stops), contexts, labels, slider=False))
    caption = (
        f"Move a control to see the expected {findings.response}, with its 95% interval. These "
        "are predictions of a Gaussian process that was fitted to the trials, not measurements."
        + " The interval holds on the one seed that was run."
        * ("seed" in results.blocks and not results.replicate.any())
        + f" They are averages over {contexts}." * bool(contexts and not carried)
    )
    return Controls(caption, found, model.numbers())
