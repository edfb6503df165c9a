"""What the runners of built-in models share: only workers load the libraries and the data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from doe_ml.models.extra import require_jax
from doe_ml.runners.jax_runtime import start_jax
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
