"""Vocabularies and scaling, learned from the training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from doe_ml.models.karsein.fields import NO_VALUE, Categories, Fields, Schema

UNKNOWN = 0  # in each field, the id of padding and of values outside the vocabulary
FARTHEST = 1e6  # standard deviations; beyond this, single precision could overflow


class Inputs(NamedTuple):
    ids: tuple[Any, ...]  # for each categorical field (rows, slots): table rows, then NO_VALUE
    numeric: Any  # (rows, numeric fields), standardised


@dataclass(frozen=True)
class Vocabulary:
    labels: list[str]  # of the ids 1, 2, ...
    slots: int  # the longest list; shorter ones are padded to it before they are averaged
    first_row: int  # in the embedding table, which all fields share
    # This counts labels outside the training rows too, so that every split of a table has the
    # same shapes and shares compiled code. The spare rows stay 0 and are never read.
    capacity: int

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.capacity)


@dataclass(frozen=True)
class Encoding:
    schema: Schema
    vocabularies: Mapping[str, Vocabulary]
    means: list[float]
    scales: list[float]  # 1 / sd, or 0 for a constant


def learn_encoding(training: Fields, most_labels: int) -> Encoding:
    vocabularies, first_row = {}, 0
    for name, column in training.categorical.items():
        vocabularies[name] = _vocabulary(column, most_labels, first_row)
        first_row += vocabularies[name].capacity
    numbers = pd.DataFrame(training.numeric)
    scales = (1 / numbers.std(ddof=0)).where(numbers.max() > numbers.min(), 0)
    return Encoding(training.schema, vocabularies, list(numbers.mean().fillna(0)), list(scales))


def encode(fields: Fields, encoding: Encoding) -> Inputs:
    """Turn fields into ids and standardised numbers. A numeric gap gets the mean."""
    ids = []
    for name, vocabulary in encoding.vocabularies.items():
        column = fields.categorical[name]
        known = pd.Index(vocabulary.labels).get_indexer(pd.Index(column.labels))
        more_slots = max(0, vocabulary.slots - column.codes.shape[1])
        codes = np.pad(column.codes, ((0, 0), (0, more_slots)), constant_values=NO_VALUE)
        rows = np.append(known + 1, UNKNOWN)[codes] + vocabulary.first_row
        counted = (codes != NO_VALUE) | (np.arange(codes.shape[1]) < vocabulary.slots)
        ids.append(np.where(counted, rows, NO_VALUE).astype(np.int32))
    standardised = np.nan_to_num((fields.numeric - encoding.means) * encoding.scales)
    return Inputs(tuple(ids), standardised.clip(-FARTHEST, FARTHEST).astype(np.float32))


def _vocabulary(column: Categories, most_labels: int, first_row: int) -> Vocabulary:
    """The commonest labels. Ties go by first appearance, so spelling changes no result."""
    present = column.codes != NO_VALUE
    codes, first, counts = np.unique(column.codes[present], return_index=True, return_counts=True)
    kept = codes[np.lexsort((first, -counts))[:most_labels]]
    slots = int(present.sum(axis=1).max(initial=1))
    capacity = 1 + min(len(column.labels), most_labels)
    return Vocabulary(list(column.labels[kept]), slots, first_row, capacity)
