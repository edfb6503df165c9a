"""Fitting and scoring in a worker, which keeps the data and the estimator classes."""

import time
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from doe_ml.errors import suggestion
from doe_ml.runners.data.datasets import (
    Columns,
    Dataset,
    bundled_dataset,
    find_class,
    table_dataset,
    too_many_classes,
)
from doe_ml.runners.data.splits import split_rows, table_encoder
from doe_ml.runners.options import blaming
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.sklearn.estimators import check_parameters, first_levels, load_part
from doe_ml.runners.sklearn.metrics import (
    TIMINGS,
    TWO_CLASSES_ONLY,
    Predictions,
    measure,
    metric_names,
    usual_metrics,
)
from doe_ml.runners.sklearn.options import SklearnOptions, data_sources, model_paths
from doe_ml.study.domains import Ints
from doe_ml.study.levels import spell

CACHED_SPLITS = 16


class Trainer:
    """Trains one trial at a time. The constructor refuses what would spoil them all."""

    def __init__(self, setup: Setup, options: SklearnOptions) -> None:
        self._setup, self._options = setup, options
        models, sources = model_paths(options, setup), data_sources(options, setup)
        key = "model" if options.model else "models"
        self._models = {n: load_part(p, (n, "model"), setup, key, n) for n, p in models.items()}
        self._steps = {n: load_part(p, (n,), setup, "steps", n) for n, p in options.steps.items()}
        self._choices = {"model", "dataset", *self._steps}
        names = [name for name in (*setup.levels, *setup.fixed) if name not in self._choices]
        check_parameters(names, self._steps, self._models, setup)
        self._classify = self._task_is_classification(key)
        self._data = {name: self._load(name, path) for name, path in sources.items()}
        self._splits = lru_cache(CACHED_SPLITS)(self._split)
        self._check_metrics()
        for name in self._data:
            self._splits(name, 0)

    def run(self, job: Job) -> dict[str, float]:
        """Fit and score one trial. With folds, each metric is its mean over them."""
        name = spell(job.settings.get("dataset", next(iter(self._data))))
        for note in self._data[name].notes:
            print(note)
        folds = [self._score(job, self._data[name], *rows) for rows in self._splits(name, job.seed)]
        shared = [metric for metric in folds[0] if all(metric in fold for fold in folds)]
        return {metric: fmean(fold[metric] for fold in folds) for metric in shared}

    def _score(self, job: Job, data: Dataset, train: Ints, test: Ints) -> dict[str, float]:
        *steps, model = [*_encoding(data), *self._estimators(job)]
        features, target = data.features[train], data.target[train]
        started = time.perf_counter()
        for step in steps:
            features = step.fit_transform(features, target)
        model.fit(features, target)
        fitted = time.perf_counter()
        features = data.features[test]
        for step in steps:
            features = step.transform(features)
        predictions = Predictions(model, features, data.target[test], self._classes(data))
        _ = predictions.values
        timings = dict(zip(TIMINGS, (fitted - started, time.perf_counter() - fitted), strict=True))
        wanted = [self._setup.metric, *self._options.metrics, *usual_metrics(predictions)]
        names = [name for name in dict.fromkeys(wanted) if name not in timings]
        return {name: measure(name, predictions) for name in names} | timings

    def _estimators(self, job: Job) -> list[Any]:
        # A step is always on unless a factor switches it, and off where that factor is absent.
        parts = [
            part
            for name, part in self._steps.items()
            if job.settings.get(name, name not in self._setup.levels)
        ]
        parts.append(self._models[spell(job.settings.get("model", next(iter(self._models))))])
        settings = {name: v for name, v in job.settings.items() if name not in self._choices}
        return [part.build(settings, job.seed) for part in parts]

    def _classes(self, data: Dataset) -> int:
        return int(data.target.max()) + 1 if self._classify else 0

    def _split(self, name: str, seed: int) -> list[tuple[Ints, Ints]]:
        options = self._options
        try:
            return split_rows(
                self._data[name], seed, self._classify, options.test_fraction, options.folds
            )
        except ValueError as error:
            key = "folds" if options.folds else "test_fraction"
            raise self._setup.error(f"{name} is too small to split so. {error}", key) from None

    def _task_is_classification(self, key: str) -> bool:
        classifiers, levels = {}, first_levels(self._setup)
        for name, part in self._models.items():
            model = part.build({n: v for n, v in levels.items() if n not in self._choices}, seed=0)
            if not (is_classifier(model) or is_regressor(model)):
                problem = f"{type(model).__name__} is neither a classifier nor a regressor."
                raise self._setup.error(f"{problem} Preprocessing goes under `steps`.", key, name)
            classifiers[bool(is_classifier(model))] = name
        if len(classifiers) > 1:
            raise self._setup.error(
                f"{classifiers[True]} is a classifier and {classifiers[False]} is a regressor, "
                "so no metric compares them. Keep to one kind.",
                key,
            )
        return True in classifiers

    def _load(self, name: str, path: Path | None) -> Dataset:
        options = self._options
        columns = Columns(options.target or "", options.groups, options.drop, options.categorical)
        with blaming(self._setup, "data"):
            data = table_dataset(path, columns) if path else bundled_dataset(name)
        labels, codes = np.unique(data.target, return_inverse=True)
        is_text = labels.dtype == object
        if not self._classify and is_text:
            problem = f'the target of {name} holds text, such as "{labels[0]}". Use a classifier.'
            raise self._setup.error(problem, "target")
        if not self._classify:
            return data
        if too_many_classes(len(labels), len(codes)):
            raise self._setup.error(
                f"the target of {name} has {len(labels)} values in {len(codes)} rows, too many "
                "for classes. Use a regressor.",
                "target",
            )
        if options.positive is not None:
            with blaming(self._setup, "positive"):
                codes = (codes == find_class(options.positive, labels.tolist())).astype(int)
        return replace(data, target=codes)

    def _check_metrics(self) -> None:
        known, others = metric_names(self._classify), metric_names(not self._classify)
        classes = max(map(self._classes, self._data.values()))
        for metric in (self._setup.metric, *self._options.metrics):
            if metric in TWO_CLASSES_ONLY and classes > 2:
                problem = f"{metric} is for two classes, not {classes}. Write {metric}_macro."
            elif metric not in known:
                kind = "classifier" if self._classify else "regressor"
                advice = f"Try {known[0]}." if metric in others else suggestion(metric, known)
                problem = f"a {kind} has no metric {metric}. {advice}"
            else:
                continue
            raise self._setup.error(problem, "metrics")


def _encoding(data: Dataset) -> list[Any]:
    """The step that fills gaps and turns text into indicators, if the data needs one."""
    return [table_encoder(data)] if data.text_columns or np.isnan(data.features).any() else []
