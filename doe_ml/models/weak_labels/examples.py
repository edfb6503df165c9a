"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doe_ml.errors import TableError

Rows: TypeAlias = NDArray[np.floating[Any]]  # (rows, features), or (rows, classes)
Labels: TypeAlias = NDArray[np.integer[Any]]  # classes are 0, 1, ...

UNLABELED = -1


@dataclass(frozen=True)
class Examples:
    """All that a method may see. Noise can leave a class with no labelled row."""

    labelled: Rows
    labels: Labels
    pool: Rows
    classes: int

    def checked(self) -> "Examples":
        """Convert to arrays, refusing the bad labels and lengths that JAX would accept."""
        labelled, labels = as_rows(self.labelled), np.asarray(self.labels)
        if not len(labelled) or labels.shape != (len(labelled),):
            raise TableError(
                f"there are {len(labelled)} labelled rows and {labels.size} labels. "
                "Give some rows, and a flat list with one label for each."
            )
        if (foreign := ~np.isin(labels, np.arange(self.classes))).any():
            raise TableError(
                f"with {self.classes} classes, labels are 0 to {self.classes - 1} "
                f"(got {labels[foreign][0]}). Rows without a label belong in the pool."
            )
        pool = as_rows(self.pool, labelled.shape[1])
        return Examples(labelled, labels.astype(int), pool, self.classes)

    @cached_property
    def rows(self) -> Rows:
        """The labelled rows, then the pool."""
        return np.concatenate([self.labelled, self.pool])

    @property
    def partial_labels(self) -> Labels:
        """The labels of `rows`, as scikit-learn's semi-supervised methods take them."""
        return np.concatenate([self.labels, np.full(len(self.pool), UNLABELED)])


@dataclass(frozen=True)
class Fitted:
    probabilities: Callable[[Rows], Rows]  # from (rows, features) to (rows, classes)
    parameters: int  # how many numbers were fitted on labels
    pseudo_labels: Labels | None = None  # of the pool, UNLABELED where the method gave none

    def predict(self, rows: Rows) -> Labels:
        return np.asarray(self.probabilities(rows).argmax(axis=1))


def as_rows(given: ArrayLike, features: int | None = None) -> Rows:
    """Check a matrix, a data frame or lists, and give an array. Raises `TableError`."""
    try:
        rows = np.asarray(given, float)
    except (TypeError, ValueError):
        raise TableError("the rows must hold numbers only. Turn text into indicators.") from None
    if features and not rows.size:
        return np.empty((0, features))
    if rows.ndim != 2 or features not in (None, rows.shape[1]):
        wanted = f"(rows, {features or 'features'})"
        raise TableError(f"the rows must have the shape {wanted} (got {rows.shape}).")
    if not np.isfinite(rows).all():
        raise TableError("the rows have gaps or infinities. Fill them in, with the median, say.")
    return rows
