"""Least squares: fits, their error terms and the ANOVA table. It gives no verdicts."""
