"""The files that any process opens in some folders, as Linux tells of them.

This sees C libraries and programs in any language, but never who it was: an editor shows up too.
"""

import ctypes
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from doe_ml.runners.watch.opens import is_installed, is_noise

# Under the first root, and under each other. A user's watches are limited, and their editor's too.
MOST_FOLDERS, MOST_ELSEWHERE = 300, 20
MOST_ENTRIES = 1000  # a folder in which so many are opened is let go, or it would flood the queue

READ = 0x10  # IN_CLOSE_NOWRITE
WRITE = 0x8 | 0x80 | 0x100  # IN_CLOSE_WRITE, IN_MOVED_TO and IN_CREATE
_OPEN, _OVERFLOW, _IGNORED, _IS_FOLDER = 0x20, 0x4000, 0x8000, 0x40000000
_EVENT = struct.Struct("iIII")


class Inotify:
    """Where the system has no inotify, or none to spare, this covers nothing."""

    def __init__(self) -> None:
        self._descriptor = -1
        self._paths: dict[int, set[str]] = defaultdict(set)  # links give one watch several
        self._covered: set[str] = set()
        self._roots: set[str] = set()
        self.overflowed = False  # at the last `take`
        with suppress(OSError, AttributeError):
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            self._status = os.fstat(self._descriptor)

    def cover(self, path: str) -> None:
        """Watch a file, or the files right within a folder."""
        if self._descriptor >= 0:
            events = _OPEN | READ | WRITE
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(path), events)
            if watch >= 0:
                self._paths[watch].add(path)
                self._covered.add(path)

    def cover_tree(self, root: str) -> None:
        """Watch a folder and those below it, the nearest first."""
        folders = [] if root in self._roots or self._descriptor < 0 else [root]
        most = MOST_ELSEWHERE if self._roots else MOST_FOLDERS
        self._roots.add(root)
        for folder in islice(folders, most):  # which grows
            with suppress(OSError), os.scandir(folder) as listing:
                self.cover(folder)
                for entry in islice(listing, MOST_ENTRIES):
                    name = entry.path[len(root) :] + "/"
                    if not entry.is_dir():
                        if entry.is_symlink():  # only its target's folder would hear of it
                            self.cover(entry.path)
                    elif not (is_installed(name) or is_noise(name, named=False)):
                        folders.append(entry.path)

    def covers(self, path: str) -> bool:
        return path in self._covered or os.path.dirname(path) in self._covered

    def take(self) -> dict[str, int]:
        """Each file since the last call, with its first use: `READ`, of `WRITE`, or 0 if open."""
        found: dict[str, int] = {}
        names: dict[int, set[str]] = defaultdict(set)
        self.overflowed = False
        for watch, kind, name in self._events():
            self.overflowed |= bool(kind & _OVERFLOW)
            if kind & _IGNORED:
                self._covered -= self._paths.pop(watch, set())
            elif not kind & _IS_FOLDER:
                names[watch].add(name)
                for place in self._paths.get(watch, ()):
                    path = os.path.join(place, name) if name else place
                    found[path] = found.get(path) or kind & (READ | WRITE)
        for watch in (watch for watch in names if len(names[watch]) >= MOST_ENTRIES):
            self._libc.inotify_rm_watch(self._descriptor, watch)
        return found

    def close(self) -> None:
        if self._is_open():
            os.close(self._descriptor)
        self._descriptor = -1

    def _is_open(self) -> bool:
        """A trial may close any descriptor, whose number then goes to one of its own files."""
        try:
            return os.path.samestat(os.fstat(self._descriptor), self._status)
        except OSError:
            self._covered.clear()
            return False

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while self._is_open():
                data, at = os.read(self._descriptor, 2**14), 0
                while at < len(data):
                    watch, kind, _, size = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + size
                    yield watch, kind, os.fsdecode(data[at - size : at].rstrip(b"\0"))
