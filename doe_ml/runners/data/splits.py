"""Splitting rows by the data and the seed alone, so that seeds are paired, and encoding them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from doe_ml.runners.data.datasets import Dataset
from doe_ml.study.domains import Ints

MAX_CATEGORIES = 100  # of a text column; the rarest share one indicator


def split_rows(
    data: Dataset, seed: int, classify: bool, test_fraction: float, folds: int | None
) -> list[tuple[Ints, Ints]]:
    """One (train, test) pair, or one for each fold. Raises ValueError where rows are too few.

    A group is never divided. Otherwise classes keep their shares, where each is large enough.
    """
    from sklearn import model_selection as selection

    stratify = classify and _can_stratify(data.target, test_fraction, folds)
    if folds:
        kind = selection.StratifiedKFold if stratify else selection.KFold
        kind = kind if data.groups is None else selection.GroupKFold
        splitter = kind(folds, shuffle=True, random_state=seed)
    else:
        kind = selection.StratifiedShuffleSplit if stratify else selection.ShuffleSplit
        kind = kind if data.groups is None else selection.GroupShuffleSplit
        splitter = kind(1, test_size=test_fraction, random_state=seed)
    return list(splitter.split(data.features, data.target, data.groups))


def overlap(test_fraction: float, folds: int | None) -> float:
    """The n_test / n_train of Nadeau and Bengio's correction, for what one trial reports.

    One of k folds has 1 / (k - 1). A trial is the mean of all k, in which every row is tested, so
    another seed brings k times less news.
    """
    return folds / (folds - 1) if folds else test_fraction / (1 - test_fraction)


def _can_stratify(classes: Ints, test_fraction: float, folds: int | None) -> bool:
    counts = np.bincount(classes)
    if folds:
        return bool(counts.min() >= folds)
    smaller_side = int(len(classes) * min(test_fraction, 1 - test_fraction))
    return bool(counts.min() >= 2 and smaller_side >= len(counts))


def hold_out(
    rows: Ints, classes: NDArray[Any] | None, groups: Ints | None, share: float, seed: int
) -> tuple[Ints, Ints]:
    """Those of `rows` that stay, and those that are held out: by whole groups, or else stratified.

    `classes` and `groups` are of the whole table. Raises ValueError where the rows are too few.
    """
    codes = rows if classes is None else np.unique(classes[rows], return_inverse=True)[1]
    part = Dataset(np.empty((len(rows), 0)), codes, groups=None if groups is None else groups[rows])
    [(kept, held)] = split_rows(part, seed, classes is not None, share, None)
    return rows[kept], rows[held]


def table_encoder(data: Dataset, standardise: bool = False) -> Any:
    """An unfitted scikit-learn step: indicators for text, then numbers with medians for gaps."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    indicators = OneHotEncoder(
        handle_unknown="infrequent_if_exist",
        min_frequency=2,
        max_categories=MAX_CATEGORIES,
        sparse_output=False,
    )
    medians = SimpleImputer(strategy="median", keep_empty_features=True)
    numbers = make_pipeline(medians, StandardScaler()) if standardise else medians
    return ColumnTransformer([("text", indicators, list(data.text_columns))], remainder=numbers)
