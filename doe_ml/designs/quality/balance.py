"""How evenly a design spreads its points over each factor's levels."""

from dataclasses import dataclass

import numpy as np

from doe_ml.designs.quality.model_matrix import Examined
from doe_ml.study.terms import column_label


@dataclass(frozen=True)
class Spread:
    """A factor's levels in the design, and the points at its rarest and its commonest."""

    name: str
    label: str  # with the branch, for one of a factor's cases
    levels: int
    fewest: int
    most: int


@dataclass(frozen=True)
class Balance:
    balanced: bool  # each factor has the same number of points at each of its levels
    largest_correlation: float | None  # between two factors' main effects; 0 is orthogonal
    factors: list[Spread]


def balance(design: Examined) -> Balance:
    space, spreads = design.coding.space, []
    for column, values in enumerate(design.coded.T):
        counts = np.unique(values[~np.isnan(values)], return_counts=True)[1].tolist()
        names = space.factors[column].name, column_label(space, column)
        spreads.append(Spread(*names, len(counts), min(counts, default=0), max(counts, default=0)))
    largest = None
    if len(design.mains) > 1:
        columns = design.columns(design.mains)
        owners = np.repeat(design.mains, list(map(design.coding.width, design.mains)))
        apart = owners[:, None] != owners
        largest = round(np.abs(design.correlations[np.ix_(columns, columns)][apart]).max(), 9)
    balanced = all(spread.fewest == spread.most for spread in spreads)
    return Balance(balanced, None if largest is None else float(largest), spreads)
