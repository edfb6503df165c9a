"""A factor's share of the variance, with its interval.

A share is a ratio of quadratic forms in the coefficients. Its square root is nearly linear in
them, so the delta method is used on that scale. Noise alone gives any factor some share, which
the lower limit gives up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.linear.distributions import t_critical
from doe_ml.linear.error_terms import ErrorTerm
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Floats


@dataclass(frozen=True)
class Shares:
    fit: Fit
    rows: Floats  # of the model, at the points over which the variance is taken
    weights: Floats  # of those points
    # For each column, A such that b'Ab is its total effect; b are the coefficients of its terms.
    forms: Mapping[int, Floats]

    def of(
        self, errors: Mapping[int, Sequence[ErrorTerm]], missed: float = 0.0
    ) -> tuple[float, float | None, float | None]:
        """The share of some columns together, and its 95% limits, from each column's errors.

        `missed` is the variance that the model may have missed, of which any part may be theirs.
        """
        fit, total = self.fit, self._total
        parts = [(self._positions(c), self.forms[c]) for c in errors if c in self.forms]
        if not parts:
            return 0.0, None, None
        pull = np.zeros(len(fit.coefficients))
        for positions, form in parts:
            pull[positions] += form @ fit.coefficients[positions]
        share = max(float(pull @ fit.coefficients), 0.0) / total
        slope = fit.estimators() @ (2 * (pull - share * self._pull) / total)
        from_residual = 2 * (share * fit.rss / fit.cells.rows / total) ** 2 / max(fit.df, 1)

        lows, highs = [], []
        for error in {id(one): one for own in errors.values() for one in own}.values():
            chance = sum(np.sum(form * error.covariance(fit.estimators(at))) for at, form in parts)
            floor = max(float(chance), 0.0) / total
            variance = max(float(error.covariance(slope)), 0.0) + from_residual
            se = np.sqrt(variance / (4 * share) if share > 1e-12 else floor)
            reach = t_critical(error.df) * se
            lows.append(max(np.sqrt(share) - reach, 0) ** 2 - floor)
            highs.append((np.sqrt(share) + reach) ** 2)
        if not lows:
            return min(share, 1.0), None, None
        low, high = np.clip(
            [min(lows) * total / (total + missed), max(highs) + missed / total], 0, 1
        ).tolist()
        return min(share, 1.0), low, high

    def _positions(self, column: int) -> list[int]:
        return self.fit.positions(term for term in self.fit.terms if column in term)

    @cached_property
    def _pull(self) -> Floats:
        """Vb, where b'Vb is the variance of the fitted response."""
        centred = self.rows - self.weights @ self.rows
        return np.asarray(self.weights * (centred @ self.fit.coefficients) @ centred)

    @cached_property
    def _total(self) -> float:
        return float(self._pull @ self.fit.coefficients) + self.fit.rss / self.fit.cells.rows
