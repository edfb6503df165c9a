"""The runner for scikit-learn estimators. Only workers import scikit-learn and read the data."""

from functools import cached_property
from pathlib import Path

from doe_ml.runners.data.splits import overlap
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.runners.sklearn.options import data_sources, model_paths, read_sklearn_options
from doe_ml.runners.training import ModelRunner
from doe_ml.runners.user_code import source_files, split_import_path, with_local_imports


class SklearnRunner(ModelRunner):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._options = options = read_sklearn_options(setup)
        self.overlap = overlap(options.test_fraction, options.folds)

    @cached_property
    def files(self) -> tuple[Path, ...]:
        setup, options = self._setup, self._options
        estimators = [*model_paths(options, setup).values(), *options.steps.values()]
        files = [path for path in data_sources(options, setup).values() if path]
        for path in estimators:
            files += source_files(split_import_path(path)[0], [setup.folder], setup)
        return with_local_imports(files, setup.folder)

    def _new_trainer(self) -> Runner:
        from doe_ml.runners.sklearn.trainer import Trainer

        return Trainer(self._setup, self._options)
