"""Features by name, with text and gaps, from whatever a caller has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doe_ml.errors import TableError, suggestion

MAX_CATEGORIES = 32  # of a text column; the rarer ones get no indicator


@dataclass(frozen=True)
class Table:
    """A part of a table keeps the `labels` and `indicators` of the whole, so every split of it is
    encoded to the same width, and shares compiled code."""

    names: tuple[str, ...]
    values: NDArray[np.float64]  # NaN marks a gap; a text column holds codes, with -1 for a gap
    labels: Mapping[str, NDArray[np.object_]]  # of each text column, by code
    indicators: Mapping[str, int]  # what each column needs: one for its gaps, or one a category

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[Any] | slice) -> "Table":
        return replace(self, values=self.values[rows])

    def column(self, name: str) -> NDArray[np.float64]:
        if name not in self.names:
            raise TableError(f'there is no column "{name}". {suggestion(name, self.names)}')
        return self.values[:, self.names.index(name)]


class Sample(NamedTuple):
    features: Table
    target: NDArray[np.float64]

    def take(self, rows: NDArray[Any] | slice) -> "Sample":
        return Sample(self.features.take(rows), self.target[rows])


def coded_table(
    names: tuple[str, ...], values: NDArray[np.float64], labels: Mapping[str, tuple[str, ...]]
) -> Table:
    def indicators(name: str, column: NDArray[np.float64]) -> int:
        if name not in labels:
            return int(not np.isfinite(column).all())
        repeated = np.bincount(column[column >= 0].astype(int)) > 1
        return min(int(repeated.sum()), MAX_CATEGORIES)

    needed = {name: indicators(name, column) for name, column in zip(names, values.T, strict=True)}
    spelt = {name: np.array([*map(_spelling, found)], object) for name, found in labels.items()}
    return Table(names, values, spelt, needed)


def as_table(features: Any) -> Table:
    """Read a data frame, a mapping of columns, or a matrix, whose columns are named 0, 1, ..."""
    if isinstance(features, Table):
        return features
    import pandas as pd

    frame = pd.DataFrame(features).infer_objects().rename(columns=str)
    if frame.empty or not frame.columns.is_unique:
        raise TableError("the features need rows, and columns with different names.")
    columns, labels = [], {}
    for name, column in frame.items():
        if pd.api.types.is_numeric_dtype(column) or column.isna().all():
            columns.append(pd.to_numeric(column).to_numpy(float, na_value=np.nan))
        else:
            codes, found = column.astype("str").factorize(sort=True)
            columns.append(codes.astype(float))
            labels[str(name)] = tuple(found)
    return coded_table(tuple(frame.columns), np.column_stack(columns), labels)


def as_target(target: Any, rows: int, classify: bool = False) -> NDArray[np.float64]:
    try:
        y = np.asarray(target, float)
    except (TypeError, ValueError):
        raise TableError('the target must be numbers. For classes, pass `y == "yes"`.') from None
    if y.shape != (rows,):
        raise TableError(f"there are {rows} rows, but the target has the shape {y.shape}.")
    if not np.isfinite(y).all():
        raise TableError("the target has gaps. Leave those rows out.")
    if classify and not np.isin(y, (0, 1)).all():
        raise TableError("a classifier's target must be 0 or 1.")
    return y


def _spelling(label: str) -> str:
    """One for each category. Readers give 3 as 3.0 beside a gap, and true as text or as 1."""
    label = label.strip().removesuffix(".0")
    return {"true": "1", "false": "0"}.get(label.lower(), label)
