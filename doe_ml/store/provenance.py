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
from typing import Any

from doe_ml.runners.watch.opens import stamp
from doe_ml.store.inputs import Sorter
from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.study.trials import FileUse, Stamp
from doe_ml.versions import file_digest

RUNNER, FUNCTION = "the runner section", "the function"
# How the names in a run's digests begin. The rest are the files that the runner declares.
READ, WRITTEN = "read: ", "written: "
REFERS = f"refers ({sys.implementation.cache_tag}): "  # instructions differ between Pythons
VARIES = ""  # in place of the digest of what trials themselves change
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
        self._met: set[tuple[str, Stamp | None]] = set()  # each state of a file that was digested
        self._edited: set[str] = set()
        self.digests: dict[str, str] = {}
        for name in self._declared:
            self._watch(name, Recorded())
        if function is None:
            self.digests[RUNNER] = _digest(identity(study.runner))
        else:
            self.digests[FUNCTION] = _digest(_source(function))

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
        for key, digest in self._references().items():
            self.digests[key] = VARIES if earlier.digests.get(key) == VARIES else digest
        if not earlier.digests:  # told results name no code, so none could have changed
            return []
        # An earlier release recorded only the declared names. Others count where both have them.
        keys = Recorded(self.digests).declared | earlier.declared
        keys |= self.digests.keys() & earlier.digests.keys()
        changed = (
            key for key in keys if not alike(self.digests.get(key), earlier.digests.get(key))
        )
        return sorted({key.removeprefix(READ).removeprefix(REFERS) for key in changed})

    def learn(self, use: FileUse, done: bool) -> bool:
        """Watch the files that a trial has read. True if the set of watched files has changed."""
        before = set(self._watched)
        self._release(self._sorter.rewritten())
        known = {key.removeprefix(READ) for key in self._watched}
        # An edit that was undone before the trial ended shows only in what the trial found.
        for name in known & use.read.keys() - {*use.written, *self.outdated(use)}:
            then = use.read[name]
            if (name, then) not in self._met and then != stamp(str(self._folder / name)):
                self._edited.add(name)
        if self._study.path:  # its edits are judged by what they mean
            known.add(self._study.path.resolve().name)
        for name, then in self._sorter.inputs(use, done, known).items():
            if stamp(str(self._folder / name)) != then:
                self._edited.add(name)
            elif len(self._watched) < MOST_INPUTS:
                self._watch(READ + name, Recorded())
        self._release([*use.written, *self._sorter.outputs.intersection(use.read)])
        return before != self._watched.keys()

    def outdated(self, use: FileUse) -> list[str]:
        """The files that changed under a trial when it was not yet known who changes them."""
        return self._sorter.outdated(use)

    def forget_what_varies(self) -> None:
        """What has changed while trials ran, such as a counter or a generator, is their state."""
        now = self._references()
        for key in Recorded(self.digests).names(REFERS):
            if not alike(now.get(REFERS + key), self.digests[REFERS + key]):
                self.digests[REFERS + key] = VARIES
        self.digests |= dict.fromkeys(now.keys() - self.digests.keys(), VARIES)

    def edited(self) -> list[str]:
        """The files that were seen to change during this run. Cheap enough for every trial."""
        self._release(self._sorter.rewritten())
        for key, (path, then) in self._watched.items():
            if (now := stamp(path)) != then:
                self._watched[key] = path, now
                self._met.add((key.removeprefix(READ), now))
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
        self._met.add((key.removeprefix(READ), now))
        self.digests[key] = earlier.digest_now(key, self._folder)

    def _references(self) -> dict[str, str]:
        if self._function is None:
            return {}
        from doe_ml.store.references import reference_digests

        settings = [*self._study.space.names, *self._study.fixed, "seed"]
        found = reference_digests(self._function, self._folder, settings)
        return {REFERS + name: digest for name, digest in found.items()}


def alike(one: str | None, other: str | None) -> bool:
    """Whether two digests agree, in either form where a value looks ephemeral."""
    return one == other or bool(one and other and {*one.split()} & {*other.split()})


def study_digest(study: Study) -> str:
    """Hash all of a study that could change its plan."""
    return _digest(identity(plan_terms(study)))


def git_commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=10, check=True)
        return done.stdout.decode().strip()
    return None


def _source(function: Callable[..., Any]) -> str:
    """A function's text; where that is lost, as for one typed at a prompt, its instructions."""
    if isinstance(function, partial):
        # Stores hold this digest, so it must stay as it is. `references.py` covers the rest.
        bound = [*enumerate(function.args), *sorted(function.keywords.items())]
        plain = [(key, v) for key, v in bound if isinstance(v, int | float | str | Path | None)]
        return _source(function.func) + "".join(f"\n{key}={value}" for key, value in plain)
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
