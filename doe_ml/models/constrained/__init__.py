"""Networks with a prior: monotone, smooth or non-negative. Start from `fitting.fit`."""
