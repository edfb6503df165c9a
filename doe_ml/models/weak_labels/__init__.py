"""Classifiers for few labels, wrong labels and a pool of unlabeled rows."""

from doe_ml.models.extra import require_jax

require_jax()
