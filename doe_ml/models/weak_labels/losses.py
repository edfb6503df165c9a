"""Losses that tolerate wrong labels, and cross-entropy, which does not.

A loss whose sum over all labels is constant has the same minimiser under symmetric noise below
(k - 1) / k. nce, rce and their sum follow Ma et al. (2020), and gce Zhang and Sabuncu (2018).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from doe_ml.models.settings.weak_labels import Learner

_RCE_IN_MAE = 2.0  # with log 0 taken as -4, reverse cross-entropy is 4 (1 - p)


class LabelLoss(NamedTuple):
    """Every loss as weights on four terms, so that all of them share one compiled loop."""

    ce: float = 0.0
    mae: float = 0.0
    nce: float = 0.0
    gce: float = 0.0
    q: float = 1.0

    def __call__(self, logits: Array, labels: Array) -> Array:
        """From (rows, classes) and (rows,) to (rows,)."""
        log_all = jax.nn.log_softmax(logits)
        log_p = (log_all * jax.nn.one_hot(labels, logits.shape[-1])).sum(axis=-1)
        return (
            -self.ce * log_p
            - self.mae * 2 * jnp.expm1(log_p)
            + self.nce * log_p / log_all.sum(axis=-1)
            - self.gce * jnp.expm1(self.q * log_p) / self.q
        )


def label_loss(learner: Learner) -> LabelLoss:
    return {
        "ce": LabelLoss(ce=1.0),
        "mae": LabelLoss(mae=1.0),
        "nce": LabelLoss(nce=1.0),
        "rce": LabelLoss(mae=_RCE_IN_MAE),
        "nce_rce": LabelLoss(nce=float(learner.a), mae=_RCE_IN_MAE * learner.b),
        "gce": LabelLoss(gce=1.0, q=float(learner.q)),
    }[learner.loss]
