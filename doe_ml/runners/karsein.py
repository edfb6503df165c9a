"""The runner for KarSein and its baselines. Only workers import JAX and read the data."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from doe_ml.runners.jax_runtime import start_jax
from doe_ml.runners.karsein_options import data_files, read_karsein_options
from doe_ml.runners.protocol import Job, Setup

if TYPE_CHECKING:
    from doe_ml.runners.karsein_trials import Trainer


class KarseinRunner:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options = options = read_karsein_options(setup)
        self.files = data_files(options, setup)
        self.overlap = options.held_out / (1 - 2 * options.held_out)

    def prepare(self) -> None:
        _ = self._trainer

    def run(self, job: Job) -> Mapping[str, float]:
        return self._trainer.run(job)

    @cached_property
    def _trainer(self) -> "Trainer":
        start_jax()
        from doe_ml.runners.karsein_trials import Trainer

        return Trainer(self._setup, self._options)
