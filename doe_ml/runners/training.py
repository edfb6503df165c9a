"""What the runners of built-in models share: only workers load the libraries and the data."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from doe_ml.models.extra import require_jax
from doe_ml.runners.protocol import Job, Runner


class ModelRunner(ABC):
    """The constructor reads only the study file. Whatever a run lacks is found by `files`."""

    plannable = True

    def prepare(self) -> None:
        _ = self._trainer

    def run(self, job: Job) -> float | Mapping[str, float]:
        return self._trainer.run(job)

    @cached_property
    def _trainer(self) -> Runner:
        return self._new_trainer()

    @abstractmethod
    def _new_trainer(self) -> Runner:
        """Does the slow imports, and reads the data."""


class JaxRunner(ModelRunner):
    """A runner whose trainer needs JAX."""

    @cached_property
    def files(self) -> tuple[Path, ...]:
        require_jax()
        return self._data_files()

    @cached_property
    def _trainer(self) -> Runner:
        _ = self.files
        start_jax()
        return self._new_trainer()

    @abstractmethod
    def _data_files(self) -> tuple[Path, ...]:
        """Raises `RunnerError` for one that is missing."""


def start_jax() -> None:
    """Call this before the first computation. What the user has set in the environment stays."""
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("PJRT_NPROC", threads)  # or each worker takes every core
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # workers share a GPU

    import jax

    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    for option, value in {
        "jax_compilation_cache_dir": str(caches / "doe" / "jax"),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }.items():
        if option.upper() not in os.environ:
            jax.config.update(option, value)  # type: ignore[no-untyped-call]
