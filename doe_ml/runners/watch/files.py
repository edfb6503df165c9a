"""The files that this process's current trial has used, itself or through its children."""

import os
import tempfile
import time
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from doe_ml.runners.watch.opens import OpenWatcher, is_noise, name_within, send
from doe_ml.study.trials import FileUse, Stamp

STARTUP = Path(__file__).with_name("startup")
IN_PLACE = "in place: "  # before the name of a written file, of which `sed -i` keeps the rest


class Reports:
    """A file to which other Pythons append what they open, by way of `opens.send`."""

    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor, self._taken = descriptor, 0
        self.address = f"{os.fstat(descriptor).st_ino}:{path}"

    def variables(self, env: Mapping[str, str], root: str) -> dict[str, str]:
        """What must be added to an environment, for its Pythons to report here."""
        places = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
        path = os.pathsep.join(dict.fromkeys([str(STARTUP), *places]))
        return {"PYTHONPATH": path, "DOE_WATCH_FILES": self.address, "DOE_WATCH_FOLDER": root}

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
        self._root = ""
        self._children: Reports | None = None
        self._own_variables: dict[str, str | None] = {}

    def start(self, folder: Path | None) -> None:
        """Without a folder, this is a worker's set-up, and its children report from now on."""
        self._started = self._started or time.time_ns()
        self._root = str(folder or "")
        if self._pid != os.getpid():
            self._pid, self._children = os.getpid(), _nameless_reports()
        if self._children and os.environ.get("DOE_WATCH_FILES") != self._children.address:
            variables = self._children.variables(os.environ, "")  # a pool may outlive the study
            self._own_variables = {name: os.environ.get(name) for name in variables if folder}
            os.environ.update(variables)
        self._watcher.start(self._root)

    def widen(self, root: str) -> None:
        """For this trial, count the files in a folder above the study's too."""
        self._root = root

    def add(self, kind: str, path: str, stamp: Stamp | None) -> None:
        """Note a file as `read`, `written`, `named` or `revised`. Each keeps its first stamp."""
        if self._children and os.getpid() != self._pid:  # forked, as by a pool
            send(self._children.address, kind, path, stamp)
        self._found.setdefault((kind, path), stamp)

    def finish(self, folder: Path | None) -> FileUse | None:
        """Stop watching, and give what was used, by its name from the folder."""
        self._watcher.stop()
        while self._own_variables:
            name, value = self._own_variables.popitem()
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        for kind, path, stamp in self._children.take() if self._children else ():
            self._found.setdefault((kind, path), stamp)
        found, started, self._found, self._started = self._found, self._started, {}, 0
        if not (folder and found):
            return None
        use = FileUse(started, {}, {}, set())
        for (kind, path), stamp in found.items():
            within = name_within(path, self._root)
            if within is None or is_noise(within, named=("named", path) in found):
                continue
            name = os.path.relpath(path, folder) + "/" * path.endswith("/")
            if kind in ("written", "revised"):
                use.written.add(IN_PLACE + name if kind == "revised" else name)
            elif stamp:
                (use.read if kind == "read" else use.named)[name] = stamp
        return use


def _nameless_reports() -> Reports | None:
    """No kill leaves such a file behind. Other processes reach it through Linux's /proc."""
    with suppress(OSError):
        descriptor, path = tempfile.mkstemp(prefix="doe-")
        Path(path).unlink()
        return Reports(descriptor, f"/proc/{os.getpid()}/fd/{descriptor}")
    return None


TRIAL_FILES = TrialFiles()  # one for the process, as its audit hook is
