"""What produced a result: the code, the packages and the commit."""

import hashlib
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

from doe_ml.runners.watch.opens import stamp
from doe_ml.store.inputs import Sorter
from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.study.trials import FileUse, Stamp
from doe_ml.versions import file_digest

if TYPE_CHECKING:
    from doe_ml.store.references import References

RUNNER, FUNCTION = "the runner section", "the function"
# How the names in a run's digests begin. The rest are the files that the runner declares.
READ, WRITTEN = "read: ", "written: "
REFERS = f"refers ({sys.implementation.cache_tag}): "  # instructions differ between Pythons
VARIES = ""  # in place of the digest of what trials themselves change
MOST_FORMS = 8  # digests of one value: half from its first states, half from its last
MOST_INPUTS = 500  # each is looked at before and after every trial
LARGE = 10**7  # bytes; such a file is not read again while it is older than the last run


@dataclass(frozen=True)
class Recorded:
    """The digests that a run stored, and when it started."""

    digests: Mapping[str, str] = field(default_factory=dict)
    started: float = 0

    def names(self, kind: str) -> list[str]:
        return [name.removeprefix(kind) for name in self.digests if name.startswith(kind)]

    @property
    def declared(self) -> set[str]:
        """The names that are known before any trial runs."""
        return {name for name in self.digests if not name.startswith((READ, WRITTEN, "refers ("))}

    def digest_now(self, key: str, folder: Path) -> str:
        """The present digest of a file that this run had."""
        path = folder / key.removeprefix(READ)
        changed, size = stamp(str(path)) or (0, 0)
        unchanged = size > LARGE and changed / 1e9 < self.started and key in self.digests
        return self.digests[key] if unchanged else file_digest(path)

    def changes(self, study: Study) -> list[str]:
        """What differs now, as far as that shows without the runner or the function."""
        files = [*self.declared - {RUNNER, FUNCTION}, *(READ + name for name in self.names(READ))]
        now = {key: self.digest_now(key, study.folder) for key in files}
        if RUNNER in self.digests:
            now[RUNNER] = _digest(identity(study.runner))
        return sorted(key.removeprefix(READ) for key in now if now[key] != self.digests[key])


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
        self.digests: dict[str, str] = {}
        for name in self._declared:
            self._watch(name, Recorded())
        if function is None:
            self.digests[RUNNER] = _digest(identity(study.runner))

    @property
    def own_files(self) -> dict[Path, str]:
        """The digests of the files in the study's folder. Packages may lie elsewhere on a node."""
        inside = (name for name in self._declared if not name.startswith(f"..{os.sep}"))
        return {self._folder / name: self.digests[name] for name in inside}

    def resume(self, earlier: Recorded) -> list[str]:
        """Take over what the last run learned of its trials, and name what has changed since."""
        self._sorter = Sorter(self._folder, earlier.names(WRITTEN))
        self.digests |= {WRITTEN + name: VARIES for name in self._sorter.outputs}
        for name in earlier.names(READ):
            self._watch(READ + name, earlier)
        if self._function:
            self._refer(self._function, earlier)
        if not earlier.digests:  # told results name no code, so none could have changed
            return []
        # An earlier release recorded only the declared names. Others count where both have them.
        keys = Recorded(self.digests).declared | earlier.declared
        keys |= self.digests.keys() & earlier.digests.keys()
        changed = (
            key for key in keys if not alike(self.digests.get(key), earlier.digests.get(key))
        )
        return sorted({key.removeprefix(READ).removeprefix(REFERS) for key in changed})

    def learn(self, trial: str, use: FileUse | None, done: bool) -> list[str]:
        """Watch the files that a trial has read. Gives those for whose sake it must run again."""
        if use is None and not self._sorter.doubts(trial):
            return []
        use = use or FileUse(0, {}, {}, set())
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
        found = self._sorter.sort(trial, use, done, known)
        self._edited.update(found.edited)
        for name in found.inputs[: max(MOST_INPUTS - len(self._watched), 0)]:
            self._watch(READ + name, Recorded())
        self._release([*use.written, *self._sorter.outputs.intersection(use.read)])
        return found.doubtful

    @property
    def watched(self) -> set[str]:
        return set(self._watched)

    def note_state(self) -> None:
        """Record what trials have done to the function's variables, as that is no edit.

        A single value that they change, such as a counter, is theirs. An array or a collection
        may hold more than they change, so it must next be as a run has found it or left it.
        """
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
            if (now := stamp(path)) != then:
                self._watched[key] = path, now
                self._met[key.removeprefix(READ)].append(now)
                if file_digest(Path(path)) != self.digests[key]:
                    self._edited.add(key.removeprefix(READ))
        return sorted(self._edited)

    def _release(self, outputs: Iterable[str]) -> None:
        for name in outputs:
            if self._watched.pop(READ + name, None):
                del self.digests[READ + name]
            if name in self._sorter.outputs:
                self.digests[WRITTEN + name] = VARIES

    def _watch(self, key: str, earlier: Recorded) -> None:
        path = str(self._folder / key.removeprefix(READ))
        now = stamp(path)
        self._watched[key] = path, now
        self._met[key.removeprefix(READ)] = [now]
        self.digests[key] = earlier.digest_now(key, self._folder)

    def _refer(self, function: Callable[..., Any], earlier: Recorded) -> None:
        found = self._references(function)
        self._bulky = found.bulky
        texts = _source(function, lambda value: value), _source(function, found.ephemera.without)
        self.digests[FUNCTION] = _either(*map(_digest, texts))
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


def alike(one: str | None, other: str | None) -> bool:
    """Whether two digests agree. Each lists the forms that its value may take."""
    return one == other or bool(one and other and {*one.split()} & {*other.split()})


def _either(*digests: str) -> str:
    forms = " ".join(digests).split()
    return " ".join(dict.fromkeys(forms[: MOST_FORMS // 2] + forms[-MOST_FORMS // 2 :]))


def study_digest(study: Study) -> str:
    """Hash all of a study that could change its plan."""
    return _digest(identity(plan_terms(study)))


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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
