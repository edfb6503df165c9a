"""The design's mean response along one factor or two, averaged over the others."""

from dataclasses import dataclass, replace

import numpy as np

from doe_ml.analysis.effects.effects import averaged_rows, interval_noises, level_points
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.predictor import Predictor
from doe_ml.linear.distributions import ALPHA
from doe_ml.linear.error_terms import Noise
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask, Range
from doe_ml.study.space import Factor
from doe_ml.study.terms import term_label

MOST_LEVELS, MOST_LINES = 12, 6  # of a numeric factor that is shown at the levels that were tried
GRID_LEVELS, GRID_LINES = 9, 3  # of one that was tried at more
LEVEL_DIGITS = 3
MOST_AVERAGED = 100  # design points over which the surrogate is averaged
# An interaction is notable with this part of the variance, or of its lesser factor's share.
NOTABLE_SHARE, NOTABLE_PART = 0.01, 0.2


@dataclass(frozen=True)
class Curve:
    """The response at some levels of a factor, with its 95% interval; NaN where not known."""

    coded: Floats
    mean: Floats
    low: Floats
    high: Floats
    predicted: Mask  # the means that are the surrogate's, and not those of trials


def runnable_levels(factor: Factor, most: int) -> Floats:
    """Coded levels that can be run and are short to write: all categories, or an even choice."""
    domain = factor.domain
    if isinstance(domain, Range):
        return np.unique(domain.code([domain.level(x, LEVEL_DIGITS) for x in domain.grid(most)]))
    levels = domain.grid()
    if factor.numeric and len(levels) > most:
        return np.unique(domain.snap(np.linspace(-1, 1, most)))
    return levels


def measured_means(results: Results, column: int, rows: Mask) -> Curve:
    """The mean of some trials at each level that they have, with no interval."""
    rows = rows & results.succeeded & ~np.isnan(results.coded[:, column])
    coded, level = np.unique(results.coded[rows, column], return_inverse=True)
    mean = np.bincount(level, results.response[rows]) / np.bincount(level)
    low, high = np.full((2, len(coded)), np.nan)
    return Curve(coded, mean, low, high, np.zeros(len(coded), dtype=bool))


def main_effect(findings: Findings, column: int) -> Curve | None:
    """The design's means, where the ANOVA's model agrees that they are the factor's effect.

    It does not where other factors are spread unevenly over the levels.
    """
    results = findings.workings.results
    curve = measured_means(results, column, results.stage == "design")
    if results.space.factors[column].numeric and len(curve.coded) > MOST_LEVELS:
        return None
    curve, fitted = _with_intervals(findings, curve, column, {})
    return curve if fitted.all() else None


def interaction(findings: Findings, along: int, by: int) -> dict[float, Curve]:
    """A curve for each level of `by`: the design's cell means, or else the surrogate's."""
    results, near = findings.workings.results, findings.workings.near_best
    both = (results.stage == "design") & ~np.isnan(results.coded[:, [along, by]]).any(axis=1)

    def shown(column: int, most: int, otherwise: int) -> tuple[Floats, bool]:
        factor, tried = results.space.factors[column], np.unique(results.coded[both, column])
        few = not factor.numeric or len(tried) <= most
        return tried if few else runnable_levels(factor, otherwise), few

    coded, few = shown(along, MOST_LEVELS, GRID_LEVELS)
    points, curves = np.random.default_rng(0).permutation(results.coded[both])[:MOST_AVERAGED], {}
    for level in shown(by, MOST_LINES, GRID_LINES)[0].tolist():
        rows = both & (np.abs(results.coded[:, by] - level) < 1e-9) & few
        own = _with_intervals(findings, measured_means(results, along, rows), along, {by: level})[0]
        figures, measured = np.full((3, len(coded)), np.nan), np.isin(coded, own.coded)
        figures[:, measured] = own.mean, own.low, own.high
        # A cell whose trials all failed stays empty.
        unrun = np.flatnonzero(~np.isin(coded, results.coded[rows, along]))
        if near and len(unrun) and (line := _in_contexts(near.predictor, {by: level})):
            for place in unrun:
                cell = {along: coded[place]}
                figures[0, place] = _averaged(_in_contexts(line, cell), points, cell | {by: level})
        if np.isfinite(figures[0]).any():
            mean, low, high = figures
            curves[level] = Curve(coded, mean, low, high, np.isfinite(mean) & ~measured)
    return curves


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


def _with_intervals(
    findings: Findings, curve: Curve, column: int, held: dict[int, float]
) -> tuple[Curve, Mask]:
    """Give measured means the model's intervals where it passes through them, and say where."""
    modelled, near = findings.workings.designed, findings.workings.near_best
    if modelled is None or near is None or not len(curve.coded):
        return curve, np.zeros(len(curve.coded), dtype=bool)
    fit, noises = modelled.fit, interval_noises(modelled)
    noise = Noise(noises[column].kind, sum((noises[c].errors for c in (column, *held)), ()))
    points = level_points(fit.cells, column, curve.coded, held)
    estimates = noise.estimate(fit, averaged_rows(fit, points))
    # A miss of a tenth of the half-width costs the interval less than a point of its coverage.
    allowed = np.nan_to_num(estimates.half_width) / 10 + 1e-9 * np.abs(curve.mean).max()
    fitted = np.abs(estimates.value + fit.cells.centre - curve.mean) <= allowed
    half = np.where(fitted, estimates.half_width, np.nan)
    low, high = np.clip([curve.mean - half, curve.mean + half], *near.predictor.metric_bounds)
    return replace(curve, low=low, high=high), fitted


def _in_contexts(predictor: Predictor, cell: dict[int, float]) -> Predictor | None:
    """For the contexts among a cell's columns. None where they have no result."""
    results = predictor.results
    columns = [column for column in cell if results.space.is_context[column]]
    rows = (results.coded[:, columns] == [cell[column] for column in columns]).all(axis=1)
    if not results.succeeded[rows].any():
        return None
    return predictor.within(rows) if columns else predictor


def _averaged(predictor: Predictor | None, points: Floats, cell: dict[int, float]) -> float:
    """The surrogate's mean over the points that are legal and known once moved into a cell."""
    if predictor is None:
        return np.nan
    space, points = predictor.results.space, points.copy()
    points[:, list(cell)] = list(cell.values())
    points = space.snap(points)
    points = points[space.legal(points) & ~np.isnan(points[:, list(cell)]).any(axis=1)]
    means = predictor.predict(points[:, ~space.is_context])[0]
    return float(np.nanmean(means)) if np.isfinite(means).any() else np.nan
