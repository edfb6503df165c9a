"""Between a table and a model: rows are held out, gaps filled, and text made into indicators."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from doe_ml.runners.data.datasets import Dataset
from doe_ml.runners.data.splits import split_rows
from doe_ml.study.domains import Ints

MAX_CATEGORIES = 100  # of a text column; the rarest share one indicator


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
