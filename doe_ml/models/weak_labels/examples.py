"""What every method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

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
