"""Effects against the baseline, and comparisons of levels: is A better than B?"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import special

from doe_ml.analysis.verdicts.largest_change import MOST_STOPS
from doe_ml.linear.cells import Cells
from doe_ml.linear.diagnostics import has_unequal_variances
from doe_ml.linear.distributions import (
    STRICT_ALPHA,
    finite,
    holm,
    range_critical,
    range_tail,
    t_tail,
)
from doe_ml.linear.error_terms import ErrorTerm, Estimates, Noise, sandwich_error
from doe_ml.linear.fit import Fit
from doe_ml.linear.model import Modelled
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Level, Settings
from doe_ml.study.space import distinct_rows
from doe_ml.study.terms import column_label

MOST_COMPARED_LEVELS = 20
_PAIRED_TESTS: dict[str, Literal["corrected_t", "paired_t"]] = {
    "resplit": "corrected_t",
    "paired": "paired_t",
}


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Effect:
    """The response at `level` minus that at `versus`, averaged over the other factors."""

    factor: str
    level: Level
    versus: Level
    estimate: float | None
    low: float | None
    high: float | None
    branch: str | None = None  # the case, for a factor that has several
    at_baseline: Interval | None = None  # the same change with the other factors at the baseline


@dataclass(frozen=True)
class Comparison:
    """The response at level `a` minus that at `b`."""

    factor: str
    a: Level
    b: Level
    estimate: float | None
    se: float | None
    df: float | None
    low: float | None  # Tukey's intervals hold for all the factor's pairs at once
    high: float | None
    p: float | None
    p_adjusted: float | None  # over the factor's pairs
    probability: float | None  # that a run of `a` beats a run of `b`
    test: Literal["tukey", "corrected_t", "paired_t"]
    tuned: bool = False  # each level at its own best settings, on fresh seeds


def interval_noises(modelled: Modelled) -> list[Noise]:
    """Choose the error terms for each column's intervals."""
    fit, noise = modelled.fit, modelled.noise
    if fit.cells.repeats_are_identical and (modelled.crossed or modelled.given):
        noise = Noise("zero")
    elif noise.kind == "residual" and not modelled.given and has_unequal_variances(fit):
        noise = Noise(noise.kind, (sandwich_error(fit),))
    elif noise.kind == "residual" and modelled.selected:  # too few trials to tell, so allow for it
        noise = Noise(noise.kind, (*noise.errors, sandwich_error(fit)))
    return [
        Noise("unknown") if column in modelled.confounded else modelled.guarded(noise, column)
        for column in range(fit.cells.factors)
    ]


def effects(fit: Fit, noises: list[Noise], baseline: Settings) -> list[Effect]:
    found = []
    for column, noise in enumerate(noises):
        factor, levels = fit.cells.space.factors[column], fit.model.coding.levels[column]
        if len(levels) < 2:
            continue
        if column not in fit.model.coding.by_level and len(levels) > MOST_STOPS:
            levels = np.unique(factor.domain.snap(np.linspace(levels[0], levels[-1], 3)))
        versus = levels[0]
        if factor.name in baseline and factor.domain.holds(baseline[factor.name]):
            wanted = factor.domain.code([baseline[factor.name]])[0]
            if wanted in levels or column not in fit.model.coding.by_level:
                versus = wanted
        others = levels[np.abs(levels - versus) > 1e-9]
        pooled = _pooled_over_levels(fit, noise, column)
        estimates = _differences(fit, pooled, column, others, np.full(len(others), versus))
        label = column_label(fit.cells.space, column)
        local = _at_baseline(fit, noise, column, others, versus, baseline)
        figures = zip(others, estimates.value, estimates.half_width, local, strict=True)
        for level, value, half, at_baseline in figures:
            found.append(
                Effect(
                    factor.name,
                    factor.domain.level(level),
                    factor.domain.level(versus),
                    finite(value),
                    finite(value - half),
                    finite(value + half),
                    branch=None if label == factor.name else label,
                    at_baseline=at_baseline,
                )
            )
    return found


def _at_baseline(
    fit: Fit, noise: Noise, column: int, levels: Floats, versus: float, baseline: Settings
) -> list[Interval | None]:
    """Estimate the effects with the other factors at the baseline, where they interact."""
    space = fit.cells.space
    partners = {other for term in fit.terms if column in term for other in term} - {column}
    interacts = any(space.factors[other].role != "context" for other in partners)
    complete = space.choices.complete(baseline) if interacts else None
    if complete is None or np.isnan((point := space.encode([complete]))[0, column]):
        return [None] * len(levels)
    points = np.repeat(point, 1 + len(levels), axis=0)
    points[:, column], points[:, space.descendants(column)] = [versus, *levels], np.nan
    rows = fit.matrix(points)
    estimates = noise.estimate(fit, rows[1:] - rows[0])
    known = np.isfinite(estimates.value) & space.legal(points)[1:]
    return [
        Interval(float(value), finite(value - half), finite(value + half)) if its_known else None
        for value, half, its_known in zip(estimates.value, estimates.half_width, known, strict=True)
    ]


def comparisons(fit: Fit, noises: list[Noise], maximize: bool) -> list[Comparison]:
    """Compare all pairs of levels of each categorical factor that can be chosen."""
    found = []
    for column, own in enumerate(noises):
        factor, levels = fit.cells.space.factors[column], fit.model.coding.levels[column]
        wanted = factor.role == "compare" or (factor.role == "tune" and not factor.numeric)
        if not wanted or not 2 <= len(levels) <= MOST_COMPARED_LEVELS:
            continue
        noise = _pooled_over_levels(fit, own, column)
        a, b = np.array(list(combinations(range(len(levels)), 2))).T
        estimates = _differences(fit, noise, column, levels[a], levels[b])
        with np.errstate(invalid="ignore"):
            t = np.abs(estimates.value / estimates.se)
        if noise.kind in _PAIRED_TESTS:
            half, p = estimates.half_width, t_tail(t, estimates.df)
            adjusted = holm(p)
        else:
            half, p = np.full((2, len(a)), np.nan)
            for df in np.unique(estimates.df[np.isfinite(t)]):
                pairs = (estimates.df == df) & np.isfinite(t)
                half[pairs] = estimates.se[pairs] * range_critical(len(levels), df) / np.sqrt(2)
                p[pairs] = range_tail(t[pairs] * np.sqrt(2), len(levels), df)
            adjusted = p

        sign, value = 1 if maximize else -1, estimates.value
        matched = _matched_means(fit.cells, column, levels)
        for i in range(len(a)):
            gains = sign * (matched[:, a[i]] - matched[:, b[i]])
            chance = share_of_wins(gains[~np.isnan(gains)])
            if chance is None and fit.df and fit.rss:
                chance = finite(special.ndtr(sign * value[i] / np.sqrt(2 * fit.rss / fit.df)))
            found.append(
                Comparison(
                    factor=factor.name,
                    a=factor.domain.level(levels[a[i]]),
                    b=factor.domain.level(levels[b[i]]),
                    estimate=finite(value[i]),
                    se=finite(estimates.se[i]),
                    df=finite(estimates.df[i]),
                    low=finite(value[i] - half[i]),
                    high=finite(value[i] + half[i]),
                    p=finite(p[i]),
                    p_adjusted=finite(adjusted[i]),
                    probability=chance,
                    test=_PAIRED_TESTS.get(noise.kind, "tukey"),
                )
            )
    return found


def _pooled_over_levels(fit: Fit, noise: Noise, column: int) -> Noise:
    """Give all pairs of levels the error of the factor's ANOVA row: its interaction with the
    blocks. Each pair keeps its own where John's test (1971) finds that they differ in it."""
    levels = fit.model.coding.levels[column]
    if noise.kind != "paired" or column not in fit.model.coding.by_level or len(levels) < 3:
        return noise
    means, (own, *others) = level_rows(fit, column, levels), noise.errors
    if (column,) not in fit.terms or not fit.estimable(means[1:] - means[0]).all():
        return noise
    directions = np.linalg.qr(fit.estimators() @ (means[1:] - means[0]).T).Q
    covariance, df = own.covariance(directions), len(levels) - 1
    if (variance := float(np.trace(covariance)) / df) <= 1e-12 * own.variance:
        return noise
    uneven = own.df / 2 * float(np.sum((covariance / variance - np.eye(df)) ** 2))
    if special.chdtrc(df * (df + 1) / 2 - 1, uneven) < STRICT_ALPHA:
        return noise
    return Noise("residual", (ErrorTerm(variance, own.df_for(df)), *others))


def share_of_wins(gains: Floats) -> float | None:
    """Return the share of paired runs won, a tie counting half. None with under three pairs."""
    return float(np.mean(np.sign(np.round(gains, 12)) + 1) / 2) if len(gains) >= 3 else None


def level_rows(fit: Fit, column: int, levels: Floats) -> Floats:
    """The model's row for each level's mean, with equal weight on the other factors' levels."""
    return averaged_rows(fit, level_points(fit.cells, column, levels, {}))


def level_points(cells: Cells, column: int, levels: Floats, held: Mapping[int, float]) -> Floats:
    """Each level in each branch that has it and the `held` columns. (levels, branches, columns)"""
    named = [column, *held]
    above = sorted(frozenset().union(*(cells.space.ancestors[one] for one in named)) - {*named})
    branches = cells.points[:, above][~np.isnan(cells.points[:, named]).any(axis=1)]
    branches = branches[distinct_rows(branches)[0]]
    points = np.full((len(levels), len(branches), cells.points.shape[1]), np.nan)
    points[:, :, above], points[:, :, column] = branches, levels[:, None]
    points[:, :, list(held)] = list(held.values())
    return points


def averaged_rows(fit: Fit, points: Floats) -> Floats:
    """The model's rows at `level_points`, with equal weight on the branches."""
    rows = fit.matrix(points.reshape(-1, points.shape[2]))
    return np.asarray(rows.reshape(*points.shape[:2], -1).mean(axis=1))


def _differences(fit: Fit, noise: Noise, column: int, a: Floats, b: Floats) -> Estimates:
    means = level_rows(fit, column, np.concatenate([a, b]))
    rows = means[: len(a)] - means[len(a) :]
    for index in np.flatnonzero(~fit.estimable(rows)):
        rows[index] = _where_both_exist(fit, column, a[index], b[index], rows[index])
    estimates = noise.estimate(fit, rows)
    in_model = np.abs(rows).max(axis=1, initial=0) > 1e-12
    tiny = estimates.value**2 <= fit.cells.rounding
    value = np.where(in_model, np.where(tiny, 0.0, estimates.value), np.nan)
    return Estimates(value, estimates.se, estimates.df)


def _where_both_exist(fit: Fit, column: int, a: float, b: float, otherwise: Floats) -> Floats:
    """With an empty cell, two levels are compared only at the settings where both are known."""
    points = fit.cells.points[np.isin(fit.cells.points[:, column], [a, b])][:2000]
    points[:, [column, *fit.cells.space.descendants(column)]] = np.nan
    at_a = points[distinct_rows(points)[0]]
    at_b = at_a.copy()
    at_a[:, column], at_b[:, column] = a, b
    rows = fit.matrix(at_a) - fit.matrix(at_b)
    known = fit.estimable(rows)
    return np.asarray(rows[known].mean(axis=0)) if known.any() else otherwise


def _matched_means(cells: Cells, column: int, levels: Floats) -> Floats:
    """A row for each replicate and setting of the other factors, a column for each level."""
    present = ~np.isnan(cells.coded[:, column])
    others = np.setdiff1d(range(cells.factors), [column, *cells.space.descendants(column)])
    match = distinct_rows(np.column_stack([cells.coded[:, others], cells.replicate])[present])[1]
    slot = match * len(levels) + np.searchsorted(levels, cells.coded[present, column])
    size = (match.max() + 1) * len(levels)
    # Rows that merely share a cell are not paired, and their mean would overstate the wins.
    single = cells.counts[present] == 1
    totals = np.bincount(slot[single], cells.means[present][single], size)
    with np.errstate(invalid="ignore"):
        return np.asarray(totals / np.bincount(slot[single], minlength=size)).reshape(
            -1, len(levels)
        )
