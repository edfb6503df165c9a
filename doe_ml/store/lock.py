"""One `doe run` at a time for each study. The kernel lets go however the holder dies."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from doe_ml.errors import StoreError
from doe_ml.store.database import explained
from doe_ml.store.paths import Layout

TRIES = 20  # a hundredth of a second apart: `holder` takes the lock for an instant
ASK_OR_TELL = ", to ask or tell"


@contextmanager
def locked(layout: Layout, short: bool = False) -> Iterator[None]:
    """Hold the study's lock. Others wait for a `short` hold, as many jobs may tell at once."""
    with explained(layout.folder):
        layout.folder.mkdir(exist_ok=True)
        file = layout.lock.open("ab", buffering=0)
    with file:
        with explained(layout.lock):
            refusals = 0
            while not _take(file, fcntl.LOCK_EX):
                who = holder(layout) or "another process"
                refusals = 0 if who.endswith(ASK_OR_TELL) else refusals + 1
                if refusals > TRIES * (10 if short else 1):
                    raise already_running(layout, who)
                time.sleep(0.01)
            file.truncate(0)
            since = time.strftime("%Y-%m-%d %H:%M:%S %Z")
            who = f"process {os.getpid()} on {socket.gethostname()}, since {since}"
            file.write((who + ASK_OR_TELL * short).encode())
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if a trial has forked


def holder(layout: Layout) -> str | None:
    """Name the process that holds the study's lock, if any."""
    with suppress(OSError), layout.lock.open("rb") as file:
        if not _take(file, fcntl.LOCK_SH):
            return file.read().decode(errors="replace") or "another process"
    return None


def already_running(layout: Layout, who: str) -> StoreError:
    return StoreError(
        f"{layout.folder} is locked: the study is already running, in {who}. "
        "Follow it with `doe status`, or stop it first."
    )


def _take(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
