"""Refinement: the surrogate, the next points, and when to stop."""
