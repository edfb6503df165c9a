import numpy as np
import pandas as pd
import pytest

from doe_ml.errors import TableError
from doe_ml.models.settings.weak_labels import Learner
from doe_ml.models.weak_labels.examples import Examples
from doe_ml.models.weak_labels.methods import fit

LABELS = np.arange(30) % 3
ROWS = np.random.default_rng(0).normal(LABELS[:, None], 0.1, (30, 2))
MIXTURE = Learner(method="mixture")


@pytest.mark.parametrize("given", [pd.DataFrame, np.ndarray.tolist])
def test_frames_and_lists_are_rows(given):
    for pool in given(ROWS), []:
        fitted = fit(MIXTURE, Examples(given(ROWS), pd.Series(LABELS, dtype=float), pool, 3))
        assert (fitted.predict(given(ROWS)) == LABELS).all()
    with pytest.raises(TableError, match=r"shape \(rows, 2\)"):
        fitted.predict(given(ROWS[:, :1]))


@pytest.mark.parametrize(
    ("rows", "labels", "pool", "message"),
    [
        (ROWS, LABELS + 1, ROWS, r"labels are 0 to 2 \(got 3\)"),
        (ROWS, LABELS - 1, ROWS, "belong in the pool"),
        (ROWS, ["cat"] * 30, ROWS, "got cat"),
        (ROWS, LABELS[:9], ROWS, "30 labelled rows and 9 labels"),
        (ROWS, LABELS, ROWS * np.nan, "gaps"),
        (ROWS, LABELS, ROWS[:, :1], "shape"),
        ([["red"]] * 30, LABELS, ROWS, "numbers only"),
    ],
)
def test_unfit_examples_are_refused(rows, labels, pool, message):
    with pytest.raises(TableError, match=message):
        fit(Learner(), Examples(rows, labels, pool, 3))
