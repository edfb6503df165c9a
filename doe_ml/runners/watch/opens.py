"""The files in the study's folder that a Python process opens, as its audit hook tells of them.

A trial's own program loads this file too, in whatever Python it has. So it imports nothing of doe,
and keeps to the syntax of Python 3.8.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from stat import S_ISREG
from typing import Any

MOST_FILES = 2000  # of one trial; a data set may be a million images
MOST_IN_A_FOLDER = 100

_EVENTS = frozenset(("open", "os.rename", "os.remove"))
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python[\d.]+|doe_ml)/")
# Hidden files, stores, logs, caches and trackers' folders.
_NO_INPUT = re.compile(
    r"(^|/)(\.|([^/]*[_.-])?(logs?|caches?|doe|egg-info|dist-info)/|(wandb|mlruns)/)"
    r"|\.(log|lock|tmp|pid|cache)$"
)
_COMPILED = re.compile(r"__pycache__/([^/.]+)\.[^/]*pyc$")
_QUOTES_SOURCE = ("/tokenize.py", "/linecache.py")  # for a warning or a traceback


def stamp(path: str) -> tuple[int, int] | None:
    """When a file last changed, in nanoseconds, and its size. None unless it is a plain file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return (status.st_ctime_ns, status.st_size) if S_ISREG(status.st_mode) else None


def input_name(path: str, folder: str) -> str | None:
    """An absolute path's name within the folder, if the file may be an input of trials."""
    prefix = folder.rstrip("/") + "/"
    if not path.startswith(prefix):
        return None
    name = path[len(prefix) :]
    return None if _NO_INPUT.search(name) or _INSTALLED.search("/" + name) else name


class OpenWatcher:
    """Calls `tell(kind, path, stamp)` once for each file that is `read` or `written`."""

    def __init__(self, tell: Callable[[str, str, tuple[int, int] | None], object]) -> None:
        self._tell = tell
        self._folder: str | None = None
        self._seen: set[tuple[str, str]] = set()
        self._counts: dict[tuple[str, str], int] = {}
        self._hooked = self._active = False

    def start(self, folder: str | None) -> None:
        """Without a folder, all files count but those of installed packages."""
        self._folder, self._seen, self._counts, self._active = folder, set(), {}, True
        if not self._hooked:  # a hook can never be removed
            self._hooked = True
            sys.addaudithook(self._hook)

    def stop(self) -> None:
        self._active = False

    def _hook(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._active:
            return
        if event == "open":
            path, mode, flags = arguments
            writes = flags & (os.O_WRONLY | os.O_RDWR) or set(mode or "") & set("wax+")
            self._see("written" if writes else "read", path)
        elif arguments[-1] in (-1, None):  # or the path is relative to some open folder
            self._see("written", arguments[event == "os.rename"])

    def _see(self, kind: str, given: Any) -> None:
        try:
            path = os.path.abspath(os.fsdecode(given))
        except (TypeError, OSError):  # a descriptor, or the working folder is gone
            return
        if "__pycache__" in path:
            if kind == "written":
                return
            path = _COMPILED.sub(r"\1.py", path)
        if not (input_name(path, self._folder) if self._folder else not _INSTALLED.search(path)):
            return
        place = kind, os.path.dirname(path)
        full = len(self._seen) >= MOST_FILES or self._counts.get(place, 0) >= MOST_IN_A_FOLDER
        caller = sys._getframe(1).f_back
        quoted = caller is not None and caller.f_code.co_filename.endswith(_QUOTES_SOURCE)
        if not (full or quoted or (kind, path) in self._seen):
            self._seen.add((kind, path))
            self._counts[place] = self._counts.get(place, 0) + 1
            self._tell(kind, path, stamp(path))
