"""The files that this process's current trial has used, itself or through its children."""

import os
import tempfile
import time
from ast import literal_eval
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from doe_ml.runners.watch.inotify import READ, Inotify
from doe_ml.runners.watch.opens import (
    COMPILED,
    MOST_FILES,
    OpenWatcher,
    file_type,
    is_noise,
    is_outside,
    name_from,
    send,
    stamp,
)
from doe_ml.secrets import names_a_secret
from doe_ml.study.trials import FileUse, Stamp

STARTUP = Path(__file__).with_name("startup")
IN_PLACE = "in place: "  # before the name of a written file, of which `sed -i` keeps the rest
LONG_AGO = (0, 0)  # the stamp of a file that had changed again before it was looked at


class Reports:
    """A file to which other Pythons append what they open, by way of `opens.send`."""

    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor, self._taken = descriptor, 0
        self.address = f"{os.fstat(descriptor).st_ino}:{path}"

    def variables(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        """What must be added to an environment, for its Pythons to report here."""
        places = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
        path = os.pathsep.join(dict.fromkeys([str(STARTUP), *places]))
        own = {"HOOK": str(STARTUP), "FILES": self.address, "FOLDER": folder}
        return {"PYTHONPATH": path} | {f"DOE_WATCH_{name}": text for name, text in own.items()}

    def take(self) -> list[tuple[Any, ...]]:
        """The events that have come in since the last call."""
        new = b""
        with suppress(OSError):  # a trial may close any descriptor
            while piece := os.pread(self._descriptor, 2**16, self._taken + len(new)):
                new += piece
        *lines, unfinished = new.split(b"\n")
        self._taken += len(new) - len(unfinished)
        return [literal_eval(line.decode()) for line in lines]


class TrialFiles:
    """What is opened while a worker sets up, such as data at a script's top, goes to its trial."""

    def __init__(self) -> None:
        self._watcher = OpenWatcher(self.add)
        self._found: dict[tuple[str, str], Stamp | None] = {}
        self._started = self._pid = 0
        self._kernel: Inotify | None = None
        self._remote = False
        self._children: Reports | None = None
        self._own_variables: dict[str, str | None] = {}

    def start(self, folder: Path | None, places: Iterable[str] = ()) -> None:
        """Without a folder, this is a worker's set-up, and its children report from now on."""
        if self._pid != os.getpid():
            self._pid, self._children, self._kernel = os.getpid(), _nameless_reports(), None
        if not self._started:
            self._forget()  # what was opened between trials
        self._started = self._started or time.time_ns()
        self.cover([str(folder), *places] if folder else ())
        if self._children and os.environ.get("DOE_WATCH_FILES") != self._children.address:
            variables = self._children.variables(os.environ, "")  # a pool may outlive the study
            self._own_variables = {name: os.environ.get(name) for name in variables if folder}
            os.environ.update(variables)
        self._watcher.start(str(folder or ""))

    def cover(self, folders: Iterable[str]) -> None:
        """From now on, also note the files in these folders that no hook sees being opened."""
        for folder in folders if self._started else ():
            self._kernel = self._kernel or Inotify()
            self._kernel.cover_tree(folder)

    def expect(self, named: Iterable[str], remote: bool) -> None:
        """A command names these files. Unless it is `remote`, it needs only those that it opens."""
        self._remote = remote
        for path in named:
            if self._kernel and name_from(path, ""):
                self._kernel.cover(path)
        self._forget()  # what was read to find them

    def close(self) -> None:
        """Give the kernel's watches back."""
        if self._kernel:
            self._kernel.close()
        self._kernel = None

    def add(self, kind: str, path: str, stamp: Stamp | None) -> None:
        """Note a use as `OpenWatcher` tells it, or as `revised`. Each keeps its first stamp."""
        if self._children and os.getpid() != self._pid:  # forked, as by a pool
            send(self._children.address, kind, path, stamp)
        self._found.setdefault((kind, path), stamp)

    def finish(self, folder: Path | None) -> FileUse | None:
        """Stop watching, and give what was used, by its name from the folder."""
        self._watcher.stop()
        while self._own_variables:
            variable, value = self._own_variables.popitem()
            os.environ.pop(variable, None)
            os.environ.update({} if value is None else {variable: value})
        for kind, path, then in self._children.take() if self._children else ():
            self._found.setdefault((kind, path), then)
        found, started, self._found, self._started = self._found, self._started, {}, 0
        opened = self._kernel.take() if self._kernel else {}
        if not (folder and (found or opened)):
            return None
        self._merge(found, opened, started)
        use = FileUse(started)
        for (kind, path), then in found.items():
            name = name_from(path, str(folder))
            if not name or is_noise(name, named=("named", path) in found):
                continue
            if is_outside(name) and _is_incidental(path, exists=kind == "listed"):
                continue
            if kind in ("written", "revised"):
                use.written.add(IN_PLACE + name if kind == "revised" else name)
            elif kind in ("writable", "listed"):
                getattr(use, kind).add(name)
            elif then:
                getattr(use, kind)[name] = then
        return use

    def _forget(self) -> None:
        self._found.clear()
        if self._kernel:
            self._kernel.take()

    def _merge(
        self, found: dict[tuple[str, str], Stamp | None], opened: dict[str, int], started: int
    ) -> None:
        """Add what only the kernel has seen, and drop the named files that it has not."""
        opened |= {COMPILED.sub(r"\1.py", path): READ for path in opened if path.endswith(".pyc")}
        if (kernel := self._kernel) and not (kernel.overflowed or self._remote):
            for kind, path in list(found):
                if kind == "named" and path not in opened and kernel.covers(path):
                    del found[kind, path]
        for path in first_of_each_type(opened, MOST_FILES):
            if ("read", path) in found or "__pycache__" in path or not (now := stamp(path)):
                continue
            how, changed = opened[path], now[0] >= started
            if how == READ or not changed:
                found["opened", path] = LONG_AGO if changed else now
            if how != READ and (how or changed):
                found["writable", path] = now


def first_of_each_type(names: Iterable[str], most: int, taken: Iterable[str] = ()) -> Iterator[str]:
    """Those that leave at most so many of their type, together with the names already `taken`."""
    counts = Counter(map(file_type, taken))
    for name in names:
        counts[sort := file_type(name)] += 1
        if counts[sort] <= most:
            yield name


def _is_incidental(path: str, exists: bool) -> bool:
    """Whether a file outside the study's folder was temporary, holds a key, or is of a Python."""
    folder, name = os.path.split(path)
    stem, suffix = os.path.splitext(name)
    is_text = suffix in ("", ".txt", ".json", ".pem")
    is_key = is_text and names_a_secret(stem) and "tokens" not in stem  # those are a vocabulary
    return is_key or _in_environment(folder) or not (exists or os.path.exists(path))


@lru_cache(maxsize=1024)
def _in_environment(folder: str) -> bool:
    """`python -m venv .` makes a whole project an environment, so only its usual parts count."""
    above, name = os.path.split(folder)
    marks = ("pyvenv.cfg", "conda-meta") if name in ("bin", "etc", "lib", "share", "ssl") else ()
    marked = any(os.path.exists(os.path.join(above, mark)) for mark in marks)
    return marked or (bool(name) and _in_environment(above))


def _nameless_reports() -> Reports | None:
    """No kill leaves such a file behind. Other processes reach it through Linux's /proc."""
    with suppress(OSError):
        descriptor, path = tempfile.mkstemp(prefix="doe-")
        Path(path).unlink()
        return Reports(descriptor, f"/proc/{os.getpid()}/fd/{descriptor}")
    return None


TRIAL_FILES = TrialFiles()  # one for the process, as its audit hook is
