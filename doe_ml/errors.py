"""The errors that a user can cause, which end without a traceback, and phrases for messages."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_ERROR = 1000  # characters of a failure's cause that are stored; the log has the rest


class DoeError(Exception):
    """Bad input, or a refusal. The message says where, what, and what to try."""


class StudyError(DoeError):
    """The study cannot be planned as it is written."""


class RunnerError(DoeError):
    """The runner cannot work as it is set up, so no trial could succeed."""


class StoreError(DoeError):
    """A study's stored results cannot be read or written."""


class TableError(DoeError):
    """A table, or what was asked of it, cannot be understood."""


class TrialsFailedError(DoeError):
    """No trial has succeeded, so there is nothing to analyse."""


def suggestion(word: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest of `known`, or lists them where none is near."""
    names = {str(name).lower(): str(name) for name in known}
    if near := get_close_matches(str(word).lower(), names, n=1):
        return f"Did you mean {names[near[0]]}?"
    if not names:
        return "There are none to choose from."
    shown = list(names.values())[:20]
    return f"Choose from: {', '.join(shown)}{', ...' if len(names) > len(shown) else ''}."


def listing(items: Iterable[object], last: str = "and", limit: int = 8) -> str:
    """Join items as `a, b and c`. More than `limit` end in a count of the rest."""
    words = list(map(str, items))
    if len(words) > limit:
        words[limit - 1 :] = [f"{len(words) - limit + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
