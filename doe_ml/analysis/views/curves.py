"""The fitted response along one factor or two, averaged over the others."""

from dataclasses import dataclass

import numpy as np

from doe_ml.analysis.effects.effects import averaged_rows, level_points
from doe_ml.analysis.findings import Findings
from doe_ml.linear.distributions import ALPHA
from doe_ml.linear.error_terms import Noise
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Floats, Ordered
from doe_ml.study.terms import Coding, term_label

CURVE_POINTS = 41
MOST_LINES = 6
# An interaction is notable with this part of the variance, or of its lesser factor's share.
NOTABLE_SHARE, NOTABLE_PART = 0.01, 0.2


@dataclass(frozen=True)
class Curve:
    coded: Floats
    mean: Floats  # NaN where it cannot be estimated
    half_width: Floats  # of the 95% interval; NaN where the noise is unknown or zero


def grid(coding: Coding, column: int) -> Floats:
    """Coded values that the factor can take, within those that were tried."""
    tried, domain = coding.levels[column], coding.space.factors[column].domain
    if column in coding.by_level or len(tried) < 2:
        return tried
    if isinstance(domain, Ordered) and len(tried) <= CURVE_POINTS:
        return tried
    return np.unique(domain.snap(np.linspace(tried[0], tried[-1], CURVE_POINTS)))


def main_effect(fit: Fit, noise: Noise, column: int) -> Curve:
    return _curve(fit, noise, column, {})


def interaction(fit: Fit, noise: Noise, along: int, by: int) -> dict[float, Curve]:
    """A curve for each level of `by`; for its ends and middle, where it has too many."""
    levels, factor = fit.model.coding.levels[by], fit.cells.space.factors[by]
    if len(levels) > MOST_LINES and factor.numeric:
        choices = grid(fit.model.coding, by)
        levels = np.unique(choices[[0, len(choices) // 2, -1]])
    curves = {float(level): _curve(fit, noise, along, {by: level}) for level in levels}
    return {level: curve for level, curve in curves.items() if np.isfinite(curve.mean).any()}


def interactions(findings: Findings) -> dict[tuple[int, int], bool]:
    """Pairs of columns, largest first, and whether each is notable and clear after Bonferroni."""
    if findings.workings.designed is None:
        return {}
    fit, found = findings.workings.designed.tabled, {}
    pairs = {
        term_label(fit.cells.space, term): (term[0], term[1])
        for term in fit.terms
        if len(term) == len(set(term)) == 2 and max(term) < fit.cells.factors
    }
    verdicts = {factor.name: factor for factor in findings.factors}
    noiseless = any(note.code == "zero_error" for note in findings.warnings)
    for row in sorted(findings.anova.terms, key=lambda row: -(row.ss or 0)):
        if row.term in pairs and row.ss:
            both = [verdicts[fit.cells.space.factors[column].name] for column in pairs[row.term]]
            least = min(NOTABLE_SHARE, *(NOTABLE_PART * (one.share or 0) for one in both))
            found[pairs[row.term]] = (
                all(one.verdict == "active" for one in both)
                and row.ss > least * findings.anova.total_ss
                and (noiseless if row.p is None else row.p * len(pairs) < ALPHA)
            )
    return found


def clear_interactions(findings: Findings) -> list[tuple[int, int]]:
    return [pair for pair, clear in interactions(findings).items() if clear]


def _curve(fit: Fit, noise: Noise, column: int, held: dict[int, float]) -> Curve:
    """Branches in which all these factors exist weigh equally."""
    space, coded, named = fit.cells.space, grid(fit.model.coding, column), [column, *held]
    points = level_points(fit.cells, column, coded, held)
    estimates = noise.estimate(fit, averaged_rows(fit, points))
    exist = np.all([space.exists(one, points[:, 0]) for one in named], axis=0)
    mean = np.where(exist, estimates.value + fit.cells.centre, np.nan)
    return Curve(coded, mean, estimates.half_width)
