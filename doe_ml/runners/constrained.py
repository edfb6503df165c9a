"""The runner for monotone, smooth and non-negative networks. Only workers import JAX."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from doe_ml.runners.jax_runtime import start_jax
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.splits import overlap

if TYPE_CHECKING:
    from doe_ml.runners.constrained_trials import Trainer


class ConstrainedRunner:
    def __init__(self, setup: Setup) -> None:
        # At the top, a missing JAX would be reported as a runner that cannot be imported.
        from doe_ml.runners.constrained_options import TEST_METRICS, read_constrained_options

        self._setup = setup
        self._options = options = read_constrained_options(setup)
        self.test_metrics = TEST_METRICS
        self.files = tuple(options.tables(setup.folder).values())
        # Each seed draws its own coupons, but re-splits a table.
        tested = setup.metric in TEST_METRICS and not options.test_data
        held_out = options.test_fraction if tested else options.validation
        self.overlap = overlap(held_out, None) if self.files else None

    def prepare(self) -> None:
        _ = self._trainer

    def run(self, job: Job) -> Mapping[str, float]:
        return self._trainer.run(job)

    @cached_property
    def _trainer(self) -> "Trainer":
        start_jax()
        from doe_ml.runners.constrained_trials import Trainer

        return Trainer(self._setup, self._options)
