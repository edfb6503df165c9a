"""The rows of a constrained trial. They depend on the data and the seed, never on the model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from doe_ml.errors import TableError, listing
from doe_ml.models.constrained import coupon
from doe_ml.models.constrained.encoding import check_directions, encode, learn_inputs, learn_output
from doe_ml.models.constrained.table import Sample, coded_table
from doe_ml.models.settings.constrained import Direction, Task
from doe_ml.runners.constrained.options import ConstrainedOptions, TrialSettings
from doe_ml.runners.data.datasets import Columns, Dataset, find_class, table_dataset
from doe_ml.runners.data.splits import hold_out
from doe_ml.runners.options import blaming, error_at, levels_of
from doe_ml.runners.protocol import Setup
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.levels import spell
from doe_ml.tables.infer.names import find_column, matches

_YES = {"1", "yes", "y", "true", "t", "positive"}


class DataSplit(NamedTuple):
    fitting: Sample
    validation: Sample
    test: Sample


class CouponData:
    task: Task = "regression"
    notes: tuple[str, ...] = ()

    def __init__(self, setup: Setup, options: ConstrainedOptions) -> None:
        self._validation = options.validation
        self.monotone = coupon.DIRECTIONS | _directions(options, coupon.COLUMNS, setup)

    def split(self, settings: TrialSettings, seed: int) -> DataSplit:
        rows = settings.train_rows or coupon.TRAIN_ROWS
        train, test = coupon.coupon_task(seed, rows, settings.bias, settings.extrapolate)
        held = min(max(1, round(self._validation * rows)), rows - 1)
        return DataSplit(train.take(slice(held, None)), train.take(slice(held)), test)


class TableData:
    """A user's table, checked before any trial is spent, and split by seed."""

    def __init__(self, setup: Setup, options: ConstrainedOptions) -> None:
        self._setup, self._options = setup, options
        paths = options.tables(setup.folder)
        columns = Columns(options.target or "", options.split_by, options.drop, options.categorical)
        with blaming(setup, "data"):
            data = table_dataset(paths["data"], columns)
        self._groups, self.notes = data.groups, data.notes
        self._labels = np.unique(data.target).tolist()
        self.monotone = _directions(options, data.names, setup)
        self.task = self._task()
        self._all, self._test = self._sample(data), None
        with blaming(setup, "monotone"):
            check_directions(self._all.features, self.monotone)
        with blaming(setup, "data"):
            inputs = learn_inputs(self._all.features, self.monotone, flip=False)
        if "test_data" in paths:
            with blaming(setup, "test_data"):
                test = table_dataset(paths["test_data"], replace(columns, keep=data.names))
                if self._is_two_class() and set(test.target) != set(self._labels):
                    raise TableError(f"its classes are not {self._spelt_labels()}, as in data.")
                self._test, self.notes = self._sample(test), self.notes + test.notes
                encode(inputs, self._test.features)  # refuses missing and unfit columns
        for rows in levels_of("train_rows", options, setup):
            self.split(TrialSettings(train_rows=rows), seed=0)
        self._check_rarer_class()
        self._check_links()

    def split(self, settings: TrialSettings, seed: int) -> DataSplit:
        train, test = np.arange(len(self._all.target)), self._test
        if test is None:
            train, tested = self._hold_out(train, "test_fraction", seed)
            test = self._all.take(tested)
        if wanted := settings.train_rows:
            # Whole groups leave another number of training rows with each seed.
            most = len(train if self._groups is None else self._all.target)
            if wanted > most:
                problem = f"train_rows is {wanted}, but there are only {most} to train on."
                raise error_at("train_rows", problem, self._setup)
            train = np.random.default_rng(seed).permutation(train)[:wanted]
        fitting, validation = self._hold_out(train, "validation", seed)
        return DataSplit(self._all.take(fitting), self._all.take(validation), test)

    def _hold_out(self, rows: Ints, option: str, seed: int) -> tuple[Ints, Ints]:
        classes = self._all.target if self.task == "classification" else None
        try:
            return hold_out(rows, classes, self._groups, getattr(self._options, option), seed)
        except ValueError as error:
            raise self._setup.error(f"the rows are too few to split. {error}", option) from None

    def _sample(self, data: Dataset) -> Sample:
        text = [data.names[column] for column in data.text_columns]
        labels = dict(zip(text, data.categories, strict=True))
        return Sample(coded_table(data.names, data.features, labels), self._target(data))

    def _target(self, data: Dataset) -> Floats:
        if self.task == "classification":
            return np.asarray(data.target == self._positive(), float)
        if data.target.dtype == object:
            raise self._setup.error(
                f"{self._options.target} holds text, such as {listing(np.unique(data.target))}. "
                "To detect one class against the rest, add `positive: CLASS`.",
                "target",
            )
        return data.target

    def _task(self) -> Task:
        options = self._options
        has_classes = len(self._labels) == 2 or options.positive is not None
        if options.task == "classification" and not has_classes:
            problem = f"{options.target} has {len(self._labels)} values. Add `positive: CLASS`."
            raise self._setup.error(problem, "task")
        if options.task == "regression" and options.positive is not None:
            raise self._setup.error("a regression has no positive class. Remove it.", "positive")
        return options.task or ("classification" if has_classes else "regression")

    def _is_two_class(self) -> bool:
        return self.task == "classification" and len(self._labels) == 2

    def _positive(self) -> Any:
        labels, wanted = self._labels, self._options.positive
        if wanted is None:
            # A direction is that of the positive class, so a guess could enforce its opposite.
            plain = not isinstance(labels[-1], str) or labels[-1].lower() in _YES
            if plain or set(self.monotone.values()) <= {"free"}:
                return labels[-1]
            raise self._setup.error(
                f"the classes are {self._spelt_labels()}. Say which one `monotone` is about, "
                f"such as `positive: {labels[0]}`.",
                "target",
            )
        with blaming(self._setup, "positive"):
            return labels[find_class(wanted, labels)]

    def _spelt_labels(self) -> str:
        return listing(map(spell, self._labels))

    def _check_rarer_class(self) -> None:
        """Held-out rows of one class have no AUC, and call a model perfect that never finds it."""
        if self.task != "classification":
            return
        options, rarer = self._options, np.bincount(self._all.target.astype(int)).min()
        shares = {"validation": options.validation}
        if self._test is None:
            shares["validation"] *= 1 - options.test_fraction
            shares["test_fraction"] = options.test_fraction
        for option, share in shares.items():
            if rarer * share < 1:
                problem = f"the rarer class has too few rows ({rarer}) to hold one out."
                raise self._setup.error(f"{problem} Bring more rows, or raise {option}.", option)

    def _check_links(self) -> None:
        for link in levels_of("output", self._options, self._setup):
            try:
                learn_output(self._all.target, self.task == "classification", link)
            except TableError as error:
                raise error_at("output", str(error), self._setup) from None


def _directions(
    options: ConstrainedOptions, names: tuple[str, ...], setup: Setup
) -> dict[str, Direction]:
    """By the columns' own spelling."""
    found: dict[str, Direction] = {}
    others = [name for name in (options.target, options.split_by, *options.drop) if name]
    for wanted, direction in options.monotone.items():
        with blaming(setup, "monotone", wanted):
            if matches(wanted, others) and not matches(wanted, names):
                raise TableError(f"{wanted} is not a feature, so it can have no direction.")
            if (name := find_column(wanted, names, "monotone")) in found:
                raise TableError(f"monotone names {name} twice. Keep one.")
        found[name] = direction
    return found
