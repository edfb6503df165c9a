"""The runner for few, wrong and missing labels. Only workers import JAX and read the data."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from doe_ml.runners.jax_runtime import start_jax
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.splits import overlap

if TYPE_CHECKING:
    from doe_ml.runners.weak_labels_trials import Trainer


class WeakLabelsRunner:
    def __init__(self, setup: Setup) -> None:
        # Imported here, where the lack of JAX reaches the user as the one line that it is.
        from doe_ml.runners import weak_labels_options as checks

        self._setup = setup
        self._options = checks.read_weak_labels_options(setup)
        self._sources = checks.data_sources(self._options, setup)
        self.test_metrics = checks.TEST_METRICS
        self.files = tuple(path for path in self._sources.values() if path)
        # The moons are drawn afresh for each seed, so their splits share no row.
        resplits = set(self._sources) != {"moons"}
        self.overlap = overlap(self._options.test_fraction, None) if resplits else None

    def prepare(self) -> None:
        _ = self._trainer

    def run(self, job: Job) -> Mapping[str, float]:
        return self._trainer.run(job)

    @cached_property
    def _trainer(self) -> "Trainer":
        start_jax()
        from doe_ml.runners.weak_labels_trials import Trainer

        return Trainer(self._setup, self._options, self._sources)
