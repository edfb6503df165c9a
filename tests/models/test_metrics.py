import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from doe_ml.models.metrics import auc, log_loss


@given(st.lists(st.tuples(st.booleans(), st.integers(-4, 4))))
def test_scores_are_scikit_learns_ties_included(rows):
    labels, logits = zip((True, 1), (False, 1), *rows, strict=True)
    assert auc(labels, logits) == pytest.approx(metrics.roc_auc_score(labels, logits))
    assert log_loss(labels, logits) == pytest.approx(metrics.log_loss(labels, expit(logits)))


def test_what_cannot_be_scored_is_nan():
    assert math.isnan(auc([1, 1], [0.2, 0.3]))
    assert math.isnan(auc([0, 1], [0.2, math.nan]))
    assert math.isnan(log_loss([0, 1], [0.2, math.nan]))
