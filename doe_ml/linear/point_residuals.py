"""Lack of fit as an error term.

Unless every combination was run, a curve that the model misses biases the terms of other
factors, and replicates do not average that away.
"""

from functools import cached_property

import numpy as np

from doe_ml.designs.quality.allowances import POOLING_P
from doe_ml.linear.distributions import f_tail
from doe_ml.linear.error_terms import FITTED_EXACTLY, ErrorTerm
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Floats, Mask

MOST_POINTS = 3000  # among more, no single point can carry a verdict
# Leaving out the most telling point raises a p-value about this much even in tidy data.
ONE_POINT_ALLOWANCE = 3.0


class PointResiduals:
    """The mean residual at each design point, scaled to the variance of one trial."""

    def __init__(self, fit: Fit) -> None:
        self.fit, cells = fit, fit.cells
        self._scale = np.sqrt(np.bincount(cells.point, cells.counts))
        misses = cells.counts * (cells.means - fit.residuals.fitted)
        self.residuals: Floats = np.bincount(cells.point, misses) / self._scale

    @cached_property
    def point_df(self) -> Floats:
        """Each point's part of the lack-of-fit df: one minus its leverage."""
        cells = self.fit.cells
        if len(cells.points) == len(cells.coded):
            return 1 - cells.counts * self.fit.residuals.leverage
        return np.asarray(1 - np.sum((self._coordinates @ self.fit.basis) ** 2, axis=1))

    def error(self, branch: Mask) -> ErrorTerm | None:
        """Return the lack-of-fit mean square of some points, or None if pure error explains it."""
        cells, pure = self.fit.cells, self.fit.cells.pure_error
        df, ss = float(self.point_df[branch].sum()), float(np.sum(self.residuals[branch] ** 2))
        if df < 0.5 or ss <= cells.rounding:
            return None
        repeated = pure.ss > 0 and pure.df >= min(df, len(cells.points) / 2)
        if repeated and f_tail(ss / df / (pure.ss / pure.df), df, pure.df) > POOLING_P:
            return None
        return ErrorTerm(ss / df, df)

    def p_without_one(self, directions: Floats, branch: Mask, error: ErrorTerm) -> float:
        """Return the largest p-value that leaving out one point gives."""
        if error.df < 2:
            return 0.0
        # A point that the model cannot do without, such as a lone centre, has to stay.
        branch = branch & (self.point_df > FITTED_EXACTLY)
        along = (self._coordinates @ directions)[branch]
        effect = self.fit.model.response @ directions
        residuals, point_df = self.residuals[branch], self.point_df[branch]
        own, null_df = residuals**2 / point_df, point_df + np.sum(along**2, axis=1)
        ss = effect @ effect - (residuals + along @ effect) ** 2 / null_df + own
        variance = np.maximum(error.variance * error.df - own, 1e-300) / (error.df - 1)
        with np.errstate(over="ignore"):
            f = float(np.min(ss / variance)) / len(effect)
        return f_tail(f, len(effect), error.df - 1) / ONE_POINT_ALLOWANCE

    @cached_property
    def _coordinates(self) -> Floats:
        cells, model = self.fit.cells, self.fit.model
        totals = np.zeros((len(cells.points), model.width))
        for part, matrix in model.chunks():
            point = cells.point[part]  # rising, as cells are sorted
            starts = np.flatnonzero(np.diff(point, prepend=-1))
            totals[point[starts]] += np.add.reduceat(matrix * cells.counts[part, None], starts)
        return totals / self._scale[:, None] @ model.to_coordinates


def spare_df(fit: Fit) -> float:
    """Return the lack-of-fit df of the branch that has fewest."""
    cells = fit.cells
    whole = fit.df - cells.pure_error.df
    nested = [column for column in range(cells.factors) if cells.space.factors[column].when]
    branches = [branch for c in nested if (branch := ~np.isnan(cells.points[:, c])).any()]
    point_df = PointResiduals(fit).point_df if branches else np.empty(0)
    return min([whole, *(float(point_df[branch].sum()) + 1e-6 for branch in branches)])
