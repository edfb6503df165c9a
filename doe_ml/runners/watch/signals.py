"""Signals that a trial handles itself, before it returns a half-trained score as if it were done.

scikit-learn's MLP swallows Ctrl-C, and Lightning exits with 0 on SIGTERM. Whatever the handler,
Python first writes a signal's number to its wake-up descriptor, where it can be read afterwards.
"""

import os
import signal
from contextlib import suppress
from weakref import WeakSet

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def stop_signal(numbers: bytes) -> int | None:
    """The first of the handled signals that asked the process to stop."""
    return next((number for number in numbers if number in STOP_SIGNALS), None)


def cut_short(number: int) -> str:
    """The cause of a trial that went on to end in good order after this signal."""
    return f"the trial was stopped by {signal.Signals(number).name}, so its score is no result."


class HandledSignals:
    """A context for each trial of this process. Only the main thread gets signals."""

    def __init__(self) -> None:
        self.stopped_by: int | None = None  # in the last trial
        self._earlier: int | None = None
        self._ends: tuple[int, ...] = ()

    def __enter__(self) -> None:
        if not self._ends:
            self._ends = os.pipe()
            for end in self._ends:
                os.set_blocking(end, False)
        self.stopped_by = None
        with suppress(ValueError):
            self._earlier = signal.set_wakeup_fd(self._ends[1], warn_on_full_buffer=False)
            _watching.add(self)

    def __exit__(self, *error: object) -> None:
        self.detach()
        with suppress(OSError):
            self.stopped_by = stop_signal(os.read(self._ends[0], 2**16))

    def detach(self) -> None:
        """Give the wake-up descriptor back to whoever had it, such as a notebook's event loop."""
        earlier, self._earlier = self._earlier, None
        _watching.discard(self)
        if earlier is not None:
            with suppress(ValueError, OSError):
                signal.set_wakeup_fd(earlier)

    def close(self) -> None:
        ends, self._ends = self._ends, ()
        for end in ends:
            os.close(end)


def _leave_children_alone() -> None:
    """A data loader ends its forked workers by SIGTERM, which says nothing of the trial."""
    for signals in list(_watching):
        signals.detach()


_watching: "WeakSet[HandledSignals]" = WeakSet()
os.register_at_fork(after_in_child=_leave_children_alone)
