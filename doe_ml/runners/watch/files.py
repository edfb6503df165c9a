"""The files that this process's current trial has used, itself or through its program."""

import time
from pathlib import Path

from doe_ml.runners.watch.opens import OpenWatcher, input_name
from doe_ml.study.trials import FileUse, Stamp


class TrialFiles:
    """What is opened while a worker sets up, such as data at a script's top, goes to its trial."""

    def __init__(self) -> None:
        self._watcher = OpenWatcher(self.add)
        self._found: dict[tuple[str, str], Stamp | None] = {}
        self._started = 0

    def start(self, folder: Path | None) -> None:
        self._started = self._started or time.time_ns()
        self._watcher.start(str(folder) if folder else None)

    def add(self, kind: str, path: str, stamp: Stamp | None) -> None:
        """Note a file as `read`, `written` or `named`. The first stamp of each kind is kept."""
        self._found.setdefault((kind, path), stamp)

    def finish(self, folder: Path | None) -> FileUse | None:
        """Stop watching, and give what was used within the folder."""
        self._watcher.stop()
        found, started, self._found, self._started = self._found, self._started, {}, 0
        if not (folder and found):
            return None
        use = FileUse(started, {}, {}, set())
        for (kind, path), stamp in found.items():
            if (name := input_name(path, str(folder))) is None:
                continue
            if kind == "written":
                use.written.add(name)
            elif stamp:
                (use.read if kind == "read" else use.named)[name] = stamp
        return use


TRIAL_FILES = TrialFiles()  # one for the process, as its audit hook is
