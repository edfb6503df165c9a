"""Watching a trial's program. Any Python within it reports for itself; see `startup/`.

Of other programs, only the files are known that the command line or its shell scripts name.
"""

import os
from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from doe_ml.runners.watch.files import TRIAL_FILES
from doe_ml.runners.watch.opens import stamp
from doe_ml.runners.watch.shell import named_paths
from doe_ml.runners.watch.signals import stop_signal


@dataclass
class Watch:
    env: dict[str, str]  # for the program
    stopped_by: int | None = None  # once it has ended: a signal that asked it to, and was handled
    crashed: bool = False  # its main Python ended in an exception, which a shell script may hide


@contextmanager
def watching(words: Iterable[str], env: Mapping[str, str], folder: Path) -> Iterator[Watch]:
    """Start the program within this. `words` may name files, relative to the folder."""
    paths, targets = named_paths(words, folder)
    named = {path: stamp(path) for path in paths}
    with TemporaryDirectory(prefix="doe-", ignore_cleanup_errors=True) as reports:
        places = [str(Path(__file__).with_name("startup")), env.get("PYTHONPATH")]
        own = {"PYTHONPATH": os.pathsep.join(filter(None, places)), "DOE_WATCH_SIGNALS": "1"}
        own |= {"DOE_WATCH_REPORTS": reports, "DOE_WATCH_FOLDER": str(folder)}
        watch = Watch({**env, **own})
        yield watch
        with suppress(FileNotFoundError):
            watch.stopped_by = stop_signal(Path(reports, "signals").read_bytes())
        watch.crashed = _main_python_crashed([*_events(Path(reports, "programs"))])
        for event in _events(Path(reports, "files")):
            TRIAL_FILES.add(*event)
    for path, before in named.items():
        if before and path not in targets:
            TRIAL_FILES.add("named", path, before)
        elif stamp(path) != before:
            TRIAL_FILES.add("written", path, before)


def _events(report: Path) -> Iterator[tuple[Any, ...]]:
    with suppress(FileNotFoundError, SyntaxError):  # a kill may cut the last line short
        yield from map(literal_eval, report.read_text().splitlines())


def _main_python_crashed(events: list[tuple[Any, ...]]) -> bool:
    """Whether the last Python crashed, and ran longest. A script may well let a lesser one fail."""
    spans = [later[1] - earlier[1] for earlier, later in pairwise(events)]
    return bool(spans) and events[-1][0] == "crash" and spans[-1] == max(spans)
