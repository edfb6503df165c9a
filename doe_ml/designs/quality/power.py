"""The smallest effect that a design can detect, and the replicates that a given effect needs.

An effect is the change in the response between two levels of a factor: the ends of a number, or
the two categories that the design compares least well. A factor's test covers all its terms at
once, at the level that Holm's method gives the first of the factors. Where replicates re-split
one data set, the variance of a mean over J of them is 1/J + n_test/n_train times that of one
(Nadeau and Bengio 2003), so no number of them takes the effect below a floor.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from doe_ml.designs.quality.model_matrix import ERROR_DF, Examined, parameters
from doe_ml.study.terms import ALPHA, Term

POWER = 0.8
LEAST_ERROR_DF = 3
MOST_REPLICATES = 10_000
LARGE_DF = 1e6
# Nadeau and Bengio allow for shared test rows. A lucky sample also trains a better model, and
# with their factor alone real re-splits gave a false alarm in up to 9% of studies.
OVERLAP_ALLOWANCE = 1.5


@dataclass(frozen=True)
class _Model:
    """For each factor, the df of its test and the variance of its effect in one replicate."""

    parameters: int
    tests: dict[str, tuple[int, float]]


class Sensitivity:
    """What one design can detect, in standard deviations of the noise."""

    def __init__(self, design: Examined, overlap: float | None) -> None:
        self.overlap = overlap
        self._points = len(design.coded)
        self._alpha = ALPHA / len(design.coding.space.names)
        nested = (design.terms, design.mains + design.squares, design.mains)
        self._models = [_model(design, t) for t in nested if t and not design.inestimable(t)]

    def effects(self, replicates: int) -> dict[str, float]:
        """Give each factor's smallest detectable effect; none if main effects are inestimable."""
        if not self._models:
            return {}
        model = self._fitted(replicates)
        overlap = self.overlap if replicates > 1 else None
        share = 1 / replicates + OVERLAP_ALLOWANCE * (overlap or 0)
        effects = {}
        for name, (df, variance) in model.tests.items():
            error: float = df * (replicates - 1) if overlap else self.error_df(replicates)
            if not error:  # Lenth's method, which tests one contrast at a time
                df, error = 1, (model.parameters - 1) / 3
            effects[name] = (_noncentrality(df, error, self._alpha) * variance * share) ** 0.5
        return effects

    def smallest(self, replicates: int) -> float | None:
        """Give the smallest effect that is detected in any of the factors."""
        effect = max(self.effects(replicates).values(), default=np.inf)
        return effect if np.isfinite(effect) else None

    def floor(self) -> float | None:
        """Give the smallest effect that endless re-splits of one data set would detect."""
        return self.smallest(int(LARGE_DF)) if self.overlap else None

    def replicates_for(self, effect: float) -> int | None:
        """Count the replicates that detect `effect`, or give None if none would."""
        # One re-split speaks only for itself, so it is never the answer.
        counts = range(2 if self.overlap else 1, MOST_REPLICATES + 1)
        index = bisect_left(counts, True, key=lambda n: (self.smallest(n) or np.inf) <= effect)
        return counts[index] if index < len(counts) else None

    def error_df(self, replicates: int) -> int:
        """The residual degrees of freedom, with replicates as blocks."""
        return self._left(self._fitted(replicates), replicates) if self._models else 0

    def _fitted(self, replicates: int) -> _Model:
        """The richest model that leaves room for error, as the analysis would choose."""
        for model in self._models:
            if self._left(model, replicates) >= wanted_error_df(model.parameters):
                return model
        return self._models[-1]

    def _left(self, model: _Model, replicates: int) -> int:
        return self._points * replicates - model.parameters - (replicates - 1)


def wanted_error_df(parameters: int) -> float:
    """Give the error df below which terms are selected, as tests of factors lack power."""
    return max(LEAST_ERROR_DF, min(ERROR_DF, parameters / 2))


def _model(design: Examined, terms: Sequence[Term]) -> _Model:
    coding, factors = design.coding, design.coding.space.factors
    covariance, spans = np.linalg.inv(design.information(terms)), coding.spans(terms)
    dfs = dict.fromkeys(coding.space.names, 0)
    for term in terms:
        for name in {factors[column].name for column in term}:
            dfs[name] += coding.width(term)
    tests: dict[str, tuple[int, float]] = {}
    for (column,) in design.mains:
        factor, span = factors[column], spans[(column,)]
        levels = np.array([-1.0, 1.0]) if factor.numeric else coding.levels[column]
        rows = coding.matrix([(column,)], np.tile(levels[:, None], len(factors)))[:, 1:]
        among = rows @ covariance[np.ix_(span, span)] @ rows.T
        variance = float((np.diag(among)[:, None] + np.diag(among) - 2 * among).max())
        # A factor with cases has one test, and is as hard to see as its hardest case.
        tests[factor.name] = max(tests.get(factor.name, (0, 0)), (dfs[factor.name], variance))
    return _Model(parameters(coding, terms), tests)


@cache
def _noncentrality(df: int, error_df: float, alpha: float) -> float:
    """At which an F test has the wanted power; infinite where the error is too poorly known."""
    error_df = min(error_df, LARGE_DF)
    critical = float(special.fdtri(df, error_df, 1 - alpha))
    found = float(special.ncfdtrinc(df, error_df, 1 - POWER, critical))
    missed = np.asarray(special.ncfdtr(df, error_df, found, critical))
    return found if np.isclose(missed, 1 - POWER, atol=1e-3) else np.inf
