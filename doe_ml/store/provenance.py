"""What produced a result: the code, the packages and the commit."""

import hashlib
import inspect
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.versions import file_digest


class Code:
    """Digests of all that results depend on besides their settings, by the name a user knows."""

    def __init__(
        self, study: Study, files: Iterable[str | Path], function: Callable[..., Any] | None
    ) -> None:
        # Names are relative, so that a study can be moved or copied with its results.
        paths = [study.folder / file for file in files]
        self._files = {os.path.relpath(path, study.folder): path for path in paths}
        self._stamps = {name: _stamp(path) for name, path in self._files.items()}
        self.digests = {name: file_digest(path) for name, path in self._files.items()}
        if function is None:
            self.digests["the runner section"] = _digest(identity(study.runner))
        else:
            self.digests["the function"] = _digest(_source(function))

    @property
    def own_files(self) -> dict[Path, str]:
        """The digests of the files in the study's folder. Packages may lie elsewhere on a node."""
        inside = (name for name in self._files if not name.startswith(f"..{os.sep}"))
        return {self._files[name]: self.digests[name] for name in inside}

    def differences(self, earlier: Mapping[str, str]) -> list[str]:
        names = self.digests.keys() | earlier.keys()
        return sorted(name for name in names if self.digests.get(name) != earlier.get(name))

    def edited(self) -> list[str]:
        """The files that have changed since this was made. Cheap enough for every trial."""
        changed = []
        for name, path in self._files.items():
            if (stamp := _stamp(path)) != self._stamps[name]:
                if file_digest(path) == self.digests[name]:
                    self._stamps[name] = stamp
                else:
                    changed.append(name)
        return changed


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
        # Other objects have no text that stays the same from one process to the next.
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


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
