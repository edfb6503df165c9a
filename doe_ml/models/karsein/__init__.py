"""KarSein (Shi et al., arXiv 2408.08713) and its two baselines. Start at `model.fit`."""
