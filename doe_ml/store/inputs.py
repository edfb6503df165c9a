"""The files in the study's folder that trials turn out to read, as opposed to those they make."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from doe_ml.runners.watch.opens import MOST_IN_A_FOLDER, stamp
from doe_ml.store.digests import EVERY, files_of_type
from doe_ml.study.trials import FileUse, Stamp

MOST_OUTPUTS = 2000  # that are remembered from one run to the next
OWN_WORK = 3  # tries in a row under which a file must change, to be taken for the trial's work
# People edit these, so no second try is needed to tell who has changed one.
SOURCE_SUFFIXES = (".py", ".yaml", ".yml", ".toml", ".json", ".cfg", ".ini", ".gin", ".sh")


@dataclass
class Sorted:
    """What one try at a trial has shown of the files that are not watched yet."""

    inputs: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)  # the trial must run again to tell


class Sorter:
    """Tells inputs from outputs. A file that any trial has written is an output for good.

    No hook sees a shell or C++ write, so a file that changes after a trial has read it may be the
    trial's work or an editor's. Only the first happens again each time that the trial runs.
    """

    def __init__(self, folder: Path, outputs: Iterable[str]) -> None:
        self._folder, self._began = folder, time.time_ns()
        self._recent: dict[str, Stamp] = {}  # written during this run, each as it was last read
        self.outputs = set(outputs)
        self._doubts: dict[str, dict[str, list[Stamp | None]]] = {}  # as each try left each file

    def doubts(self, trial: str) -> bool:
        """Whether the trial's last try has left it open who changed a file."""
        return trial in self._doubts

    @property
    def doubted(self) -> set[str]:
        """The files about which some trial must run again."""
        return {name for names in self._doubts.values() for name in names}

    def sort(
        self, trial: str, use: FileUse, done: bool, known: Collection[str], unseen: Collection[str]
    ) -> Sorted:
        """`known` files are left out, but for those that the trial may have written `unseen`."""
        self._note(use.written)
        found, doubts = Sorted(), self._doubts.pop(trial, {})
        # A trial that failed may not have got as far as writing the files that it names.
        used = (use.named if done else {}) | use.read
        changed = {name for name in unseen if stamp(str(self._folder / name)) != use.named[name]}
        for name in sorted({*used.keys() - known, *doubts, *changed} - self.outputs - use.written):
            now, left = stamp(str(self._folder / name)), doubts.get(name, [])
            if not left and name not in changed:
                if self._may_be_new(name, used[name], use.started):
                    continue
                if now == used[name]:
                    found.inputs.append(name)
                if now == used[name] or name not in use.read:
                    continue
            if name.endswith(SOURCE_SUFFIXES) or now in left:
                found.edited.append(name)
            elif now is None or len(left) + 1 >= OWN_WORK:
                self._note([name])
            else:
                self._doubts.setdefault(trial, {})[name] = [*left, now]
                found.doubtful.append(name)
        return found

    def _may_be_new(self, name: str, then: Stamp, started: int) -> bool:
        """Whether this trial may have made the file. Not if another has found it just the same."""
        if then[0] < (started if name.endswith(SOURCE_SUFFIXES) else self._began):
            return False
        seen = self._recent.get(name)
        if seen or len(self._recent) < MOST_OUTPUTS:
            self._recent[name] = then
        return seen != then

    def _note(self, outputs: Collection[str]) -> None:
        if len(self.outputs) < MOST_OUTPUTS:
            self.outputs.update(outputs)


def whole_folders(
    folder: Path, listed: Collection[str], new: Collection[str], known: Collection[str]
) -> Iterator[str]:
    """`data/*.csv`, if a trial has listed `data/` and all such files are inputs: so is the next."""
    inputs = {*new, *known}
    for place, suffix in sorted({(f"{Path(name).parent}/", Path(name).suffix) for name in new}):
        if place in listed and suffix not in (".py", ".yaml", ".yml", ".sh"):
            names = files_of_type(str(folder / place), suffix)
            # Only so many of one folder are reported.
            if sum(place + name in inputs for name in names) >= min(
                len(names), MOST_IN_A_FOLDER // 2
            ):
                yield f"{place.rstrip('/')}{EVERY}{suffix}"
