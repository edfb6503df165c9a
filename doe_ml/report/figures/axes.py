"""What the figures share: factors on axes in natural units, labels that fit, and thinning."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from math import ceil
from unicodedata import east_asian_width

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from doe_ml.secrets import printable
from doe_ml.study.domains import Categories, Floats, Ints, Ordered, Range
from doe_ml.study.levels import spell
from doe_ml.study.space import Factor, distinct_rows

MOST_TICKS = 16
MOST_DOTS = 600
LINE_OF_TICKS = 40  # characters that fit along a panel
ROW_HEIGHT = 0.24
CLIFF = 20  # margins; on an even scale, a larger change would hide those that are near the margin


def label(text: str, most: int = 34) -> str:
    """Fit text on one line. A long one loses its middle, as names differ most at their ends."""
    text = " ".join(printable(text).split())
    if any(east_asian_width(letter) in "WF" for letter in text):
        most = most * 3 // 5
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def labels(texts: Sequence[str], most: int) -> list[str]:
    """Shorten names by the start and end that all share, so that they stay distinct."""
    if len(texts) > 1 and max(map(len, texts)) > most:
        words = [re.split(r"(?<=[\W_])|(?=[\W_])", text) for text in texts]
        start = max(_shared_start(words) - 2, 0)
        end = _shared_start([one[start + 3 :][::-1] for one in words])
        texts = [
            "…" * bool(start) + "".join(one[start : len(one) - end]) + "…" * bool(end)
            for one in words
        ]
    return [label(text, most) for text in texts]


def folded(text: str, width: int) -> str:
    """Break text into two lines, if need be."""
    text = label(text, 2 * width)
    if label(text, width) == text:
        return text
    joints = [found.end() for found in re.finditer(r"[\W_]", text)]
    middle = len(text) // 2
    cut = min((at for at in joints if abs(at - middle) <= 4), default=middle)
    return f"{text[:cut].strip()}\n{text[cut:]}"


def natural(factor: Factor, coded: ArrayLike) -> Floats:
    """Turn coded values into places on the factor's axis."""
    if isinstance(factor.domain, Categories):
        return np.asarray(coded, dtype=float)
    return factor.domain.natural(coded)


def factor_axis(axis: Axis, factor: Factor, name: str, coded: Floats) -> None:
    """Set up a factor's axis, from the least of `coded` to the greatest."""
    domain, across = factor.domain, axis.axis_name == "x"  # type: ignore[attr-defined]
    axis.set_label_text(folded(name, 40 if across else 26))
    if isinstance(domain, Categories):
        _level_ticks(axis, coded, [spell(domain.level(one)) for one in coded])
        axis.axes.set_xlim(coded[0] - 0.5, coded[-1] + 0.5)
        return
    low, high = domain.natural([coded.min(), coded.max()])
    if domain.log:
        log_axis(axis, low, high)
    else:
        axis.set_major_locator(MaxNLocator(4, integer=isinstance(domain, Range) and domain.integer))
    if (
        isinstance(domain, Ordered)
        and len(domain.levels) <= 7
        and np.diff(domain.grid()).min() > 0.2
    ):
        levels = [x for x in domain.levels if low - 1e-9 * abs(low) <= x <= high + 1e-9 * abs(high)]
        axis.set_ticks(levels, [f"{x:.4g}" if x % 1 else f"{x:g}" for x in levels])


def log_axis(axis: Axis, low: float, high: float) -> None:
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    decades = np.log10(high / low)
    steps = (1.0,) if decades > 2.5 else (1.0, 3.0) if decades > 1.5 else (1.0, 2.0, 5.0)
    thinned = LogLocator(subs=steps, numticks=6 if len(steps) == 1 else 12)
    axis.set_major_locator(thinned if decades > 0.8 else MaxNLocator(4))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.6g}"))


def response_axis(axes: Axes, name: str) -> None:
    axes.set_ylabel(folded(name, 20))
    axes.locator_params(axis="y", nbins=5)
    axes.grid(axis="y")


def rows_axis(axes: Axes, names: Sequence[str], measure: str, most: int = 24) -> None:
    """Give each item a named row, the first on top."""
    axes.set_yticks(range(len(names)), labels(names, most))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=7)
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(label(measure, 28))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")


def rows_height(rows: int) -> float:
    return 0.9 + ROW_HEIGHT * max(rows, 2)


def legend(
    axes: Axes, entries: Sequence[tuple[Artist, str]], title: str | None = None, right: bool = False
) -> None:
    """Put the legend above the panel, where it hides nothing."""
    names = labels([name for _, name in entries], 30)
    axes.legend(
        [artist for artist, _ in entries],
        names,
        title=title and folded(title, 34),
        ncols=max(1, min(4, (LINE_OF_TICKS + 6) // (max(map(len, names)) + 5))),
        loc="lower right" if right else "lower left",
        bbox_to_anchor=(float(right), 1.04),
        alignment="left",
        borderaxespad=0,
        borderpad=0,
        columnspacing=1,
        handlelength=1.2,
        handletextpad=0.4,
        labelspacing=0.25,
    )


def thinned(x: Floats, y: Floats, most: int = MOST_DOTS) -> Ints:
    """Choose one point to draw from each cell of a grid, so that outliers stay."""
    kept = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    points, cells = np.column_stack([x, y])[kept], 128.0
    if len(kept) > most:
        points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300)
    while len(kept) > most:
        first = distinct_rows(np.floor(points * cells))[0]
        kept, points, cells = kept[first], points[first], cells * 0.8
    return kept


def _shared_start(lists: list[list[str]]) -> int:
    return len([*takewhile(lambda items: len(set(items)) == 1, zip(*lists, strict=False))])


def _level_ticks(axis: Axis, places: Floats, names: list[str]) -> None:
    step = ceil(len(places) / MOST_TICKS)
    names = labels(names[::step], 16)
    widest = max(len(a + b) / 2 for a, b in pairwise([*names, ""])) + 0.5
    if widest * len(names) <= LINE_OF_TICKS and "".join(names).isascii():
        axis.set_ticks(places[::step], names)
    else:
        axis.set_ticks(places[::step], names, rotation=40, ha="right", rotation_mode="anchor")
