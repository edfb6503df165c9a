"""The runner for few, wrong and missing labels."""

from pathlib import Path

from doe_ml.runners.data.splits import overlap
from doe_ml.runners.options import levels_of
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.runners.training import JaxRunner
from doe_ml.runners.weak_labels.options import (
    TEST_METRICS,
    VALIDATION_METRICS,
    data_sources,
    read_weak_labels_options,
)


class WeakLabelsRunner(JaxRunner):
    test_metrics = TEST_METRICS

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options = options = read_weak_labels_options(setup)
        held_out = options.test_fraction
        if setup.metric in VALIDATION_METRICS:
            held_out = max(levels_of("validation", options, setup))
        # The moons are drawn afresh for each seed, so their splits share no row.
        names = levels_of("data" if options.data else "dataset", options, setup)
        self.overlap = None if set(names) == {"moons"} else overlap(held_out, None)

    def _data_files(self) -> tuple[Path, ...]:
        return tuple(path for path in data_sources(self._options, self._setup).values() if path)

    def _new_trainer(self) -> Runner:
        from doe_ml.runners.weak_labels.trainer import Trainer

        return Trainer(self._setup, self._options)
