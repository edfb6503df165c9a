"""What an outermost Python of a trial's program reports of itself: its start, signals and end.

The program loads this file, in whatever Python it has. So it imports nothing of doe, and keeps to
the syntax of Python 3.8.
"""

# pathlib would slow the start of every program.
# ruff: noqa: PTH105, PTH107, PTH110, PTH116, PTH118, PTH123
from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn
from zlib import crc32

OUTPUT, SIGNALS = "output", "signals"  # in the folder of reports, beside each Python's status
MARK = b"\0doe-watch\0"  # around an event, within the program's output


def report(reports: str) -> None:
    """Events go into the output's own pipe, which alone keeps their order with the score."""
    pid, output = os.getpid(), os.path.join(reports, OUTPUT)
    status_file = os.path.join(reports, f"status-{pid}")

    def tell(*event: object) -> None:
        with suppress(OSError):  # the trial is over, and has left this process behind
            pipe = os.open(output, os.O_WRONLY | os.O_NONBLOCK)
            os.set_blocking(pipe, True)
            os.write(pipe, MARK + ascii((pid, *event)).encode() + MARK)
            os.close(pipe)

    def end(status: int, gone: bool = True) -> None:
        if os.getpid() != pid:
            return
        with suppress(OSError, ValueError), open(status_file, "ab") as file:
            file.write(bytes([status & 0xFF]))
            file.flush()
            # What a pipe or a file has taken may still be on its way to the output.
            direct = any(os.path.samestat(os.fstat(1), os.stat(to)) for to in (output, os.devnull))
            tell(gone and direct)

    def at_exit() -> None:
        if os.getpid() == pid:
            with suppress(Exception):  # the program may have put anything there
                sys.stdout.flush()
            end(hasattr(sys, "last_value"))
            _append_exit_status(status_file)

    def exit_at_once(status: int) -> NoReturn:
        end(status)
        real_exit(status)

    real_exit, os._exit = os._exit, exit_at_once
    atexit.register(at_exit)
    sys.addaudithook(lambda event, _: end(0, gone=False) if event == "os.exec" else None)
    _report_signals(reports)
    with suppress(OSError):
        os.remove(status_file)  # that of a launcher, which has become this Python
    words = getattr(sys, "orig_argv", sys.argv)
    # A shell starts what runs in the background with this signal ignored.
    background = signal.getsignal(signal.SIGQUIT) is signal.SIG_IGN
    names = [name[:100] for name in python_programs(words)[:3]]  # a short write is atomic
    tell(crc32(ascii(words).encode()), names, background)


def python_programs(words: Sequence[str]) -> list[str]:
    """The scripts and modules among a command's words. An installer is no part of the training."""
    modules = [word for n, word in enumerate(words[1:]) if words[n] == "-m" and word != "pip"]
    return [word.rpartition("/")[2] for word in words if word.endswith(".py")] + modules


def _append_exit_status(path: str) -> None:
    """Python shows a `SystemExit` to no hook, but glibc hands the status to a C function."""
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        if file := libc.fopen(os.fsencode(path), b"a"):
            libc.on_exit(libc.fputc, ctypes.c_void_p(file))


def _report_signals(reports: str) -> None:
    """It takes over what the Python before it had got by then, as `eval.py` from `train.py`."""
    draft, signals = os.path.join(reports, str(os.getpid())), os.path.join(reports, SIGNALS)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
    if os.path.exists(signals):
        with open(signals, "rb") as file:
            os.write(descriptor, file.read())
    signal.set_wakeup_fd(descriptor)
    os.replace(draft, signals)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
