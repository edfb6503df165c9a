"""The curves that a built-in model learned, from the winner's own files."""

import json
from collections.abc import Iterator
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import COLOURS, MARKERS, Figure, Panel
from doe_ml.report.origin import Origin
from doe_ml.study.levels import spell

MOST_PANELS = 6
Lines = dict[str, tuple[list[float], list[float]]]  # by context


def learned_figures(origin: Origin | None) -> Iterator[Figure]:
    if origin is None or (origin.study.runner or {}).get("type") != "constrained":
        return
    contexts = [f.name for f in origin.study.space.factors if f.role == "context"]
    found: dict[str, Lines] = {}
    for settings, folder in origin.winners_files[: len(COLOURS)]:
        context = ", ".join(spell(settings[name]) for name in contexts if name in settings)
        try:
            curves = json.loads((folder / "curves.json").read_bytes())
        except (OSError, ValueError):  # a trial's files may be cleared away, or on another machine
            continue
        for name, curve in curves.items():
            found.setdefault(name, {})[context] = curve["values"], curve["prediction"]
    caption = "The mean prediction of one run of the best settings, as each input moves."
    panels = [
        Panel(
            partial(_draw, name, "prediction", lines, ", ".join(contexts)),
            f"Learned curve of {name}",
            3.3 if contexts else 2.7,
        )
        for name, lines in list(found.items())[:MOST_PANELS]
    ]
    yield Figure("learned-curves", "What the best model learned", caption, panels)


def _draw(name: str, height: str, lines: Lines, contexts: str, axes: Axes) -> None:
    entries: list[tuple[Artist, str]] = []
    for (context, (x, y)), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        ends = {"marker": marker, "markevery": [0, -1]} if contexts else {}
        entries.append((axes.plot(x, y, color=colour, **ends)[0], context))
    axes.set_xlabel(shared.label(name))
    axes.locator_params(axis="x", nbins=4)
    shared.response_axis(axes, height)
    if contexts:
        shared.legend(axes, entries, contexts)
