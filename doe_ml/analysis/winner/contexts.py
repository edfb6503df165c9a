"""What each method gains within one context: from paired trials, or else by the surrogate."""

from collections.abc import Iterator, Sequence

import numpy as np

from doe_ml.analysis.effects.effects import MOST_COMPARED_LEVELS, Effect
from doe_ml.analysis.effects.penalties import TAIL, trace
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.winner.confirmation import rows_at, standard_error
from doe_ml.linear.distributions import ALPHA, t_critical
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.levels import Settings
from doe_ml.study.space import distinct_rows


def effects_in_context(
    results: Results, winner: Settings, rivals: Sequence[Settings]
) -> Iterator[Effect]:
    """Each level of a categorical or compared factor, against the baseline's or else the winner's.

    `results` are one context's. With `rivals`, those tuned levels meet on the fresh seeds.
    Otherwise the design's trials are paired on the other factors.
    """
    if rivals:
        tuned = np.any([rows_at(results, rival) for rival in rivals], axis=0)
        rows = tuned & (results.stage == "confirm")
    else:
        rows = results.stage == "design"
    done, space = results.take(rows & results.succeeded), results.space
    compared = [column for column, factor in enumerate(space.factors) if factor.role == "compare"]
    for column, factor in enumerate(space.factors):
        is_method = column in compared or not (rivals or factor.numeric or factor.role == "context")
        own = done.take(~np.isnan(done.coded[:, column]))
        levels = np.unique(own.coded[:, column])
        if not is_method or not 2 <= len(levels) <= MOST_COMPARED_LEVELS:
            continue
        held = compared if rivals else range(len(space.factors))
        others = np.setdiff1d(held, [column, *space.descendants(column)])
        reference = space.encode([{**winner, **results.baseline}])[0, column]
        versus = int(np.argmax(levels == reference))
        gaps = _gaps(own, column, levels, own.coded[:, others], versus)
        for place, level in enumerate(levels):
            if place != versus and np.isfinite(gaps[:, place]).any():
                mean, half = float(np.nanmean(gaps[:, place])), _half_width(own, gaps, place)
                ends = (mean - half, mean + half) if half > 1e-12 else (None, None)
                named = factor.domain.level
                yield Effect(factor.name, named(level), named(levels[versus]), mean, *ends)


def modelled_effects(predictor: Predictor, winner: Settings) -> Iterator[Effect]:
    """The same for a search, which has no pairs: by one context's surrogate, at the winner."""
    results, space = predictor.results, predictor.results.space.choices
    centre, sign = space.encode([winner]), 1 if results.maximize else -1
    for column, factor in enumerate(space.factors):
        one = None if factor.numeric else trace(predictor, centre, column, 0.0)
        if one is None or len(one.levels) > MOST_COMPARED_LEVELS:
            continue
        versus = one.centre if one.baseline is None else one.baseline
        gaps, named = sign * (one.draws[:, [versus]] - one.draws), factor.domain.level
        for place in np.flatnonzero(~one.failing & (one.levels != one.levels[versus])).tolist():
            levels = named(one.levels[place]), named(one.levels[versus])
            mean = float(sign * (one.loss[versus] - one.loss[place]))
            ends = np.quantile(gaps[:, place], [TAIL, 1 - TAIL]).tolist()
            yield Effect(factor.name, *levels, mean, *ends)


def _gaps(results: Results, column: int, levels: Floats, others: Floats, versus: int) -> Floats:
    """Each level less the one at `versus`, averaged over the settings of `others` that both have.

    Shape (replicates, levels); NaN where there is no such pair.
    """
    first, pair = distinct_rows(np.column_stack([others, results.replicate]))
    level = np.searchsorted(levels, results.coded[:, column])
    means = _means(results.response, pair, level, len(levels))
    gaps = means - means[:, [versus]]
    pair, level = np.nonzero(np.isfinite(gaps))
    return _means(gaps[pair, level], results.replicate[first][pair], level, len(levels))


def _means(values: Floats, row: Ints, column: Ints, columns: int) -> Floats:
    slot, size = row * columns + column, (row.max() + 1) * columns
    counts = np.bincount(slot, minlength=size)
    means = np.bincount(slot, values, size) / np.where(counts, counts, np.nan)
    return np.asarray(means.reshape(-1, columns))


def _half_width(results: Results, gaps: Floats, place: int) -> float:
    """Of a 95% interval; 0 where the replicates are too few, identical or not independent.

    It is the wider of two: the pair's own t interval, which holds however uneven the noise, and
    Bonferroni's on the error of all levels, which allows for picking the best of them.
    """
    own, levels = gaps[np.isfinite(gaps[:, place]), place], gaps.shape[1]
    if len(results.blocks) != 1 or len(own) < 2:
        return 0.0
    error, alpha = standard_error(own, results.overlap), ALPHA / (levels - 1)
    if len(own) > len(whole := gaps[np.isfinite(gaps).all(axis=1)]):
        return float(error * t_critical(len(own) - 1, alpha))
    residuals = (whole - whole.mean(axis=1, keepdims=True)).T
    errors = np.array([standard_error(one, results.overlap) for one in residuals])
    pooled = np.sqrt(2 * np.sum(errors**2) / (levels - 1))
    together = pooled * t_critical((levels - 1) * (len(own) - 1), alpha)
    return float(max(error * t_critical(len(own) - 1), together))
