"""The weak_labels runner's data sets, as training and test rows of plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.datasets import make_moons

from doe_ml.errors import TableError
from doe_ml.models.weak_labels.examples import UNLABELED, Rows
from doe_ml.runners.data.datasets import (
    Columns,
    Dataset,
    bundled_dataset,
    clean_column,
    frame_dataset,
    too_many_classes,
)
from doe_ml.runners.data.splits import MAX_CATEGORIES, table_encoder
from doe_ml.runners.weak_labels.options import WeakLabelsOptions
from doe_ml.study.domains import Ints
from doe_ml.study.levels import spell

if TYPE_CHECKING:
    import pandas as pd

BUNDLED_LABELS = 50
MOONS = 1500


class Sides(NamedTuple):
    training: Ints  # labelled or not
    test: Ints
    validation: Ints


@dataclass(frozen=True)
class DataSource:
    draw: Callable[[int, float], Dataset]  # from the seed and the moons' overlap
    encode: Callable[[Dataset, Sides, int], Rows]  # from the data, its split and the seed
    default_labels: float


def bundled_source(name: str) -> DataSource:
    if name == "moons":
        return DataSource(_moons, _standardised, BUNDLED_LABELS)
    digits = bundled_dataset("digits")
    pixels = partial(_pixels, paired=name == "digits_pair")
    return DataSource(lambda *_: digits, pixels, BUNDLED_LABELS)


def table_source(path: Path, options: WeakLabelsOptions) -> DataSource:
    """Read a table, keeping blank targets as UNLABELED. Raises `TableError`."""
    from doe_ml.tables.infer.names import find_column
    from doe_ml.tables.read.file import read_table

    frame = read_table(path, must_have=[options.target or ""])
    try:
        target = find_column(options.target or "", list(frame.columns), "target")
        frame[target] = _class_codes(frame[target], options)
        data = frame_dataset(
            frame, Columns(target, options.groups, options.drop, options.categorical)
        )
    except TableError as error:
        raise TableError(f"{path}: {error}") from None
    data = replace(data, target=data.target.astype(float).astype(int))
    return DataSource(lambda *_: data, _standardised, default_labels=1)


def apart_from(data: Dataset, rows: Ints, held: Ints) -> Ints:
    """Drop the rows that share a group with a held-out row."""
    return rows if data.groups is None else rows[~np.isin(data.groups[rows], data.groups[held])]


def _class_codes(column: "pd.Series[Any]", options: WeakLabelsOptions) -> Ints:
    labels = clean_column(column, categorical=column.name in options.categorical)
    if options.unlabeled is not None:
        labels = labels.mask(_written_as(labels, spell(options.unlabeled)))
    elif "unlabeled" not in options.model_fields_set and labels.nunique() > 2:
        for mark in ("-1", "unlabeled", "unlabelled"):
            if _written_as(labels, mark).any():
                raise TableError(
                    f"{mark} in {column.name} could be a class, or mark a row that has none. "
                    f"Add `unlabeled: {mark}` to the runner, or `unlabeled: null` if it is a class."
                )
    classes, known = labels.nunique(), labels.count()
    if classes < 2:
        raise TableError(f"{column.name} has fewer than two classes: nothing can be learned.")
    if too_many_classes(classes, known):
        raise TableError(
            f"{column.name} has {classes} values in {known} labelled rows, too many for classes. "
            "This runner only classifies."
        )
    return np.where(labels.isna(), UNLABELED, labels.factorize(sort=True)[0])


def _written_as(labels: "pd.Series[Any]", mark: str) -> "pd.Series[bool]":
    return labels.astype("str").str.lower().isin([mark.lower(), f"{mark}.0"])


def _moons(seed: int, overlap: float) -> Dataset:
    return Dataset(*make_moons(MOONS, noise=overlap, random_state=seed))


def _pixels(data: Dataset, sides: Sides, seed: int, paired: bool) -> Rows:
    pixels = data.features / 16
    if not paired:
        return pixels
    # A partner comes from its own side of the split, or held-out digits would be trained on.
    partner, random = np.arange(len(pixels)), np.random.default_rng([seed, 2])
    for side in sides:
        partner[side] = random.permutation(side)
    return np.hstack([pixels, pixels[partner]])


def _standardised(data: Dataset, sides: Sides, seed: int) -> Rows:
    """Gaps filled, numbers standardised and text as indicators, all as the training rows say."""
    text, encoder = data.text_columns, table_encoder(data, standardise=True)
    encoded = encoder.fit(data.features[sides.training]).transform(data.features)
    # Columns of zeros stand in for the categories that this split lacks, or seeds would differ in
    # width, and each would compile the net again.
    repeated = (np.unique(data.features[:, c], return_counts=True)[1] > 1 for c in text)
    widths = [min(kinds.sum() + 1, len(kinds), MAX_CATEGORIES) for kinds in repeated]
    lacking = data.features.shape[1] - len(text) + sum(widths) - encoded.shape[1]
    return np.pad(encoded, ((0, 0), (0, lacking)))
