"""The least change worth having, where a study does not state one."""

import numpy as np

from doe_ml.study.domains import Floats

OF_RANGE = 0.05  # the most that it can be
OF_GOOD = 0.2  # of the way from the median good score to the best
NOISES = 3  # standard deviations of a candidate's score


def default_margin(scores: Floats, noise: float, searched: bool = False) -> float:
    """Measure it above the lowest third of the range, so that no cliff inflates it.

    A search has looked closer than a design, so after one the upper quartile replaces the median.
    """
    best, worst = scores.max(), scores.min()
    good = scores[scores >= worst + (best - worst) / 3]
    spread = best - np.quantile(good, 0.75 if searched else 0.5)
    return float(min(max(OF_GOOD * spread, NOISES * noise) or np.inf, OF_RANGE * (best - worst)))
