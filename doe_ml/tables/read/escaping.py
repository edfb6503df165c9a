"""How levels and text are written in the cells of a CSV file, and how they are read back."""

import json
import re
from typing import NoReturn

from doe_ml.study.levels import Level

# Apostrophes count as part of a formula's start, so that `unguard` can tell the guard from the
# text's own. Spreadsheets skip leading blanks, and some read the full-width signs too.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@－＝＋＠])")
_NEGATIVE_NUMBER = re.compile(r"-(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """The inverse of `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def write_level(level: Level) -> str:
    """Text as it is and other levels as JSON, but text in quotes where it would be misread.

    No level gives an empty cell, which is left to mean that the factor is absent.
    """
    if isinstance(level, str) and level and level == level.strip() and read_level(level) == level:
        return level
    return json.dumps(level, ensure_ascii=False)


def read_level(text: str) -> Level:
    """The inverse of `write_level`. Undo the guard first."""
    try:
        return json.loads(text, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return text


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no level, so it stays text")
