"""The runner for KarSein and its baselines."""

from pathlib import Path

from doe_ml.runners.karsein.options import TEST_METRICS, data_files, read_karsein_options
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.runners.training import JaxRunner


class KarseinRunner(JaxRunner):
    test_metrics = TEST_METRICS

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options = options = read_karsein_options(setup)
        self.overlap = options.held_out / (1 - 2 * options.held_out)

    def _data_files(self) -> tuple[Path, ...]:
        return data_files(self._options, self._setup)

    def _new_trainer(self) -> Runner:
        from doe_ml.runners.karsein.trainer import Trainer

        return Trainer(self._setup, self._options)
