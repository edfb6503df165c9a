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
        # Read, and then changed by an unseen hand: an editor's, or a shell's or C++'s in the trial.
        self._doubtful: dict[str, Stamp] = {}  # each as it was left

    def outdated(self, use: FileUse) -> list[str]:
        """The files that a trial read before what may have been an edit."""
        doubtful = self._doubtful.items()
        return sorted(name for name, left in doubtful if use.read.get(name, left) != left)

    def rewritten(self) -> list[str]:
        """The doubtful files that have changed once more, and so are outputs from now on."""
        again = [n for n, left in self._doubtful.items() if stamp(str(self._folder / n)) != left]
        for name in again:
            del self._doubtful[name]
        self._note(again)
        return again

    def inputs(self, use: FileUse, done: bool, known: Collection[str]) -> dict[str, Stamp]:
        """A trial's inputs that are not yet `known`, each as the trial found it."""
        self._note(use.written)
        found = {}
        # A trial that failed may not have got as far as writing the files that it names.
        for name, then in ((use.named if done else {}) | use.read).items():
            if name in known or name in self.outputs or name in use.written:
                continue
            source = name.endswith(SOURCE_SUFFIXES)
            now = stamp(str(self._folder / name))
            older = then[0] < (use.started if source else self._began)
            if older and (now == then or (source and name in use.read)):
                found[name] = then
            elif older and now and name in use.read:
                found[name] = self._doubtful[name] = now
            elif name in use.read:  # written where no hook sees it, as by a shell or by C++
                self._note([name])
        return found

    def _note(self, outputs: Collection[str]) -> None:
        if len(self.outputs) < MOST_OUTPUTS:
            self.outputs.update(outputs)
