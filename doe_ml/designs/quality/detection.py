"""The effect that a factor's tests find with the stated power.

A factor is `active` if any of its tests holds against all of that test's errors, so no noncentral
F gives the chance. The mean squares are drawn instead, from a fixed seed. Each draw sets a hurdle
for the estimate, whose chance of clearing it is a normal tail.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy import special

from doe_ml.designs.quality.allowances import LEAST_ERROR_DF, OVERLAP_ALLOWANCE, POOLING_P
from doe_ml.study.domains import Floats

POWER = 0.8
DRAWS = 2000  # the effect is then right to about 1%
# On re-splits the sample's luck passes for other terms, which selection then fits. Without this
# factor on the effect, the power there measured 74%.
SELECTION_ON_RESPLITS = 1.08
MOST_CONTRASTS = 64  # that are drawn for Lenth's method


@dataclass(frozen=True)
class FactorTest:
    """One of a factor's tests: in the fitted model, in a foldover, or of matched points."""

    kind: Literal["model", "foldover", "matched"]
    df: int
    level: float
    reach: float = 1.0  # the part of the effect's sum of squares that it sees


@dataclass(frozen=True)
class Errors:
    """What the analysis will have for measuring the noise."""

    replicates: int
    residual_df: int
    misfit_df: int  # of the lack of fit, where that is an error too
    overlap: float  # n_test / n_train, where the replicates re-split one data set
    contrasts: int  # for Lenth's method; 0 unless terms are selected, as it then does not hold


@cache
def detectable(tests: tuple[FactorTest, ...], errors: Errors, support: float) -> float:
    """Give the effect, in standard errors of one replicate. It is infinite without a test.

    The first test is of the main effect. `support` is the part of the trials that carry it.
    """
    draws = _Draws(errors, tests[0].df, support)
    hurdle = np.sqrt(np.maximum(np.min([draws.hurdle(test) for test in tests], axis=0), 0))
    if not np.isfinite(hurdle).all():
        return np.inf
    low, high = 0.0, float(np.quantile(hurdle, 0.95)) + 2
    while high - low > 1e-3 * high:
        middle = (low + high) / 2
        found = special.ndtr(middle - hurdle).mean() >= POWER
        low, high = (low, middle) if found else (middle, high)
    if errors.overlap and errors.contrasts:
        high *= SELECTION_ON_RESPLITS
    return float(high * np.sqrt(1 / errors.replicates + errors.overlap))


class _Draws:
    """Sums of squares of pure noise, in units of the variance of an estimate."""

    def __init__(self, errors: Errors, main_df: int, support: float) -> None:
        self._errors, self._main_df, self._rng = errors, main_df, np.random.default_rng(0)
        self._seeds, left = errors.replicates - 1, errors.residual_df
        self._main, self._misfit = self._squares(main_df - 1), self._squares(errors.misfit_df)
        self._pure_df = left - errors.misfit_df
        self._pure = self._squares(self._pure_df)
        self._own = self._pure * self._part(main_df * self._seeds, self._pure_df)
        self._further: dict[int, tuple[Floats, Floats]] = {}
        # The sandwich estimate sees only the trials that carry the effect.
        sandwich = np.maximum(self._part(support * left, left) / support, 1)
        self._residual = (self._misfit + self._pure) / max(left, 1) * sandwich

    def hurdle(self, test: FactorTest) -> Floats:
        """The square that the estimate must exceed. Noise in the other directions helps it."""
        more = test.df - self._main_df
        # Tests on the same df are of much the same directions, so they share their draws.
        if more not in self._further:
            part = self._part(more * self._seeds, self._pure_df - self._main_df * self._seeds)
            self._further[more] = self._squares(more), (self._pure - self._own) * part
        further, its_own = self._further[more]
        own = (self._own + its_own) / max(test.df * self._seeds, 1)
        needed = test.df * self._mean_square_needed(test, own)
        return np.asarray((needed - self._main - further) / test.reach)

    def _mean_square_needed(self, test: FactorTest, own: Floats) -> Floats:
        """`own` is the mean square of the test's interaction with the replicates."""
        errors, df, seeds = self._errors, test.df, self._seeds
        left, pure_df = errors.residual_df, self._pure_df
        if not seeds and test.kind == "foldover":
            return np.full(DRAWS, np.inf)  # it has the model's contrasts for error, so adds little
        if not seeds and self._lenth_stands_in():
            return self._lenth() * _critical(df, errors.contrasts / 3, test.level)
        shared = errors.replicates * errors.overlap
        if shared or test.kind == "matched":
            # Nadeau and Bengio's variance is taken as the truth, and verdicts allow for more.
            own *= (1 + OVERLAP_ALLOWANCE * shared) / (1 + shared)
            effective = 1 + (df - 1) * (seeds - 1) / seeds  # about Huynh and Feldt's
            needed = own * _critical(effective, effective * seeds, test.level)
        elif test.kind == "foldover":
            needed = self._pure / pure_df * _critical(df, pure_df, test.level)
        else:
            needed = np.maximum(self._residual, own) * _critical(df, left, test.level)
        if test.kind != "model" or not (seeds and errors.misfit_df):
            return np.asarray(needed)
        misfit = self._misfit / errors.misfit_df
        pooled = self._pure / pure_df * _critical(errors.misfit_df, pure_df, POOLING_P)
        apart = np.where(misfit * (1 + shared) > pooled, misfit, 0)
        return np.asarray(np.maximum(needed, apart * _critical(df, errors.misfit_df, test.level)))

    def _lenth_stands_in(self) -> bool:
        left = self._errors.residual_df
        return not left or left < min(LEAST_ERROR_DF, self._errors.contrasts / 3)

    def _lenth(self) -> Floats:
        """The square of Lenth's pseudo standard error, where the effect is the largest contrast."""
        count = min(self._errors.contrasts, MOST_CONTRASTS)
        if count < 3:
            return np.full(DRAWS, np.inf)
        sizes = np.sort(np.abs(self._rng.normal(size=(DRAWS, count - 1))))
        rough = 1.5 * (sizes[:, (count - 1) // 2] + sizes[:, count // 2]) / 2
        kept, rows = np.sum(sizes < 2.5 * rough[:, None], axis=1), np.arange(DRAWS)
        median = (sizes[rows, (kept - 1) // 2] + sizes[rows, kept // 2]) / 2
        return np.asarray((1.5 * median) ** 2)

    def _part(self, df: float, of: float) -> Floats:
        """The part of a sum of squares on `of` df that `df` of them hold."""
        if not 0 < df < of:
            return np.full(DRAWS, float(df > 0))
        return self._rng.beta(df / 2, (of - df) / 2, DRAWS)

    def _squares(self, df: int) -> Floats:
        return self._rng.chisquare(df, DRAWS) if df > 0 else np.zeros(DRAWS)


def _critical(df: float, error_df: float, level: float) -> float:
    return float(special.fdtri(df, min(error_df, 1e6), 1 - level)) if error_df else np.inf
