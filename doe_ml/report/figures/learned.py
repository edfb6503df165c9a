"""The curves that a built-in model learned, from the files of the winner's trials."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from doe_ml.report.figures import axes as shared
from doe_ml.report.figures.figure import COLOURS, MARKERS, Figure, Panel
from doe_ml.report.page.origin import Origin
from doe_ml.study.domains import Floats
from doe_ml.study.levels import spell

MOST_PANELS = 6
Lines = dict[str, tuple[Floats, Floats]]  # x and y, by name


def _predictions(folder: Path) -> Lines:
    curves = json.loads((folder / "curves.json").read_bytes())
    return {name: (np.array(c["values"]), np.array(c["prediction"])) for name, c in curves.items()}


def _activations(folder: Path) -> Lines:
    """Of the inputs that survive pruning: the first layers' first, and the strongest first."""
    layers = json.loads((folder / "explanation.json").read_bytes())["layers"]
    ranked = sorted(
        (int(layer.rpartition(".")[2]), -one["strength"], layer, index, one["name"])
        for layer, found in layers.items()
        for index, one in enumerate(found["inputs"])
        if one["kept"]
    )
    lines = {}
    with np.load(folder / "curves.npz") as curves:
        for *_, layer, index, name in ranked[:MOST_PANELS]:
            # A KAN has a curve for each edge that leaves an input.
            edges = np.atleast_2d(curves[layer][..., index, :])
            lines[f"{name} (layer {layer})"] = curves["x"], edges[np.ptp(edges, axis=1).argmax()]
    return lines


_RUNNERS = {
    "constrained": (_predictions, "prediction", "The mean prediction as each input moves"),
    "karsein": (_activations, "activation", "The activations of the strongest inputs"),
}


def learned_figures(origin: Origin | None) -> Iterator[Figure]:
    if origin is None or (runner := (origin.study.runner or {}).get("type")) not in _RUNNERS:
        return
    read, y_label, what = _RUNNERS[runner]
    contexts = origin.study.space.context_names
    found: dict[str, Lines] = {}
    for settings, folder in origin.winners_files[: len(COLOURS)]:
        context = ", ".join(spell(settings[name]) for name in contexts if name in settings)
        # Some models have no curves, and a trial's files may be gone or cut short.
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            for name, line in read(folder).items():
                found.setdefault(name, {})[context] = line
    panels = [
        Panel(
            partial(_draw, name, y_label, lines, ", ".join(contexts)),
            f"Learned curve of {name}",
            3.3 if contexts else 2.4,
        )
        for name, lines in list(found.items())[:MOST_PANELS]
    ]
    caption = f"{what}, in one run of the best settings."
    yield Figure("learned-curves", "What the best model learned", caption, panels)


def _draw(name: str, y_label: str, lines: Lines, contexts: str, axes: Axes) -> None:
    entries: list[tuple[Artist, str]] = []
    for (context, (x, y)), colour, marker in zip(lines.items(), COLOURS, MARKERS, strict=False):
        drawn = axes.plot(x, y, color=colour, marker=marker if contexts else "", markevery=[0, -1])
        entries.append((drawn[0], context))
    axes.set_xlabel(shared.label(name, 40))
    axes.locator_params(axis="x", nbins=4)
    shared.response_axis(axes, y_label)
    if contexts:
        shared.legend(axes, entries, contexts)
