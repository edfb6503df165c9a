"""Fitting and scoring in a worker, which keeps the data and the controls' scores."""

import time
from functools import lru_cache
from pathlib import Path

import numpy as np

from doe_ml.models.settings.weak_labels import Learner, Scenario
from doe_ml.models.weak_labels.examples import UNLABELED, Fitted, Labels, Rows
from doe_ml.models.weak_labels.methods import fit
from doe_ml.models.weak_labels.neighbours import median_distance
from doe_ml.runners.options import blaming, error_at, levels_of
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.weak_labels.data import DataSource, bundled_source, table_source
from doe_ml.runners.weak_labels.options import SCORES, WeakLabelsOptions, data_sources
from doe_ml.runners.weak_labels.split import DataSplit, draw_split


class Trainer:
    """Trains one trial at a time. The constructor refuses what would spoil a whole level."""

    def __init__(self, setup: Setup, options: WeakLabelsOptions) -> None:
        self._setup, self._options, sources = setup, options, data_sources(options, setup)
        self._sources = {name: self._load(name, path) for name, path in sources.items()}
        self._split = lru_cache(maxsize=2)(self._draw)
        self._control_accuracies: dict[tuple[str, Scenario, int, Learner], float] = {}
        self._check_data_suffices()

    def run(self, job: Job) -> dict[str, float]:
        settings = self._options.model_dump() | dict(job.settings)
        name = self._options.data or settings["dataset"]
        learner = Learner(**{key: settings[key] for key in Learner.model_fields}).essentials()
        scenario = Scenario(**{key: settings[key] for key in Scenario.model_fields})
        for note in self._sources[name].draw(job.seed, scenario.overlap).notes:
            print(note)
        split = self._split(name, scenario, job.seed)

        started = time.perf_counter()
        fitted = fit(learner, split.examples, job.seed)
        metrics = {"fit_seconds": time.perf_counter() - started} | trial_metrics(fitted, split)

        control = learner.control()
        if (key := (name, scenario, job.seed, control)) not in self._control_accuracies:
            rival = fitted if control == learner else fit(control, split.examples, job.seed)
            self._control_accuracies[key] = _scores(rival, *split.test)["accuracy"]
        to_beat = self._control_accuracies[key]
        return metrics | {"control_accuracy": to_beat, "gain": metrics["accuracy"] - to_beat}

    def _draw(self, name: str, scenario: Scenario, seed: int) -> DataSplit:
        return draw_split(self._sources[name], scenario, self._options.test_fraction, seed)

    def _load(self, name: str, path: Path | None) -> DataSource:
        with blaming(self._setup, "data"):
            return table_source(path, self._options) if path else bundled_source(name)

    def _check_data_suffices(self) -> None:
        """A level is refused if no data set can give it. One that suits some fails only trials."""

        def levels(name: str) -> list[float]:
            return sorted(level or 0 for level in levels_of(name, self._options, self._setup))

        labels, kinds = levels("labels"), levels_of("shift_kind", self._options, self._setup)
        scenarios = [("labels", Scenario(labels=count or None)) for count in labels]
        if validation := levels("validation")[-1]:
            scenario = Scenario(labels=labels[-1] or None, validation=validation)
            scenarios.append(("validation", scenario))
        if shift := min(levels("shift")[-1], 1):
            for kind in kinds:
                scenario = Scenario(labels=labels[0] or None, shift=shift, shift_kind=kind)
                scenarios.append(("shift", scenario))
        for setting, scenario in scenarios:
            faults = [self._fault(name, scenario) for name in self._sources]
            if all(faults):
                raise error_at(setting, faults[0], self._setup)

    def _fault(self, name: str, scenario: Scenario) -> str:
        try:
            self._split(name, scenario, 0)
        except ValueError as error:
            return f"{name} cannot be split so: {error}"
        return ""


def trial_metrics(fitted: Fitted, split: DataSplit) -> dict[str, float]:
    """Score a fitted method, leaving out the metrics that have no rows."""
    examples, hidden = split.examples, split.hidden_labels
    wrong = examples.labels != split.true_labels
    metrics = _scores(fitted, *split.test)
    metrics |= {"realised_noise_rate": wrong.mean(), "parameters": fitted.parameters}
    if len(split.validation[0]):
        metrics |= {f"val_{n}": value for n, value in _scores(fitted, *split.validation).items()}
    if wrong.any():
        believed = fitted.predict(examples.labelled[wrong]) == examples.labels[wrong]
        metrics["memorised"] = believed.mean()
    if len(examples.pool):
        metrics["pool_distance"] = median_distance(examples.pool, to=examples.labelled)
    if len(examples.pool) and fitted.pseudo_labels is not None:
        covered = fitted.pseudo_labels != UNLABELED
        metrics["pseudo_coverage"] = covered.mean()
        if (checkable := covered & (hidden != UNLABELED)).any():
            metrics["pseudo_accuracy"] = (fitted.pseudo_labels == hidden)[checkable].mean()
    return {name: float(value) for name, value in metrics.items()}


def _scores(fitted: Fitted, rows: Rows, labels: Labels) -> dict[str, float]:
    probabilities = fitted.probabilities(rows)
    right, sizes = probabilities.argmax(axis=1) == labels, np.bincount(labels)
    recalls = np.bincount(labels, right)[sizes > 0] / sizes[sizes > 0]
    of_label = probabilities[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
    scores = right.mean(), recalls.mean(), -np.log(of_label).mean()
    return dict(zip(SCORES, map(float, scores), strict=True))
