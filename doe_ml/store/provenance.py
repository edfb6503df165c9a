"""What produced a result: the code, the packages and the commit."""

import inspect
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from warnings import catch_warnings

from doe_ml.runners.watch.files import IN_PLACE, first_of_each_type
from doe_ml.runners.watch.mentions import SOURCE_SUFFIXES, Mentions
from doe_ml.runners.watch.opens import is_outside, stamp
from doe_ml.secrets import without_credentials, without_keys
from doe_ml.store.digests import alike, is_pattern, path_digest, path_stamp, text_digest
from doe_ml.store.inputs import MOST_OUTPUTS, Sorter, whole_folders
from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.study.trials import FileUse, Stamp

if TYPE_CHECKING:
    from doe_ml.store.references import References

RUNNER, FUNCTION = "the runner section", "the function"
# How the names in a run's digests begin. The rest are the files that the runner declares.
READ, WRITTEN, WRITABLE = "read: ", "written: ", "writable: "
REFERS = f"refers ({sys.implementation.cache_tag}): "  # instructions differ between Pythons
VARIES = ""  # in place of the digest of what trials themselves change
MOST_FORMS = 8  # digests of one value: half from its first states, half from its last
MOST_INPUTS = 500  # of one type; each is looked at before and after every trial


@dataclass(frozen=True)
class Recorded:
    """The digests that a run stored."""

    digests: Mapping[str, str] = field(default_factory=dict)

    def names(self, kind: str) -> list[str]:
        return [name.removeprefix(kind) for name in self.digests if name.startswith(kind)]

    @property
    def declared(self) -> set[str]:
        """The names that are known before any trial runs."""
        found = READ, WRITTEN, WRITABLE, IN_PLACE, "refers ("
        return {name for name in self.digests if not name.startswith(found)}

    def digest_now(self, key: str, folder: Path) -> str:
        """The present digest of a file that this run had."""
        path, earlier = folder / (name := _name(key)), self.digests.get(key, "")
        if earlier and WRITABLE + name in self.digests and not path.exists():
            return earlier  # a cache, which trials make again
        return path_digest(str(path), earlier, key.startswith(READ) and is_outside(name))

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
        levels = [getattr(one.domain, "levels", ()) for one in study.space.factors]
        self.mentions = Mentions(folder, [levels, study.fixed, study.runner])
        self.mentions.add_files(self._declared)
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
        self.digests |= {k: VARIES for k in earlier.digests if k.startswith((IN_PLACE, WRITABLE))}
        for name in earlier.names(READ):
            self._watch(READ + name, earlier)
        self.mentions.add_files(earlier.names(READ))
        if self._function:
            self._refer(self._function, earlier)
        else:
            self._note_environment()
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

    def learn(self, use: FileUse, done: bool, trusting: bool) -> None:
        """Watch the files that a trial has read.

        One that then changed under it is taken for an edit, unless the user is `trusting`.
        """
        self.digests |= {key: VARIES for key in use.written if key.startswith(IN_PLACE)}
        use = replace(use, written=set(map(_name, use.written)))
        known = {key.removeprefix(READ) for key in self._watched}
        for name in known & use.read.keys() - use.written - use.writable:
            then, met = use.read[name], self._met[name]
            # Workers that start together may each make the same cache, before it is watched.
            superseded = met[0] is not None and use.started <= then[0] < met[0][0]
            # An edit that was undone before the trial ended shows only in what the trial found.
            expected = then in met or then == stamp(str(self._folder / name))
            if not (superseded or expected or is_outside(name) or WRITABLE + name in self.digests):
                self._edited.add(name)
        if self._study.path:  # its edits are judged by what they mean
            known.add(self._study.path.resolve().name)
        # Where a hook has not seen a write, an edit of a known input looks just the same.
        writable = use.writable - use.written - (known - use.read.keys())
        for name in self._sorter.take_back(use) if done else ():
            self.digests.pop(WRITTEN + name, None)
            self.digests[WRITABLE + name] = VARIES
        use = self._with_unhooked(use, writable)
        found = self._sorter.sort(use, done, known)
        own = {
            name
            for name in found.changed
            if WRITABLE + name in self.digests or (trusting and _may_be_output(name))
        }
        self._sorter.note(own)
        self._edited.update({*found.changed} - own)
        given = [name for name in found.inputs if WRITABLE + name not in self.digests]
        folders = whole_folders(self._folder, use.listed | self.mentions.listed, given, known)
        new = [*folders, *found.inputs]
        for name in first_of_each_type(new, MOST_INPUTS, known) if new else ():
            self._watch(READ + name, Recorded())
        self._release([*use.written, *self._sorter.outputs & {*use.read, *use.named}])

    def _with_unhooked(self, use: FileUse, writable: set[str]) -> FileUse:
        """Count as read what the kernel has seen opened, if the study's own words spell it."""
        self.mentions.add_files(use.read, hooked=True)
        self.mentions.add_files(use.named, hooked=False)
        certain = {*use.named, *use.read}
        meant = self.mentions.vouch({*use.opened, *writable}, use.listed, certain) | certain
        if len(self.digests) < MOST_OUTPUTS:
            self.digests |= {WRITABLE + n: VARIES for n in filter(_may_be_output, writable & meant)}
        return replace(use, read={n: use.opened[n] for n in meant & use.opened.keys()} | use.read)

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
        for key, (path, then) in list(self._watched.items()):
            if (now := path_stamp(path)) != then:
                self._watched[key] = path, now
                self._met[name := key.removeprefix(READ)].append(now)
                if alike(Recorded(self.digests).digest_now(key, self._folder), self.digests[key]):
                    continue
                if key.startswith(READ) and WRITABLE + name in self.digests:
                    self._sorter.note([name])
                    self._release([name])
                else:
                    self._edited.add(name)
        return sorted(self._edited)

    def _release(self, outputs: Sequence[str]) -> None:
        """Another worker's trial may have seen the change before its author reported it."""
        patterns = [key for key in self._watched if is_pattern(key)] if outputs else []
        for name in outputs:
            for key in READ + name, *(one for one in patterns if _lists(_name(one), name)):
                if self._watched.pop(key, None):
                    del self.digests[key]
                if _name(key) not in self._declared:
                    self._edited.discard(_name(key))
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
        self.mentions.add_texts(found.texts)
        texts = _source(function, lambda value: value), _source(function, found.ephemera.without)
        keyless = without_keys(texts[1])
        self.digests[FUNCTION] = _either(*map(text_digest, (*texts, keyless)))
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

    def _note_environment(self) -> None:
        """The variables that the runner's scripts look up, unless its section sets them."""
        from doe_ml.store.scope import environment

        given = (self._study.runner or {}).get("env") or ()
        for file in (self._folder / name for name in self._declared if name.endswith(".py")):
            with suppress(OSError, SyntaxError, ValueError), catch_warnings(action="ignore"):
                for name, value in environment(compile(file.read_bytes(), file, "exec")):
                    if name[1:] not in given:
                        self.digests[REFERS + name] = text_digest(repr(value))

    def _references(self, function: Callable[..., Any]) -> "References":
        from doe_ml.store.references import references

        settings = [*self._study.space.names, *self._study.fixed, "seed"]
        return references(function, self._folder, settings, self.mentions.given)


def _name(key: str) -> str:
    """A digest's name as the user knows it."""
    return key.removeprefix(READ).removeprefix(IN_PLACE).removeprefix(REFERS)


def _may_be_output(name: str) -> bool:
    """People write code and configs, but programs too write JSON."""
    return name.endswith(".json") or not name.lower().endswith(SOURCE_SUFFIXES)


def _lists(pattern: str, name: str) -> bool:
    return fnmatch(name, pattern) and name.count("/") == pattern.count("/")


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
