"""What is kept of a trial's output: its log, cut short under a flood."""

import sys
from pathlib import Path

from doe_ml.errors import StoreError

HEAD = 4 * 2**20  # bytes that are written as they come, for `tail -f`
TAIL = 2**20  # bytes of the end that are held back until the trial is over


def last_lines(log: Path) -> str:
    """The end of a log, for an error message."""
    output = log.read_bytes()[-4000:] if log.exists() else b""
    return "\n".join(output.decode(errors="replace").splitlines()[-15:])


class Log:
    """Adds one attempt to a trial's log. A trial that is silent and succeeds gets no file.

    `whole` is for the copy of a log that has been cut down already.
    """

    def __init__(self, path: Path, whole: bool = False) -> None:
        self._path = path
        self._head = sys.maxsize if whole else HEAD
        self._received = 0
        self._tail = bytearray()

    def write(self, output: bytes) -> None:
        room = max(self._head - self._received, 0)
        if room and output:
            again = not self._received and self._path.exists()
            self._append((b"\n[doe] Another attempt follows.\n" if again else b"") + output[:room])
        self._received += len(output)
        self._tail += output
        del self._tail[:-TAIL]

    def close(self, remark: str | None = None) -> None:
        if remark:
            start = "\n" if self._tail and not self._tail.endswith(b"\n") else ""
            self.write(f"{start}[doe] {remark}\n".encode())
        if (unwritten := self._received - self._head) > TAIL:
            self._append(f"\n[doe] {unwritten - TAIL:,} bytes are left out here.\n".encode())
        if unwritten > 0:
            self._append(bytes(self._tail[-unwritten:]))

    def _append(self, output: bytes) -> None:
        try:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.write(output)
        except OSError as error:
            raise StoreError(
                f"cannot write {self._path}: {error.strerror}. Finished trials are safe. "
                "Make room there, then run the same command again."
            ) from None
