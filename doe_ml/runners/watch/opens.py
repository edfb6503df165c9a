"""The files in the study's folder that a Python process opens, as its audit hook tells of them.

A trial's own program loads this file too, in whatever Python it has. So it imports nothing of doe,
and keeps to the syntax of Python 3.8.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from stat import S_ISREG
from typing import Any

MOST_FILES = 2000  # of one trial; a data set may be a million images
MOST_IN_A_FOLDER = 100

_LISTS = ("os.listdir", "os.scandir")
_EVENTS = frozenset(("open", "os.rename", "os.remove", *_LISTS))
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python[\d.]+|doe_ml)/")
# Hidden folders, stores, and files that only say what a process is doing.
_NEVER_INPUT = re.compile(
    r"(^|/)(\.[^/]*|[^/]*\.(doe|egg-info|dist-info))/|\.(log|lock|tmp|pid|cache)$"
)
# Hidden files, and the folders of logs, caches and trackers.
_SELDOM_INPUT = re.compile(r"(^|/)(\.|((lightning_)?logs?|([^/]*[_.-])?caches?|wandb|mlruns)/)")
_COMPILED = re.compile(r"__pycache__/([^/.]+)\.[^/]*pyc$")
_QUOTES_SOURCE = ("/tokenize.py", "/linecache.py")  # for a warning or a traceback


def stamp(path: str) -> tuple[int, int] | None:
    """When a file last changed, in nanoseconds, and its size.

    None unless it is a plain file, or a folder whose path ends in a slash.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    plain = S_ISREG(status.st_mode) or path.endswith("/")
    return (status.st_ctime_ns, status.st_size) if plain else None


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to doe."""
    return bool(_INSTALLED.search(path))


def name_within(path: str, folder: str) -> str | None:
    """An absolute path's name within the folder, unless it is installed there."""
    prefix = folder.rstrip("/") + "/"
    name = path[len(prefix) :]
    return name if path.startswith(prefix) and name and not is_installed("/" + name) else None


def is_noise(name: str, named: bool) -> bool:
    """Whether a file is taken for no input. One that the command has `named` more likely is."""
    return bool(_NEVER_INPUT.search(name) or (not named and _SELDOM_INPUT.search(name)))


def send(address: str, *event: object) -> None:
    """Append to the file at `INODE:PATH`. On another host, that path may lead to any other file."""
    inode, _, path = address.partition(":")
    with suppress(OSError):  # the trial is over, and has left this process behind
        if str(os.stat(path).st_ino) == inode:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
            os.write(descriptor, ascii(event).encode() + b"\n")
            os.close(descriptor)


def report() -> None:
    """Watch this Python for the trial that has started it."""
    tell = partial(send, os.environ["DOE_WATCH_FILES"])
    OpenWatcher(tell).start(os.environ.get("DOE_WATCH_FOLDER", ""))


class OpenWatcher:
    """Calls `tell(kind, path, stamp)` once for each file that is `read` or `written`.

    A folder that is listed counts as read, and its path ends in a slash.
    """

    def __init__(self, tell: Callable[[str, str, tuple[int, int] | None], object]) -> None:
        self._tell = tell
        self._folder = ""
        self._seen: set[tuple[str, str]] = set()
        self._counts: dict[tuple[str, str], int] = {}
        self._hooked = self._active = False

    def start(self, folder: str) -> None:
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
        elif event in _LISTS:
            self._see("read", arguments[0], "/")
        elif arguments[-1] in (-1, None):  # or the path is relative to some open folder
            self._see("written", arguments[event == "os.rename"])

    def _see(self, kind: str, given: Any, end: str = "") -> None:
        try:
            path = os.path.abspath(os.fsdecode(given)) + end
        except (TypeError, OSError):  # a descriptor, or the working folder is gone
            return
        if "__pycache__" in path:
            if kind == "written":
                return
            path = _COMPILED.sub(r"\1.py", path)
        name = name_within(path, self._folder)
        if not name or path.startswith(("/proc/", "/dev/", "/sys/")):
            return
        # A write matters also where no read would, as the command may name that file.
        if self._folder and is_noise(name, named=kind == "written"):
            return
        place = kind, os.path.dirname(path)
        full = len(self._seen) >= MOST_FILES or self._counts.get(place, 0) >= MOST_IN_A_FOLDER
        caller = sys._getframe(1).f_back
        source = caller.f_code.co_filename if caller else ""
        incidental = source.endswith(_QUOTES_SOURCE) or bool(end and "importlib" in source)
        if not (full or incidental or (kind, path) in self._seen):
            self._seen.add((kind, path))
            self._counts[place] = self._counts.get(place, 0) + 1
            self._tell(kind, path, stamp(path))
