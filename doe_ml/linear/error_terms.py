"""Error terms: the variance estimates that tests and intervals are measured against."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from doe_ml.linear.distributions import f_tail, t_critical
from doe_ml.linear.fit import Fit
from doe_ml.linear.lenth import pseudo_error
from doe_ml.study.domains import Floats, Ints

ENOUGH_DF = 3  # with fewer, Lenth's method may know the noise better than the residual does
FITTED_EXACTLY = 1e-6  # a leverage this near 1 leaves no residual
JACKKNIFE_WORK = 2e9  # blocks x coordinates^3: a fraction of a second


@dataclass(frozen=True)
class ErrorTerm:
    """An estimate of the covariance of the model's coordinates, with its df."""

    variance: float
    df: float
    shape: Floats | None = None  # the covariance over `variance`; None is the identity
    df_per_direction: bool = False  # as for an interaction with the replicates
    huynh_feldt: bool = False  # reduce the df where the covariance is not spherical
    known_shape: bool = False  # `shape` follows from the design, so Box's df apply

    def covariance(self, directions: Floats) -> Floats:
        shaped = directions if self.shape is None else self.shape @ directions
        return self.variance * directions.T @ shaped

    def variances(self, directions: Floats) -> Floats:
        """The diagonal of `covariance`."""
        shaped = directions if self.shape is None else self.shape @ directions
        return np.asarray(self.variance * np.einsum("ij,ij->j", directions, shaped))

    def test(self, ss: float, directions: Floats) -> tuple[float, float]:
        """Return F and p for a sum of squares along the directions."""
        covariance, df = self.covariance(directions), directions.shape[1]
        if np.trace(covariance) <= 1e-12 * self.variance:
            # Directions that happen to show no noise of their own are not known exactly.
            covariance = self.variance * np.eye(df)
            if self.known_shape:  # here it is no accident, so few df are no reason for doubt
                return ss / self.variance / df, float(special.chdtrc(df, ss / self.variance))
        return self.test_against(ss, df, covariance)

    def test_against(self, ss: float, df: float, covariance: Floats) -> tuple[float, float]:
        """Return F and p, given any matrix with the eigenvalues of their covariance."""
        total = float(np.trace(covariance))
        if self.known_shape or self.huynh_feldt:
            squares = float(np.sum((covariance / total) ** 2))
            effective = 1 / squares
            # On one df the covariance has rank 1 whatever the truth, which leaves the least df.
            if not self.known_shape and self.df > 1:
                effective = (self.df + 1 - 2 * squares) / max(self.df * squares - 1, 1e-9)
            df = float(np.clip(effective, 1, df))
        return ss / total, f_tail(ss / total, df, self.df_for(df))

    def df_for(self, directions: float) -> float:
        """Return the denominator's df in a test of so many directions."""
        return self.df * (directions if self.df_per_direction else 1)


@dataclass(frozen=True)
class Estimates:
    """Arrays with one entry for each quantity. `se` and `df` are NaN where noise is unknown."""

    value: Floats
    se: Floats
    df: Floats

    @property
    def half_width(self) -> Floats:
        """Half the width of each 95% interval."""
        return np.asarray(self.se * [t_critical(df) for df in self.df])


@dataclass(frozen=True)
class Noise:
    """The error terms that a claim must hold against, with the ANOVA table's first."""

    kind: Literal["residual", "paired", "resplit", "lack_of_fit", "lenth", "zero", "unknown"]
    errors: tuple[ErrorTerm, ...] = ()

    def p(self, fit: Fit, directions: Floats) -> float:
        """Return the largest p-value over the error terms, or NaN where there is no test."""
        if not self.errors or not directions.shape[1]:
            return np.nan
        return max(error.test(fit.model.ss(directions), directions)[1] for error in self.errors)

    def estimate(self, fit: Fit, rows: Floats) -> Estimates:
        """Estimate combinations of the coefficients, each by the error that is widest for it."""
        value = np.where(fit.estimable(rows), rows @ fit.coefficients, np.nan)
        se, df, widest = np.full((3, len(rows)), np.nan)
        directions = fit.estimators() @ rows.T
        for error in self.errors:
            its_se = np.sqrt(np.maximum(error.variances(directions), 0))
            its_se[its_se**2 < 1e-12 * error.variance / fit.cells.rows] = 0
            wider = ~(its_se * t_critical(error.df) <= widest)
            se[wider], df[wider] = its_se[wider], error.df
            widest[wider] = its_se[wider] * t_critical(error.df)
        return Estimates(
            value, np.where(se**2 > fit.cells.rounding / fit.cells.rows, se, np.nan), df
        )


@dataclass(frozen=True)
class LackOfFit:
    """The residual beyond pure error, tested against it."""

    df: int
    ss: float
    f: float | None
    p: float | None
    pure_error_df: int
    pure_error_ss: float


def lack_of_fit(fit: Fit) -> LackOfFit | None:
    """Test lack of fit against pure error. Return None where either has no df."""
    pure = fit.cells.pure_error
    df, ss = fit.df - pure.df, max(fit.rss - pure.ss, 0.0)
    if pure.df == 0 or df <= 0:
        return None
    f = ss / df / (pure.ss / pure.df) if pure.ss else None
    return LackOfFit(df, ss, f, None if f is None else f_tail(f, df, pure.df), pure.df, pure.ss)


def textbook_noise(fit: Fit) -> Noise:
    """Return the error term of the ANOVA table."""
    cells = fit.cells
    if cells.total_ss == 0:
        return Noise("zero" if cells.rows > 1 else "unknown")
    if fit.df > 0 and fit.rss == 0:
        return Noise("zero")
    if cells.repeats_are_identical:
        # Repeats add no evidence, so only the distinct points count.
        df = fit.df - cells.pure_error.df
        return Noise("lack_of_fit", (ErrorTerm(fit.rss / df, df),)) if df > 0 else Noise("zero")
    if fit.df == 0:
        return lenth_noise(fit)
    if cells.overlap and cells.pure_error.df:
        return Noise("resplit", (interaction_error(fit, cells.overlap),))
    return Noise("residual", (ErrorTerm(fit.rss / fit.df, fit.df),))


def lenth_noise(fit: Fit) -> Noise:
    """Return Lenth's pseudo standard error, which assumes that most effects are null."""
    contrasts = [fit.explained_by([term]) for term in fit.terms if term not in fit.cells.blocks]
    basis = fit.basis
    for term in fit.model.terms:  # one by one, or a large interaction would be smeared over all
        if term not in fit.terms and basis.shape[1] < len(basis):
            contrasts.append(fit.model.directions([term], beyond=basis))
            basis = np.hstack([basis, contrasts[-1]])
    effects = fit.model.response @ np.hstack([basis[:, :0], *contrasts])
    error = pseudo_error(effects) if len(effects) >= 3 else 0.0
    if error**2 <= fit.cells.rounding:
        return Noise("unknown")
    return Noise("lenth", (ErrorTerm(error**2, len(effects) / 3),))


def sandwich_error(fit: Fit) -> ErrorTerm:
    """Return the HC2 sandwich estimate, which allows each row a variance of its own."""
    cells, variance = fit.cells, fit.rss / fit.df
    row_df = 1 - fit.residuals.leverage[cells.cell]
    # A row that is fitted exactly says nothing of its own noise, so it gets the pooled value.
    squares = np.ones(cells.rows)
    np.divide(fit.row_residuals**2, row_df * variance, out=squares, where=row_df > FITTED_EXACTLY)
    shape = cell_covariance(fit, np.bincount(cells.cell, squares).astype(float))
    return ErrorTerm(variance, fit.df, shape, huynh_feldt=True)


def cell_covariance(fit: Fit, squares: Floats) -> Floats:
    """The covariance of the coordinates, were each cell's total as noisy as `squares` says."""
    gram = np.zeros((fit.model.width, fit.model.width))
    for part, matrix in fit.model.chunks():
        weighted = matrix * np.sqrt(squares[part, None])
        gram += weighted.T @ weighted
    return fit.model.to_coordinates.T @ gram @ fit.model.to_coordinates


def interaction_error(fit: Fit, overlap: float = 0.0, block: Ints | None = None) -> ErrorTerm:
    """Return each term's interaction with the replicates, inflated after Nadeau and Bengio.

    It is the jackknife over the replicates, or over `block`, which labels each cell. In a balanced
    table that equals the interaction's mean square.
    """
    cells = fit.cells
    departures, df = cells.departures
    if df == 0:  # repeats that are not paired
        return ErrorTerm(fit.rss / fit.df * (1 + overlap * cells.rows / len(cells.points)), fit.df)
    block = cells.replicate if block is None else block
    variance = max(float(cells.counts @ departures**2) / df, fit.rss / fit.df * 1e-12)
    shifts = _without_each_block(fit, block)
    count = len(shifts)
    shape = shifts.T @ shifts * (count - 1) / count / variance
    # A point that only one replicate holds shows no variation, so it gets the pooled value.
    if (alone := np.bincount(cells.point)[cells.point] == 1).any():
        shape += cell_covariance(fit, alone * cells.counts.astype(float))
    own_df = float(np.clip(df / max(len(cells.points) - 1, 1), 1, count - 1))
    return ErrorTerm(variance * (1 + count * overlap), own_df, shape, df_per_direction=True)


def _without_each_block(fit: Fit, block: Ints) -> Floats:
    """How far the coordinates move when each block is left out. Shape (blocks, coordinates)."""
    cells, model, count = fit.cells, fit.model, int(block.max()) + 1
    totals, pulls = np.zeros((count, model.width)), cells.counts * cells.departures[0]
    for part, matrix in model.chunks():
        np.add.at(totals, block[part], matrix * pulls[part, None])
    scores = totals @ model.to_coordinates
    even = len(cells.coded) == len(cells.points) * cells.replicates and not np.ptp(cells.counts)
    if even or (count * model.width + len(block)) * model.width**2 > JACKKNIFE_WORK:
        return scores * count / (count - 1)
    for label in range(count):
        rows = model.matrix(model.terms, cells.coded[block == label]) @ model.to_coordinates
        leverage = rows.T @ (rows * cells.counts[block == label, None])
        # The block's own effect is lost with it. No score points that way, so a ridge will do.
        scores[label] = np.linalg.solve(
            (1 + 1e-9) * np.eye(len(leverage)) - leverage, scores[label]
        )
    return scores
