"""The one rule for when a score has diverged."""

from dataclasses import replace

import numpy as np

from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask

LEAP = 1e6  # a diverged score is this many times the size of every better one, and of 1


def diverged(response: Floats, maximize: bool) -> Mask:
    """Going from the best result to the worst, mark those after the size first leaps."""
    beyond = np.zeros(len(response), dtype=bool)
    if np.abs(response).max(initial=0) > LEAP:
        order = np.argsort(-response if maximize else response)
        sizes = np.maximum.accumulate(np.maximum(np.abs(response[order]), 1))
        beyond[order[1:]] = np.logical_or.accumulate(sizes[1:] > LEAP * sizes[:-1])
    return beyond


def without_diverged(results: Results) -> Results:
    """Count diverged trials as failed. Beside a loss of 1e30, all others would look alike."""
    if not (np.abs(results.response) > LEAP).any():
        return results
    response = results.response.copy()
    for context in np.unique(results.context):
        rows = np.flatnonzero((results.context == context) & results.succeeded)
        response[rows[diverged(response[rows], results.maximize)]] = np.nan
    return replace(results, response=response)
