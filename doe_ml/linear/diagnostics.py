"""Regression diagnostics: goodness of fit, outliers and unequal variances."""

from dataclasses import dataclass

import numpy as np

from doe_ml.linear.distributions import ALPHA, STRICT_ALPHA, f_tail, t_critical
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Level

MOST_OUTLIERS = 10


@dataclass(frozen=True)
class Outlier:
    settings: dict[str, Level]
    observed: float
    fitted: float


@dataclass(frozen=True)
class Diagnostics:
    """Figures that the data cannot give are None."""

    r2: float | None = None
    adjusted_r2: float | None = None
    predicted_r2: float | None = None  # from leaving each row out in turn
    press: float | None = None
    sigma: float | None = None
    residual_quantiles: tuple[float, ...] = ()  # lowest, quartiles, highest
    outlier_count: int = 0
    outliers: tuple[Outlier, ...] = ()  # the worst, by Bonferroni's test of studentized residuals
    unequal_variance_p: float | None = None


def diagnose(fit: Fit) -> Diagnostics:
    cells, total = fit.cells, fit.cells.total_ss
    if total == 0:
        return Diagnostics()
    r2 = 1 - fit.rss / total
    if fit.df == 0:
        return Diagnostics(r2)
    row_df = 1 - fit.residuals.leverage[cells.cell]
    press = float(np.sum((fit.row_residuals / row_df) ** 2)) if row_df.min() > 1e-8 else None
    rows = _outlying_rows(fit)
    worst = rows[:MOST_OUTLIERS]
    settings = cells.space.decode(cells.points[cells.point[cells.cell[worst]]])
    observed = cells.response[worst]
    fitted = observed - fit.row_residuals[worst]
    return Diagnostics(
        r2=r2,
        adjusted_r2=1 - fit.rss / fit.df / (total / (cells.rows - 1)),
        predicted_r2=None if press is None else 1 - press / total,
        press=press,
        sigma=float(np.sqrt(fit.rss / fit.df)),
        residual_quantiles=tuple(np.quantile(fit.row_residuals, [0, 0.25, 0.5, 0.75, 1]).tolist()),
        outlier_count=len(rows),
        outliers=tuple(map(Outlier, settings, observed.tolist(), fitted.tolist())),
        unequal_variance_p=unequal_variance_p(fit),
    )


def standardized_residuals(fit: Fit) -> Floats:
    """Return each row's residual over its standard error, or 0 where its leverage is 1."""
    row_df = 1 - fit.residuals.leverage[fit.cells.cell]
    scale = np.sqrt(np.maximum(row_df, 1e-8) * fit.rss / fit.df)
    return np.where(row_df > 1e-8, fit.row_residuals / scale, 0.0)


def unequal_variance_p(fit: Fit) -> float | None:
    """Levene's test along each factor and along the fitted values, with Bonferroni."""
    cells = fit.cells
    if fit.df < 4 or fit.rss == 0 or cells.repeats_are_identical:
        return None
    sizes = np.abs(standardized_residuals(fit))
    sizes -= sizes.mean()
    sums, total = np.bincount(cells.cell, sizes), float(sizes @ sizes)
    found = []
    for index, values in enumerate([*cells.coded[:, : cells.factors].T, fit.residuals.fitted]):
        kinds, group = np.unique(values, return_inverse=True)
        if len(kinds) > 5 and index not in set(range(cells.factors)) & fit.model.coding.by_level:
            group = group * 3 // len(kinds)
        counts = np.bincount(group, cells.counts)
        between, df = float(np.sum(np.bincount(group, sums) ** 2 / counts)), len(counts) - 1
        if 0 < df < fit.df and total > max(between, 1e-12) * (1 + 1e-9):
            f = between / df / ((total - between) / (fit.df - df))
            found.append(f_tail(f, df, fit.df - df))
    return min(min(found) * len(found), 1.0) if found else None


def has_unequal_variances(fit: Fit) -> bool:
    p = unequal_variance_p(fit)
    return p is not None and p < STRICT_ALPHA


def _outlying_rows(fit: Fit) -> list[int]:
    if fit.df < 3 or fit.rss == 0 or fit.cells.repeats_are_identical:
        return []
    sizes = np.abs(standardized_residuals(fit))
    limit = t_critical(fit.df - 1, ALPHA / fit.cells.rows)
    # The same limit, for a residual that counts in its own standard deviation.
    rows = np.flatnonzero(sizes**2 > fit.df * limit**2 / (fit.df - 1 + limit**2))
    return list(rows[np.argsort(-sizes[rows], kind="stable")])
