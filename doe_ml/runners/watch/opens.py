"""The files that a Python process opens, as its audit hook tells of them.

A trial's own program loads this file too, in whatever Python it has. So it imports nothing of doe,
and keeps to the syntax of Python 3.8.
"""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from stat import S_ISREG
from types import FrameType
from typing import Any

MOST_FILES = 2000  # of one type in a trial; a data set may be a million images
MOST_IN_A_FOLDER = 100

_LISTS = ("os.listdir", "os.scandir")
_GLOBS = {"glob.glob": 0, "pathlib.Path.glob": 1, "pathlib.Path.rglob": 1}  # where the pattern is
_SPAWNS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1}  # where the command line is
_EVENTS = {"open", "os.rename", "os.remove", "sqlite3.connect", *_LISTS, *_GLOBS, *_SPAWNS}
_SYSTEM = re.compile(
    r"/(proc|sys|dev|run|etc|usr|s?bin|lib(32|64)?|var/(lib|run)|snap|nix|System)/"
)
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib(64)?/python[\d.]+|doe_ml)/")
# Hidden folders, stores, and files that only say what a process is doing.
_NEVER_INPUT = re.compile(
    r"(^|/)(\.[^/]*|[^/]*\.(doe|egg-info|dist-info))/|\.(log|lock|tmp|pid|cache)$"
)
# Hidden files and trackers' folders; and the folders of logs and caches, which may hold data too.
_SELDOM_INPUT = re.compile(r"(^|/)(\.|(lightning_logs|wandb|mlruns)/)")
_DATA_ONLY = re.compile(r"(^|/)(logs?|([^/]*[_.-])?caches?)/")
DATA = (".csv", ".tsv", ".jsonl", ".parquet", ".feather", ".h5", ".npy", ".npz", ".gz", ".zip")
_LEADING_DOTS = re.compile(r"^(\.\.?/)+")
COMPILED = re.compile(r"__pycache__/([^/.]+)\.[^/]*pyc$")
_QUOTES_SOURCE = ("/tokenize.py", "/linecache.py")  # for a warning or a traceback
_WALKERS = re.compile(r"(/(glob|os|pathlib(/\w+)?)\.py|<frozen os>)$")
_WRITES_SQL = re.compile(
    r"(?i)\b(insert (or \w+ )?into|update \S+ set|delete from|create (table|index)|to_sql)\b"
)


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


def file_type(path: str) -> str:
    """Limits hold for each type, so that images leave room for a config. A counter is no type."""
    suffix = os.path.splitext(path)[1]
    return suffix if suffix[1:2].isalpha() and len(suffix) <= len(".safetensors") else ""


def is_installed(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to doe."""
    return bool(_INSTALLED.search(path))


def name_from(path: str, folder: str) -> str | None:
    """An absolute path's name, unless it is installed or the system's.

    What lies in or beside the study's folder, or in a project above it, may move with it, so its
    name is relative.
    """
    for place, start in _moving_with(folder):
        if place.strip("/") and path.startswith(place + "/"):
            name = path[len(place) + 1 :]
            if not (start and _SYSTEM.match(path) and place.count("/") < 2):
                return None if is_installed("/" + name) else start + name or "./"
    return None if is_installed(path) or _SYSTEM.match(path) else path


@lru_cache(maxsize=16)
def _moving_with(folder: str) -> list[tuple[str, str]]:
    """The folder and those above it that may move with it, each with the way up to it."""
    places = [(folder, "")]
    while (above := os.path.dirname(places[-1][0])).strip("/"):
        places.append((above, places[-1][1] + "../"))
    roots = (i for i, (place, _) in enumerate(places) if os.path.exists(place + "/.git"))
    # A top folder or a home holds many projects, and stays where it is.
    home = os.path.expanduser("~") + "/"
    projects = sum(place.count("/") > 1 and not home.startswith(place + "/") for place, _ in places)
    return places[: max(next(roots, 0) + 1, projects, 2)]


def is_outside(name: str) -> bool:
    return name.startswith(("/", "../"))


def is_noise(name: str, named: bool) -> bool:
    """Whether a file is taken for no input. One that the command has `named` more likely is."""
    name = _LEADING_DOTS.sub("", name)
    seldom = _SELDOM_INPUT.search(name) or (_DATA_ONLY.search(name) and not name.endswith(DATA))
    return bool(_NEVER_INPUT.search(name) or (seldom and not named))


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
    """Calls `tell(kind, path, stamp)` once for each use of a file.

    It is `read`, `written`, `named` to another program, or a database that is `writable`.
    For a folder that is `listed`, the path ends in the pattern that was asked for.
    """

    def __init__(self, tell: Callable[[str, str, tuple[int, int] | None], object]) -> None:
        self._tell = tell
        self._folder, self._pattern = "", "*"
        self._seen: set[tuple[str, str]] = set()
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._hooked = self._active = False

    def start(self, folder: str) -> None:
        """Without the study's folder, no file can be told to be noise."""
        self._folder, self._seen, self._counts, self._active = folder, set(), Counter(), True
        if not self._hooked:  # a hook can never be removed
            self._hooked = True
            sys.addaudithook(self._hook)

    def stop(self) -> None:
        self._active = False

    def _hook(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._active:
            return
        caller = sys._getframe().f_back
        source = caller.f_code.co_filename if caller else ""
        # The path may be a descriptor, or the working folder gone.
        with suppress(TypeError, ValueError, OSError):
            if event == "open":
                path, mode, flags = arguments
                writes = flags & (os.O_WRONLY | os.O_RDWR) or set(mode or "") & set("wax+")
                if mode == "r+" and source.endswith("/memmap.py"):  # NumPy's default, also to read
                    self._see("read", path)
                    self._see("writable", path)
                elif not source.endswith(_QUOTES_SOURCE):
                    self._see("written" if writes else "read", path)
            elif event in _GLOBS:
                self._pattern = os.path.basename(os.fsdecode(arguments[_GLOBS[event]]))
            elif event in _LISTS:
                self._listed(os.path.abspath(os.fsdecode(arguments[0] or ".")), caller)
            elif event in _SPAWNS:
                folder = arguments[2] if event == "subprocess.Popen" else None
                self._spawned(arguments[_SPAWNS[event]], os.fsdecode(folder or ""))
            elif event == "sqlite3.connect":
                self._connected(re.sub(r"^file:|\?.*", "", os.fsdecode(arguments[0])), source)
            elif arguments[-1] in (-1, None):  # or the path is relative to some open folder
                self._see("written", arguments[event == "os.rename"])

    def _listed(self, folder: str, caller: FrameType | None) -> None:
        pattern = "*"
        while caller and _WALKERS.search(caller.f_code.co_filename):
            if caller.f_code.co_name in ("glob", "rglob", "_iglob", "select_wildcard"):
                pattern = self._pattern
            caller = caller.f_back
        source = caller.f_code.co_filename if caller else ""
        # Packages look around the study's folder for reasons of their own.
        idle = "importlib" in source or (
            is_installed(source) and folder in (self._folder, os.getcwd())
        )
        if not (idle or "/doe_ml/" in source):
            self._see("listed", os.path.join(folder, pattern))

    def _spawned(self, line: Any, folder: str) -> None:
        words = map(os.fsdecode, line if isinstance(line, (list, tuple)) else [line])
        for word in re.findall(r"[\w./@+-]+", " ".join(words))[:MOST_IN_A_FOLDER]:
            for name in word, word.replace(".", "/") + ".py":
                if os.path.isfile(path := os.path.join(folder, name)):
                    self._see("named", path)

    def _connected(self, database: str, source: str) -> None:
        """SQLite opens every database for writing, so only the caller's text tells if it will."""
        if database not in ("", ":memory:"):
            self._see("read" if os.path.exists(database) else "written", database)
            import linecache

            text = "".join(linecache.getlines(source))
            if is_installed(source) or _WRITES_SQL.search(text):
                self._see("writable", database)

    def _see(self, kind: str, given: Any) -> None:
        path = os.path.abspath(os.fsdecode(given))
        if "__pycache__" in path:
            if kind == "written":
                return
            path = COMPILED.sub(r"\1.py", path)
        name = name_from(path, self._folder)
        # A write matters also where no read would, as the command may name that file.
        if not name or (self._folder and is_noise(name, named=kind in ("written", "named"))):
            return
        sort = kind, file_type(path)
        place = (*sort, os.path.dirname(path))
        full = self._counts[sort] >= MOST_FILES or self._counts[place] >= MOST_IN_A_FOLDER
        if not (full or (kind, path) in self._seen):
            self._seen.add((kind, path))
            self._counts.update([sort, place])
            self._tell(kind, path, stamp(path))
