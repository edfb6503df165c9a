"""Networks with a prior: monotone, smooth or non-negative. Start from `fitting.fit`."""

from doe_ml.models.extra import require_jax

require_jax()
