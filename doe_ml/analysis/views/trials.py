"""Plain looks at the trials and the residuals: what the diagnostic figures show."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from doe_ml.analysis.checks.failures import MOST_GROUPS
from doe_ml.linear.diagnostics import standardized_residuals
from doe_ml.linear.fit import Fit
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints

FAILURE_BINS = 6


@dataclass(frozen=True)
class History:
    """For each trial, in the order of the results."""

    scores: Floats  # with each context moved to the common mean; NaN where the trial failed
    best: Floats  # so far, among those that meet the requirements; confirmation takes no part


@dataclass(frozen=True)
class FailureRates:
    coded: Floats  # each level, or the middle of each bin
    rates: Floats
    trials: Ints


@dataclass(frozen=True)
class ResidualPoints:
    """For each row, from the lowest residual to the highest."""

    fitted: Floats
    standardized: Floats
    expected: Floats  # of normal noise


def history(results: Results) -> History:
    scores, done = results.response.copy(), results.succeeded
    place = np.unique(results.context[done], return_inverse=True)[1]
    scores[done] -= (np.bincount(place, scores[done]) / np.bincount(place))[place]
    scores += results.response[done].mean()
    counts = results.stage != "confirm"
    for rule in results.require:
        counts &= rule.slack(results.metrics[rule.metric]) >= 0
    better = np.fmax if results.maximize else np.fmin
    return History(scores, better.accumulate(np.where(counts, scores, np.nan)))


def failure_rates(results: Results, column: int) -> FailureRates:
    present = ~np.isnan(results.coded[:, column])
    coded = results.coded[present, column]
    levels, group = np.unique(coded, return_inverse=True)
    if results.space.factors[column].numeric and len(levels) > MOST_GROUPS:
        edges = np.linspace(levels[0], levels[-1], FAILURE_BINS + 1)
        bins, group = np.unique(np.searchsorted(edges[1:-1], coded), return_inverse=True)
        levels = (edges[bins] + edges[bins + 1]) / 2
    trials = np.bincount(group)
    return FailureRates(levels, np.bincount(group, results.failed[present]) / trials, trials)


def residual_points(fit: Fit) -> ResidualPoints:
    """Needs a residual that is not zero."""
    standardized = standardized_residuals(fit)
    order = np.argsort(standardized, kind="stable")
    fitted = fit.cells.response - fit.row_residuals
    return ResidualPoints(fitted[order], standardized[order], special.ndtri(_places(len(order))))


def half_normal_scores(count: int) -> Floats:
    """The expected sizes of so many effects, smallest first, were all of them unit noise."""
    return np.asarray(special.ndtri(0.5 + _places(count) / 2))


def _places(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count
