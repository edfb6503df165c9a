"""A figure as a value, and how it becomes SVG or PDF."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from math import ceil
from typing import Any, Literal

import matplotlib
from matplotlib import figure as mpl
from matplotlib.axes import Axes
from matplotlib.layout_engine import TightLayoutEngine

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers differ as well.
BLUE, ORANGE, GREEN, RED, PINK, SKY = COLOURS = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9",
)  # fmt: skip
GREY, INK = "#8A9099", "#1C2430"
MARKERS = "os^Dv<"
STAGES = {
    "design": (GREY, "o"),
    "refine": (BLUE, "s"),
    "probe": (PINK, "D"),
    "confirm": (GREEN, "^"),
}

PANEL_WIDTH = 3.9  # inches; it is read at about its own size on a phone
PANELS_IN_A_ROW = 3
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # placing it automatically costs a layout of its own
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "grid.color": "#E6E8EB",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "lines.markersize": 4.5,
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "svg.fonttype": "none",  # so the browser sets the text, in any script
    "svg.hashsalt": "doe",
    "pdf.fonttype": 42,  # journals refuse Type 3
}


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes], None]
    label: str  # for readers who cannot see it
    height: float = 2.7


@dataclass(frozen=True)
class Figure:
    """A page lays the panels out to fit its width; a file has them in one grid."""

    name: str  # of its files
    title: str
    caption: str
    panels: Sequence[Panel]


def leading(shown: int, count: int, things: str) -> str:
    """The end of a caption, where the figure has room for only some."""
    return f" These are the leading {shown} of {count} {things}." if shown < count else ""


def render(panels: Sequence[Panel], kind: Literal["svg", "pdf"]) -> bytes:
    """Draw panels to the same bytes every time, whatever the user's matplotlib settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        across = 2 if len(panels) == 4 else min(len(panels), PANELS_IN_A_ROW)
        down = ceil(len(panels) / across)
        sheet = mpl.Figure((across * PANEL_WIDTH, down * max(one.height for one in panels)))
        for place, panel in enumerate(panels, start=1):
            panel.draw(sheet.add_subplot(down, across, place))
        # Run by hand, the layout spares savefig a rehearsal of the whole drawing.
        TightLayoutEngine(pad=0.6, h_pad=1.5, w_pad=1.5).execute(sheet)
        undated = {"Date": None} if kind == "svg" else {"CreationDate": None}
        sheet.savefig(content := BytesIO(), format=kind, metadata={"Creator": None, **undated})
    return content.getvalue()
