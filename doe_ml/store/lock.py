"""One `doe run` at a time for each study. The kernel lets go however the holder dies."""

import errno
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import IO

from doe_ml.errors import DoeError, StoreError
from doe_ml.store.faults import explained
from doe_ml.store.paths import Layout

TRIES = 20  # a hundredth of a second apart: `holder` takes the lock for an instant
ASK_OR_TELL = ", to ask or tell"
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def require_posix() -> None:
    """Refuse a system without the locks and signals that a study's store and workers need."""
    if not find_spec("fcntl"):
        raise DoeError(
            "running a study needs Linux or another POSIX system. On Windows, use WSL. "
            "Planning, and analysing a table or a finished study, work here."
        )


@contextmanager
def locked(layout: Layout, short: bool = False) -> Iterator[None]:
    """Hold the study's lock. Others wait for a `short` hold, as many jobs may tell at once."""
    require_posix()
    import fcntl

    with explained(layout.folder):
        layout.folder.mkdir(exist_ok=True)
        file = layout.lock.open("ab", buffering=0)
    with file:
        with explained(layout.lock):
            refusals = 0
            while not _take(file, shared=False):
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
    with suppress(OSError, ImportError, StoreError), layout.lock.open("rb") as file:
        if not _take(file, shared=True):
            return file.read().decode(errors="replace") or "another process"
    return None


def already_running(layout: Layout, who: str) -> StoreError:
    return StoreError(
        f"{layout.folder} is locked: the study is already running, in {who}. "
        "Follow it with `doe status`, or stop it first."
    )


def _take(file: IO[bytes], shared: bool) -> bool:
    import fcntl

    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise StoreError(
            f"cannot lock {file.name}: its file system does not support flock ({error.strerror}). "
            "Move the study to another disk, or make its .doe folder a link to one. "
            "Lustre needs the mount option flock, and NFS its lock service."
        ) from None
    return True
