"""KarSein (Shi et al., arXiv 2408.08713) and its two baselines. Start at `model.fit`."""

from doe_ml.models.extra import require_jax

require_jax()
