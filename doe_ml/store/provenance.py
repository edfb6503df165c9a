"""What produced a result: the code, the packages and the commit."""

import inspect
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doe_ml.runners.watch.files import IN_PLACE
from doe_ml.runners.watch.opens import stamp
from doe_ml.store.credentials import without_credentials
from doe_ml.store.digests import EVERY, alike, path_digest, path_stamp, text_digest
from doe_ml.store.inputs import SOURCE_SUFFIXES, Sorter, whole_folders
from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.study.trials import FileUse, Stamp

if TYPE_CHECKING:
    from doe_ml.store.references import References

RUNNER, FUNCTION = "the runner section", "the function"
# How the names in a run's digests begin. The rest are the files that the runner declares.
READ, WRITTEN = "read: ", "written: "
REFERS = f"refers ({sys.implementation.cache_tag}): "  # instructions differ between Pythons
VARIES = ""  # in place of the digest of what trials themselves change
MOST_FORMS = 8  # digests of one value: half from its first states, half from its last
MOST_INPUTS = 500  # each is looked at before and after every trial


@dataclass(frozen=True)
class Recorded:
    """The digests that a run stored."""

    digests: Mapping[str, str] = field(default_factory=dict)

    def names(self, kind: str) -> list[str]:
        return [name.removeprefix(kind) for name in self.digests if name.startswith(kind)]

    @property
    def declared(self) -> set[str]:
        """The names that are known before any trial runs."""
        found = READ, WRITTEN, IN_PLACE, "refers ("
        return {name for name in self.digests if not name.startswith(found)}

    def digest_now(self, key: str, folder: Path) -> str:
        """The present digest of a file that this run had."""
        return path_digest(str(folder / _name(key)), self.digests.get(key, ""))

    def changes(self, study: Study) -> list[str]:
        """What differs now, as far as that shows without the runner or the function."""
        files = self.declared - {RUNNER, FUNCTION}
        files |= {
            key for key, one in self.digests.items() if one and key.startswith((READ, IN_PLACE))
        }
        now = {key: self.digest_now(key, study.folder) for key in files}
        if RUNNER in self.digests:
            now[RUNNER] = _runner_digest(study)
        return sorted(_name(key) for key in now if not alike(now[key], self.digests[key]))


class Code:
    """Digests of all that results depend on besides their settings, by the name a user knows."""

    def __init__(
        self, study: Study, files: Iterable[str | Path], function: Callable[..., Any] | None
    ) -> None:
        self._study, self._function = study, function
        # Names are relative, so that a study can be moved or copied with its results.
        self._folder = folder = study.folder
        self._declared = [os.path.relpath(folder / file, folder) for file in files]
        self._watched: dict[str, tuple[str, Stamp | None]] = {}  # each digest's path and stamp
        self._sorter = Sorter(folder, ())
        self._met: dict[str, list[Stamp | None]] = {}  # each state of a file that was digested
        self._bulky: set[str] = set()
        self._edited: set[str] = set()
        self._suspect: set[str] = set()  # watched files that a trial may have written unseen
        self.digests: dict[str, str] = {}
        for name in self._declared:
            self._watch(name, Recorded())
        if function is None:
            self.digests[RUNNER] = _runner_digest(study)

    @property
    def own_files(self) -> dict[Path, str]:
        """The digests of the files in the study's folder. Packages may lie elsewhere on a node."""
        inside = (name for name in self._declared if not name.startswith(f"..{os.sep}"))
        return {self._folder / name: self.digests[name].split()[0] for name in inside}

    def resume(self, earlier: Recorded) -> list[str]:
        """Take over what the last run learned of its trials, and name what has changed since."""
        self._sorter = Sorter(self._folder, earlier.names(WRITTEN))
        self.digests |= {WRITTEN + name: VARIES for name in self._sorter.outputs}
        self.digests |= {IN_PLACE + name: VARIES for name in earlier.names(IN_PLACE)}
        for name in earlier.names(READ):
            self._watch(READ + name, earlier)
        if self._function:
            self._refer(self._function, earlier)
        if not earlier.digests:  # told results name no code, so none could have changed
            return []
        # An earlier release recorded only the declared names. Others count where both have them.
        keys = Recorded(self.digests).declared | earlier.declared
        keys |= self.digests.keys() & earlier.digests.keys()
        now = dict(self.digests)
        for key in (IN_PLACE + name for name in earlier.names(IN_PLACE)):
            now[key] = earlier.digests[key] and earlier.digest_now(key, self._folder)
        changed = (key for key in keys if not alike(now.get(key), earlier.digests.get(key)))
        return sorted(set(map(_name, changed)))

    def learn(self, trial: str, use: FileUse | None, done: bool) -> list[str]:
        """Watch the files that a trial has read. Gives those for whose sake it must run again."""
        if use is None and not self._sorter.doubts(trial):
            return sorted(self._suspect)
        use = use or FileUse(0, {}, {}, set())
        revised = {key for key in use.written if key.startswith(IN_PLACE)}
        self.digests |= dict.fromkeys(revised, VARIES)
        listed = {name for name in use.read if name.endswith("/")}
        read = {name: then for name, then in use.read.items() if name not in listed}
        use = FileUse(use.started, read, use.named, set(map(_name, use.written)))
        known = {key.removeprefix(READ) for key in self._watched}
        for name in known & use.read.keys() - use.written:
            then, met = use.read[name], self._met[name]
            # Workers that start together may each make the same cache, before it is watched.
            superseded = met[0] is not None and use.started <= then[0] < met[0][0]
            # An edit that was undone before the trial ended shows only in what the trial found.
            if not (superseded or then in met or then == stamp(str(self._folder / name))):
                self._edited.add(name)
        if self._study.path:  # its edits are judged by what they mean
            known.add(self._study.path.resolve().name)
        # A library such as SQLite writes unseen, and perhaps only in some trials.
        unseen = {
            name
            for name in use.named.keys() - use.read.keys()
            if READ + name in self._watched and not name.endswith(SOURCE_SUFFIXES)
        }
        found = self._sorter.sort(trial, use, done, known, unseen)
        self._edited.update(found.edited)
        self._suspect = {name for name in self._sorter.doubted if READ + name in self._watched}
        folders = whole_folders(self._folder, listed, found.inputs, known) if listed else []
        for name in [*folders, *found.inputs][: max(MOST_INPUTS - len(self._watched), 0)]:
            self._watch(READ + name, Recorded())
        self._release([*use.written, *self._sorter.outputs & {*use.read, *use.named}])
        return sorted({*found.doubtful, *self._suspect})

    @property
    def watched(self) -> set[str]:
        return set(self._watched)

    def note_state(self) -> None:
        """Record what trials have done to files and to the function's variables: it is no edit.

        A single value that they change, such as a counter, is theirs. An array, a collection or a
        revised file may hold more than they change, so it must next be as a run has left it.
        """
        for name in Recorded(self.digests).names(IN_PLACE):
            self.digests[IN_PLACE + name] = path_digest(str(self._folder / name))
        if self._function is None:
            return
        now = self._references(self._function).digests
        before = {
            name: self.digests[REFERS + name] for name in Recorded(self.digests).names(REFERS)
        }
        for name, digest in before.items():
            if digest != VARIES and not alike(now.get(name), digest):
                kept = name in self._bulky and name in now
                self.digests[REFERS + name] = _either(digest, now[name]) if kept else VARIES
        # Of the names that are new, those of a module that was only now imported are no state.
        roots = {name.partition(".")[0] for name in before}
        for name in now.keys() - before.keys():
            if name.partition(".")[0] in roots or name.partition(".")[0] not in sys.modules:
                self.digests[REFERS + name] = VARIES

    def edited(self) -> list[str]:
        """The files that were seen to change during this run. Cheap enough for every trial."""
        for key, (path, then) in self._watched.items():
            if (now := path_stamp(path)) != then and _name(key) not in self._suspect:
                self._watched[key] = path, now
                self._met[key.removeprefix(READ)].append(now)
                if not alike(path_digest(path), self.digests[key]):
                    self._edited.add(key.removeprefix(READ))
        return sorted(self._edited)

    def _release(self, outputs: Iterable[str]) -> None:
        for name in outputs:
            siblings = f"{Path(name).parent}{EVERY}{Path(name).suffix}"
            for key in READ + name, READ + siblings:
                if self._watched.pop(key, None):
                    del self.digests[key]
            if name in self._sorter.outputs:
                self.digests[WRITTEN + name] = VARIES

    def _watch(self, key: str, earlier: Recorded) -> None:
        path = str(self._folder / key.removeprefix(READ))
        now = path_stamp(path)
        self._watched[key] = path, now
        self._met[key.removeprefix(READ)] = [now]
        self.digests[key] = earlier.digest_now(key, self._folder)

    def _refer(self, function: Callable[..., Any], earlier: Recorded) -> None:
        found = self._references(function)
        self._bulky = found.bulky
        texts = _source(function, lambda value: value), _source(function, found.ephemera.without)
        self.digests[FUNCTION] = _either(*map(text_digest, texts))
        for name, digest in found.digests.items():
            then = earlier.digests.get(REFERS + name)
            if then == VARIES:
                digest = VARIES
            elif then and name in found.bulky and alike(then, digest):
                digest = _either(then, digest)
            self.digests[REFERS + name] = digest
        for file in found.files:
            name = os.path.relpath(file, self._folder.resolve())
            if READ + name not in self._watched and name not in self._sorter.outputs:
                self._watch(READ + name, Recorded())

    def _references(self, function: Callable[..., Any]) -> "References":
        from doe_ml.store.references import references

        settings = [*self._study.space.names, *self._study.fixed, "seed"]
        return references(function, self._folder, settings)


def _name(key: str) -> str:
    """A digest's name as the user knows it."""
    return key.removeprefix(READ).removeprefix(IN_PLACE).removeprefix(REFERS)


def _runner_digest(study: Study) -> str:
    """A key that is replaced changes no result. The first form is that of the first release."""
    forms = study.runner, without_credentials(study.runner)
    return _either(*(text_digest(identity(form)) for form in forms))


def _either(*digests: str) -> str:
    forms = " ".join(digests).split()
    return " ".join(dict.fromkeys(forms[: MOST_FORMS // 2] + forms[-MOST_FORMS // 2 :]))


def study_digest(study: Study) -> str:
    """Hash all of a study that could change its plan."""
    return text_digest(identity(plan_terms(study)))


def git_commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True)
        return done.stdout.decode().strip()
    return None


def _source(function: Callable[..., Any], form: Callable[[object], object]) -> str:
    """A function's text; where that is lost, as for one typed at a prompt, its instructions."""
    if isinstance(function, partial):
        # Stores hold this digest, so it must stay as it is. `references.py` covers the rest.
        bound = [*enumerate(function.args), *sorted(function.keywords.items())]
        plain = [(key, v) for key, v in bound if isinstance(v, int | float | str | Path | None)]
        return _source(function.func, form) + "".join(f"\n{key}={form(v)}" for key, v in plain)
    if not inspect.isroutine(function):
        function = type(function).__call__
    with suppress(OSError, TypeError):
        return inspect.getsource(function)
    if (code := getattr(function, "__code__", None)) is None:
        return function.__qualname__
    constants = [c for c in code.co_consts if isinstance(c, int | float | str | tuple)]
    return repr([code.co_code, code.co_names, constants])
