"""The Pythons that a shell script ran, and whether the failure of one has spoilt the score."""

import os
import re
from ast import literal_eval
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from doe_ml.runners.watch.lifetime import MARK

_OUTERMOST_FRAME = re.compile(rb'File "(?:[^"\n]*/)?([^"/\n]+)", line \d+, in <module>')


@dataclass
class _Python:
    pid: int
    arguments: int  # their checksum
    programs: list[str]
    background: bool  # as a monitor is, which the script may well kill
    ended: bool = False  # in good order or not, but it was not killed
    finished: bool = False  # all that it printed has arrived


@dataclass(frozen=True)
class Failure:
    program: str
    status: int | None  # None if it was killed


class Pythons:
    """Follows the events that `lifetime.py` puts into the output."""

    def __init__(self, reports: Path, unchecked: Collection[str]) -> None:
        """The script goes on in the same way if one of the `unchecked` programs fails."""
        self._reports, self._unchecked = reports, unchecked
        self._started: list[_Python] = []
        self._before_score = 0  # how many had started by then
        self._scorers: list[_Python] = []  # one of these has printed it
        self._raised: set[str] = set()  # the scripts that tracebacks name

    def output(self, piece: bytes) -> Iterator[bytes]:
        """The parts of a piece that the program printed. Each event is taken in its turn."""
        for index, part in enumerate(piece.split(MARK)):
            if index % 2 == 0:
                self._raised.update(map(os.fsdecode, _OUTERMOST_FRAME.findall(part)))
                yield part
                continue
            match literal_eval(part.decode()):
                case pid, arguments, programs, background:
                    self._started.append(_Python(pid, arguments, programs, background))
                case pid, finished:
                    for one in (one for one in self._started if one.pid == pid):
                        one.ended, one.finished = True, finished

    def scored(self) -> None:
        """Note that the objective has just been printed."""
        self._before_score = len(self._started)
        foreground = [one for one in self._started if not one.background]
        running = [one for one in foreground if not one.ended or one is foreground[-1]]
        self._scorers = running if running and not running[-1].finished else []

    def failure(self) -> Failure | None:
        """That of the Python which printed the score, or of an earlier one that nothing checks.

        What starts after the score cannot alter it, and a second try makes up for the first.
        """
        last_tries = {one.arguments: one for one in self._started[: self._before_score]}
        spoilt = self._scorers[-1:] if all(self._status(one) != 0 for one in self._scorers) else []
        for one in last_tries.values():
            counts = one in spoilt or any(name in self._unchecked for name in one.programs)
            if counts and (status := self._status(one)) != 0:
                return Failure(next(iter(one.programs), "Python"), status)
        # Of a Python without the hook, only a traceback tells.
        unhooked = self._raised.difference(*(one.programs for one in self._started))
        return next(
            (Failure(name, 1) for name in sorted(unhooked) if name in self._unchecked), None
        )

    def _status(self, python: _Python) -> int | None:
        with suppress(OSError, IndexError):
            return (self._reports / f"status-{python.pid}").read_bytes()[-1]
        return None
