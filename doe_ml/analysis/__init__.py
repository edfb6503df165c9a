"""From results to an `Analysis`: the linear model, verdicts, comparisons and surfaces."""
