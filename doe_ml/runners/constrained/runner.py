"""The runner for monotone, smooth and non-negative networks."""

from pathlib import Path

from doe_ml.runners.constrained.options import (
    COUPON,
    TEST_METRICS,
    data_files,
    read_constrained_options,
)
from doe_ml.runners.data.splits import overlap
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.runners.training import JaxRunner


class ConstrainedRunner(JaxRunner):
    test_metrics = TEST_METRICS

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options = options = read_constrained_options(setup)
        # Each seed draws its own coupons, but re-splits a table.
        tested = setup.metric in TEST_METRICS and not options.test_data
        held_out = options.test_fraction if tested else options.validation
        self.overlap = None if options.data == COUPON else overlap(held_out, None)

    def _data_files(self) -> tuple[Path, ...]:
        return data_files(self._options, self._setup)

    def _new_trainer(self) -> Runner:
        from doe_ml.runners.constrained.trainer import Trainer

        return Trainer(self._setup, self._options)
