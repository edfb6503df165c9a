"""The tail areas and quantiles that the tests need, without the import time of scipy.stats."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from doe_ml.study.domains import Floats
from doe_ml.study.terms import ALPHA as ALPHA

STRICT_ALPHA = 0.01  # the level of the preliminary tests that choose a model or an error term

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)


def f_tail(f: float, df: float, error_df: float) -> float:
    return float(special.fdtrc(df, error_df, max(f, 0.0)))


def t_tail(t: ArrayLike, df: ArrayLike) -> Floats:
    """The two-sided p-value."""
    return np.asarray(2 * special.stdtr(np.asarray(df, float), -np.abs(np.asarray(t, float))))


def t_critical(df: float, alpha: float = ALPHA) -> float:
    """The multiple of a standard error that gives a two-sided interval."""
    return float(-special.stdtrit(df, alpha / 2))


def range_tail(q: ArrayLike, means: int, df: float) -> Floats:
    """The upper tail of the studentized range, by Gauss-Legendre quadrature.

    SciPy's own takes a tenth of a second a quantile, which is longer than the whole analysis.
    """
    q = np.atleast_1d(np.asarray(q, dtype=float))
    if means == 2:
        return t_tail(q / np.sqrt(2), df)
    scales, masses = _error_scales(df)
    z = 8.5 * _NODES
    density = 8.5 * _WEIGHTS * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    below = special.ndtr(z)
    tails = []
    for one in q:
        within = below - special.ndtr(z - one * scales[:, None])
        tails.append(masses @ (below ** (means - 1) - within ** (means - 1)) @ density)
    return np.asarray(np.clip(means * np.array(tails), 0, 1))


@lru_cache(maxsize=256)
def range_critical(means: int, df: float, alpha: float = ALPHA) -> float:
    """The studentized range's quantile, which lies between the plain and Bonferroni's t."""
    pairs = means * (means - 1) / 2
    low, high = (np.sqrt(2) * t_critical(df, level) for level in (alpha, alpha / pairs))
    misses = np.log(range_tail([low, high], means, df) / alpha).tolist()
    while abs(high - low) > 1e-9 * high and misses[0] != misses[1]:  # the secant method
        low, high = high, high - misses[1] * (high - low) / (misses[1] - misses[0])
        misses = [misses[1], float(np.log(range_tail(high, means, df)[0] / alpha))]
    return float(high)


def _error_scales(df: float) -> tuple[Floats, Floats]:
    """Quadrature nodes and masses for the ratio of an estimated to the true standard deviation."""
    if df > 1e8:
        return np.ones(1), np.ones(1)
    low, high = np.log(special.chdtri(df, [1 - 1e-11, 1e-11]) / df) / 2
    logs = (low + high) / 2 + (high - low) / 2 * _NODES
    masses = _WEIGHTS * np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), masses / masses.sum()


def holm(p: ArrayLike) -> Floats:
    """Holm's step-down adjustment. NaN is a test that was not made, and stays NaN."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def mean_ranks(values: Floats) -> Floats:
    """Ranks from 1 for the lowest; ties share their mean rank."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2, dtype=float)[which]


def finite(value: float | np.floating | None) -> float | None:
    """A figure for the output, where a missing one is null rather than NaN."""
    return float(value) if value is not None and np.isfinite(value) else None
