"""The Gaussian process that both the refinement and the findings predict with."""
