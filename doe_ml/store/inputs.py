"""The files in the study's folder that trials turn out to read, as opposed to those they make."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path

from doe_ml.runners.watch.opens import stamp
from doe_ml.study.trials import FileUse, Stamp

MOST_OUTPUTS = 2000  # that are remembered from one run to the next
# People edit these. A file of another kind that changes during a run is taken to be the run's work.
SOURCE_SUFFIXES = (".py", ".yaml", ".yml", ".toml", ".json", ".cfg", ".ini", ".gin", ".sh")


class Sorter:
    """Tells inputs from outputs. A file that any trial has written is an output for good."""

    def __init__(self, folder: Path, outputs: Iterable[str]) -> None:
        self._folder, self._began = folder, time.time_ns()
        self.outputs = set(outputs)

    def inputs(self, use: FileUse, done: bool, known: Collection[str]) -> dict[str, Stamp]:
        """A trial's inputs that are not yet `known`, each as the trial found it."""
        self._note(use.written)
        found = {}
        # A trial that failed may not have got as far as writing the files that it names.
        for name, then in ((use.named if done else {}) | use.read).items():
            if name in known or name in self.outputs or name in use.written:
                continue
            source = name.endswith(SOURCE_SUFFIXES)
            untouched = stamp(str(self._folder / name)) == then
            older = then[0] < (use.started if source else self._began)
            if older and (untouched or (source and name in use.read)):
                found[name] = then
            elif name in use.read:  # written where no hook sees it, as by a shell or by C++
                self._note([name])
        return found

    def _note(self, outputs: Collection[str]) -> None:
        if len(self.outputs) < MOST_OUTPUTS:
            self.outputs.update(outputs)
