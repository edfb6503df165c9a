"""The errors that a user can cause. Each carries plain text and ends without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
