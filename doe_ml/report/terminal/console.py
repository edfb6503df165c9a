"""What all terminal output shares. Users' text is never taken for markup or for control codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from doe_ml.secrets import conceal_logins

PIPED_WIDTH = 80
_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    on_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if on_terminal else PIPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def text(content: str, style: str = "") -> Text:
    return Text(_CONTROL_CODES.sub("?", conceal_logins(content)), style=style)


def bullets(items: Iterable[str]) -> Text:
    """Wrap sentences as a bulleted list, never breaking at a hyphen."""
    wrapper = TextWrapper(
        console().width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
    )
    # Logins go first, as a line break within one would hide it.
    return text("\n".join(wrapper.fill(conceal_logins(item)) for item in items))


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> Table:
    """Lay out `words` columns of text and then columns of figures, cutting nothing off."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        grid.add_column(text(header), justify="left" if index < words else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def print_json(value: Any) -> None:
    print(conceal_logins(json.dumps(value, allow_nan=False)))
