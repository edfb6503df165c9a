"""Whether each factor is active, negligible or undecided."""
