"""A worker process, seen from outside: start it, talk to it, end it."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe

from doe_ml.errors import DoeError

KILL_TIMEOUT = 30  # seconds that a keeper gets to end its processes

# A fresh interpreter, and not multiprocessing's `spawn`, which would run the user's script again.
_START = """\
import sys
lifeline, channel, *sys.path[:] = sys.argv[1:]
sys.argv[:] = ["doe worker"]
from doe_ml.execution.local.keeper import main
main(int(lifeline), int(channel))
"""


class WorkerProcess:
    """A worker: `channel` carries messages, `output` its prints, `lifeline` its exit code."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        try:
            self.lifeline, keepers_end = socket.socketpair()
            self.channel, workers_end = Pipe()
            with keepers_end, workers_end:
                ends = (keepers_end.fileno(), workers_end.fileno())
                self._keeper = subprocess.Popen(
                    [sys.executable, "-c", _START, *map(str, [*ends, *sys.path])],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    bufsize=0,
                    pass_fds=ends,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            raise DoeError(f"cannot start a worker: {error.strerror}. Try fewer workers.") from None
        assert self._keeper.stdout is not None
        self.output = self._keeper.stdout
        os.set_blocking(self.output.fileno(), False)

    def read_output(self) -> bytes:
        """Read all the output that is waiting."""
        return self.output.read(2**16) or b""

    def end(self) -> tuple[int, bytes]:
        """End the worker and all that it started. Gives its exit code and its last output."""
        report = b""
        with suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_WR)
        with suppress(OSError):
            self.lifeline.settimeout(KILL_TIMEOUT)
            report = self.lifeline.recv(16)
        with suppress(OSError):  # in case the keeper itself was killed
            os.killpg(self._keeper.pid, signal.SIGKILL)
        code = self._keeper.wait()
        with self.lifeline, self.channel, self.output:
            return int(report or code), self.read_output()
