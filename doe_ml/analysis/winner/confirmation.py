"""The scores on fresh seeds: the only ones that choosing the winner has not flattered."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from doe_ml.analysis.effects.effects import Comparison, share_of_wins
from doe_ml.linear.distributions import ALPHA, finite, holm, t_critical, t_tail
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.levels import Level, Settings, spell


@dataclass(frozen=True)
class Confirmed:
    """A mean over fresh seeds, with its 95% interval. One seed gives no interval."""

    mean: float
    low: float | None
    high: float | None
    seeds: int


def rows_at(results: Results, candidate: Settings) -> Mask:
    """The trials of a candidate, in any context."""
    wanted = results.space.encode(results.space.cross([candidate]))
    found = np.zeros(len(results.response), dtype=bool)
    for point in wanted:
        rows = np.arange(len(found))
        for column in np.flatnonzero(~np.isnan(point)):
            rows = rows[np.abs(results.coded[rows, column] - point[column]) < 1e-10]
        found[rows] = True
    return found


def seed_scores(results: Results, candidates: Sequence[Settings]) -> Floats:
    """Scores by candidate and fresh seed, averaged over the contexts; NaN if one is missing."""
    fresh = results.take(results.stage == "confirm")
    labels = next(iter(fresh.blocks.values()), np.arange(len(fresh.response)))
    seeds, seed = np.unique(labels, return_inverse=True)
    scores = np.full((len(candidates), len(seeds)), np.nan)
    for index, candidate in enumerate(candidates if len(seeds) else []):
        rows = rows_at(fresh, candidate)
        counts = np.bincount(seed[rows], minlength=len(seeds))
        totals = np.bincount(seed[rows], fresh.response[rows], len(seeds))
        complete = counts >= len(results.space.contexts)
        scores[index, complete] = totals[complete] / counts[complete]
    return scores


def confirmed(scores: Floats, overlap: float | None, alpha: float = ALPHA) -> Confirmed | None:
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return None
    mean, half = float(scores.mean()), _se(scores, overlap) * t_critical(len(scores) - 1, alpha)
    return Confirmed(mean, finite(mean - half), finite(mean + half), len(scores))


def compare_rivals(results: Results, rivals: Sequence[Settings]) -> list[Comparison]:
    """Each pair of tuned levels, on the seeds that both finished."""
    names = [factor.name for factor in results.space.factors if factor.role == "compare"]
    scores, pairs = seed_scores(results, rivals), list(combinations(range(len(rivals)), 2))

    def level(rival: Settings) -> Level:
        own = [rival[name] for name in names if name in rival]
        return own[0] if len(names) == 1 else ", ".join(map(spell, own))

    gaps = {(a, b): gap[np.isfinite(gap)] for a, b in pairs for gap in [scores[a] - scores[b]]}
    gaps = {pair: gap for pair, gap in gaps.items() if len(gap)}
    errors = [_se(gap, results.overlap) or np.nan for gap in gaps.values()]
    p = [
        float(t_tail(g.mean() / se, len(g) - 1))
        for g, se in zip(gaps.values(), errors, strict=True)
    ]
    found = []
    for index, ((a, b), gap) in enumerate(gaps.items()):
        mean, half = float(gap.mean()), errors[index] * t_critical(len(gap) - 1, ALPHA / len(gaps))
        found.append(
            Comparison(
                factor=", ".join(names),
                a=level(rivals[a]),
                b=level(rivals[b]),
                estimate=mean,
                se=finite(errors[index]),
                df=len(gap) - 1,
                low=finite(mean - half),
                high=finite(mean + half),
                p=finite(p[index]),
                p_adjusted=finite(holm(p)[index]),
                probability=share_of_wins(gap if results.maximize else -gap),
                test="corrected_t" if results.overlap else "paired_t",
                tuned=True,
            )
        )
    return found


def _se(scores: Floats, overlap: float | None) -> float:
    """Of the mean. Re-splits overlap, which more of them cannot undo (Nadeau and Bengio)."""
    if len(scores) < 2:
        return np.nan
    if np.ptp(scores) <= 1e-14 * np.abs(scores).max():
        return 0.0
    return float(np.sqrt(scores.var(ddof=1) * (1 / len(scores) + (overlap or 0))))
