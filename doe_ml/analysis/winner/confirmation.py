"""The scores on fresh seeds: the only ones that choosing the winner has not flattered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from doe_ml.linear.distributions import ALPHA, finite, t_critical
from doe_ml.results.divergence import without_diverged
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.levels import Level, Settings


@dataclass(frozen=True)
class Confirmed:
    """A mean over fresh seeds, with its 95% interval. One seed, or one score, gives none."""

    mean: float
    low: float | None
    high: float | None
    seeds: int

    @property
    def is_clear(self) -> bool:
        """Whether its interval excludes 0."""
        return self.low is not None and self.high is not None and self.low * self.high > 0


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


def judged_scores(results: Results, candidates: Sequence[Settings]) -> Floats:
    """The same for judging one against another. Failures count as the worst score.

    On so few seeds one chance failure would decide all, so they count only for a candidate that
    fails clearly more often than the rest of the study.
    """
    if not (results.stage == "confirm").any():
        return seed_scores(results, candidates)
    results = without_diverged(results)
    worst = np.full(results.context.max(initial=0) + 1, np.nan)
    (np.fmin if results.maximize else np.fmax).at(worst, results.context, results.response)
    blamed = np.zeros(len(results.response), dtype=bool)
    for candidate in candidates:
        own = rows_at(results, candidate)
        if any(
            _fails_more(results, rows)
            for rows in (own, rows_at(results, level_of(results, candidate)))
        ):
            blamed |= own & ~results.succeeded
    response = np.where(blamed, worst[results.context], results.response)
    return seed_scores(replace(results, response=response), candidates)


def level_of(results: Results, candidate: Settings) -> dict[str, Level]:
    """A candidate's levels of the compared factors."""
    compared = (factor.name for factor in results.space.factors if factor.role == "compare")
    return {name: candidate[name] for name in compared if name in candidate}


def _fails_more(results: Results, rows: Mask) -> bool:
    """Fisher's exact test that these rows hold more than their share of the failures."""
    failed, own = ~results.succeeded, int(rows.sum())
    count, total = int(failed.sum()), len(rows)
    beyond = range(int(failed[rows].sum()), min(own, count) + 1)
    ways = sum(comb(own, k) * comb(total - own, count - k) for k in beyond)
    return ways / comb(total, count) < ALPHA


def confirmed(
    scores: Floats, overlap: float | None, alpha: float = ALPHA, less: Floats | None = None
) -> Confirmed | None:
    """The mean score, or its mean lead over `less`. Identical repeats leave the noise unknown."""
    sides = np.vstack([scores, np.zeros(len(scores)) if less is None else less])
    sides = sides[:, np.isfinite(sides).all(axis=0)]
    scores = sides[0] - sides[1]
    if not len(scores):
        return None
    if not any(standard_error(side, overlap) for side in sides):
        return Confirmed(float(scores.mean()), None, None, len(scores))
    mean, half = (
        float(scores.mean()),
        standard_error(scores, overlap) * t_critical(len(scores) - 1, alpha),
    )
    return Confirmed(mean, finite(mean - half), finite(mean + half), len(scores))


def standard_error(scores: Floats, overlap: float | None) -> float:
    """Of the mean. Re-splits overlap, which more of them cannot undo (Nadeau and Bengio)."""
    if len(scores) < 2:
        return np.nan
    if np.ptp(scores) <= 1e-14 * np.abs(scores).max():
        return 0.0
    return float(np.sqrt(scores.var(ddof=1) * (1 / len(scores) + (overlap or 0))))
