"""The files that trials turn out to read, as opposed to those they make."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from doe_ml.runners.watch.mentions import SOURCE_SUFFIXES
from doe_ml.runners.watch.opens import DATA, MOST_IN_A_FOLDER, is_outside, stamp
from doe_ml.store.digests import is_pattern, matching_files
from doe_ml.study.trials import FileUse, Stamp

MOST_OUTPUTS = 2000  # that are remembered from one run to the next
# C code writes these unseen, and a trial may save one, load it and save it again.
_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".bin", ".tar", ".safetensors", ".keras", ".model")


@dataclass
class Sorted:
    """What a trial has shown of the files that are not watched yet."""

    inputs: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # since it read them, and nobody saw by whom


class Sorter:
    """Tells inputs from outputs. A file that any trial has written is an output."""

    def __init__(self, folder: Path, outputs: Iterable[str]) -> None:
        self._folder, self._began = folder, time.time_ns()
        self._recent: dict[str, Stamp] = {}  # written during this run, each as it was last read
        self.outputs = set(outputs)

    def sort(self, use: FileUse, done: bool, known: Collection[str]) -> Sorted:
        """`known` files are left out. Those in the study's folder come first."""
        self.note(use.written)
        found = Sorted()
        # A trial that failed may not have got as far as writing the files that it names.
        used = (use.named if done else {}) | use.read
        new = used.keys() - known - self.outputs - use.written
        for name in sorted(new, key=lambda name: (is_outside(name), name)):
            now = stamp(str(self._folder / name))
            # A file that changes both before and after it is read may be fed from outside.
            settled = now == used[name] or name.endswith(_CHECKPOINTS)
            if settled and self._may_be_new(name, used[name], use.started):
                continue
            # Each machine may have its own copy of a file elsewhere.
            if now == used[name] or (is_outside(name) and now and now[0] < use.started):
                found.inputs.append(name)
            elif name in use.read and now:
                found.changed.append(name)
        return found

    def take_back(self, use: FileUse) -> set[str]:
        """The data that a trial has only read, after another fetched them, are outputs no more."""
        read = self.outputs & use.read.keys() - use.written - use.writable
        fetched = {name for name in read if name.endswith(DATA)}
        self.outputs -= fetched
        return fetched

    def _may_be_new(self, name: str, then: Stamp, started: int) -> bool:
        """Whether this trial may have made the file. Not if another has found it just the same."""
        if then[0] < (started if name.endswith(SOURCE_SUFFIXES) else self._began):
            return False
        seen = self._recent.get(name)
        if seen or len(self._recent) < MOST_OUTPUTS:
            self._recent[name] = then
        return seen != then

    def note(self, outputs: Collection[str]) -> None:
        if len(self.outputs) < MOST_OUTPUTS:
            self.outputs.update(outputs)


def whole_folders(
    folder: Path, listed: Collection[str], new: Collection[str], known: Collection[str]
) -> Iterator[str]:
    """`data/*.csv`, if a trial has listed such files and all are inputs: so is the next."""
    inputs = {*new, *known}
    for pattern in sorted(filter(is_pattern, listed)):
        place = pattern[: pattern.rfind("/") + 1]
        members = (name for name in new if Path(name).parent == Path(place))
        for suffix in sorted({Path(name).suffix for name in members if fnmatch(name, pattern)}):
            typed = pattern + suffix * pattern.endswith("*")
            names = matching_files(str(folder / typed))
            # Only so many of one folder are reported.
            enough = min(len(names), MOST_IN_A_FOLDER // 2)
            is_data = suffix not in (".py", ".yaml", ".yml", ".sh")
            if is_data and sum(place + name in inputs for name in names) >= enough:
                yield typed
