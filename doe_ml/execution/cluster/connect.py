"""Where Dask workers come from, and the simplest case: a cluster that is already running."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

from distributed import Client, Future

from doe_ml.errors import DoeError
from doe_ml.execution.trial import error_line

CONNECT_TIMEOUT = 20  # seconds


class Cluster(Protocol):
    """Where the Dask workers come from."""

    def connect(self) -> Client: ...

    def adapt(self, client: Client, trials: int, busy: Collection[str]) -> None:
        """Scale to the `trials` that want a worker. This is called often."""

    def has_time(self, worker: str) -> bool:
        """Whether a worker will last long enough for another trial."""

    def note(self, seconds: float) -> None:
        """Learn that a trial has kept a worker for so long."""

    def expiry(self, worker: str) -> str | None:
        """Say that a worker's time ran out, if it did."""

    def close(self) -> None: ...


class RunningCluster:
    """A cluster that someone else starts and stops."""

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._first_task: Future[int] | None = None

    def connect(self) -> Client:
        is_file = str(self._scheduler).endswith(".json")
        if is_file and not Path(self._scheduler).is_file():
            raise DoeError(f"there is no scheduler file {self._scheduler}. Start the scheduler.")
        where = (
            {"scheduler_file": str(self._scheduler)} if is_file else {"address": self._scheduler}
        )
        try:
            return Client(**where, timeout=CONNECT_TIMEOUT, set_as_default=False, name="doe")
        except (OSError, ValueError, TypeError, RuntimeError, KeyError) as error:
            raise DoeError(
                f"cannot reach a Dask scheduler at {self._scheduler}: {error_line(error)}\n"
                "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None

    def adapt(self, client: Client, trials: int, busy: Collection[str]) -> None:
        if not busy and self._first_task is None:  # an adaptive cluster waits for a task
            self._first_task = client.submit(int, pure=False)

    def has_time(self, worker: str) -> bool:
        return True

    def note(self, seconds: float) -> None:
        pass

    def expiry(self, worker: str) -> str | None:
        return None

    def close(self) -> None:
        pass
