"""Watching a trial's program. Any Python within it reports for itself; see `startup/`.

Of other programs, the kernel tells which files they open; see `inotify.py`.
"""

import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from doe_ml.runners.watch.command_line import read_command
from doe_ml.runners.watch.endings import Failure, Pythons
from doe_ml.runners.watch.files import TRIAL_FILES, Reports
from doe_ml.runners.watch.lifetime import OUTPUT, SIGNALS
from doe_ml.runners.watch.opens import stamp
from doe_ml.runners.watch.signals import stop_signal


@dataclass
class Watch:
    env: dict[str, str]  # for the program
    inlet: BinaryIO  # for its output, to be closed once it has started
    outlet: BinaryIO  # what is read here goes through `pythons.output`
    pythons: Pythons
    stopped_by: int | None = None  # once it has ended: a signal that asked it to, and was handled
    failure: Failure | None = None  # of a Python whose exit status a shell script may hide


@contextmanager
def watching(
    words: Sequence[str], values: Sequence[str], env: Mapping[str, str], folder: Path
) -> Iterator[Watch]:
    """Start the program within this. Its `words`, and the `values` of variables, may name files."""
    command = read_command(words, values, folder)
    named = {path: stamp(path) for path in command.paths}
    TRIAL_FILES.expect(filter(named.get, named), command.is_remote)
    if signal.getsignal(signal.SIGQUIT) is signal.SIG_IGN:
        # Or the program would inherit that, and seem to run in the background of its script.
        with suppress(ValueError):
            signal.signal(signal.SIGQUIT, lambda *_: None)
    with TemporaryDirectory(prefix="doe-", ignore_cleanup_errors=True) as scratch:
        reports = Path(scratch)
        os.mkfifo(pipe := reports / OUTPUT)
        with (
            os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as outlet,
            pipe.open("wb", buffering=0) as inlet,
            (reports / "files").open("a+b", buffering=0) as file,
        ):
            files = Reports(file.fileno(), file.name)
            own = {**env, **files.variables(env, str(folder)), "DOE_WATCH_REPORTS": scratch}
            own.pop("DOE_WATCH_OUTERMOST", None)
            watch = Watch(own, inlet, outlet, Pythons(reports, command.unchecked))
            yield watch
            for event in files.take():
                TRIAL_FILES.add(*event)
        with suppress(FileNotFoundError):
            watch.stopped_by = stop_signal((reports / SIGNALS).read_bytes())
        watch.failure = watch.pythons.failure() if command.is_script else None
    for path, before in named.items():
        if before and path not in command.targets:
            TRIAL_FILES.add("named", path, before)
            if path in command.revised:
                TRIAL_FILES.add("revised", path, before)
        elif stamp(path) != before:
            TRIAL_FILES.add("written", path, before)
