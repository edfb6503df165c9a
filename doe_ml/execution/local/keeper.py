"""The small process that stands between `doe run` and each worker, and cleans up after it.

`doe run` cannot clean up after its own `kill -9`, nor a worker after its own segfault. The keeper
runs no trial, so it outlives both. It holds one end of a socket, the lifeline. When the other end
closes or the worker dies, it ends every process that the trials have started.
"""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from threading import Thread
from typing import NoReturn

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, channel: int) -> None:
    # Orphans come to this process and not to init, even those that left the process group.
    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    if worker := os.fork():
        os.close(channel)
        _keep(worker, lifeline)
    os.close(lifeline)
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    from doe_ml.execution.local.worker import serve

    serve(channel)


def _keep(worker: int, lifeline: int) -> NoReturn:
    def end_worker_when_let_go() -> None:
        with suppress(OSError):
            os.read(lifeline, 1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)

    try:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        Thread(target=end_worker_when_let_go, daemon=True).start()
        while (ended := os.wait())[0] != worker:
            pass
        _end_descendants()
        os.write(lifeline, str(os.waitstatus_to_exitcode(ended[1])).encode())
    finally:
        os.killpg(0, signal.SIGKILL)  # this process too
        os._exit(1)


def _end_descendants() -> None:
    with suppress(ChildProcessError):  # raised once there are none
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            import psutil

            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            os.wait()


def _prctl(option: int, value: int) -> None:
    """Only Linux has this. Elsewhere the process group is all that can be ended."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))
