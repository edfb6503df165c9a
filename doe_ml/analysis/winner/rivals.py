"""Levels compared at their own best settings, allowing for how well each happened to be tuned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from doe_ml.analysis.effects.effects import Comparison, Effect, Interval, share_of_wins
from doe_ml.analysis.effects.penalties import Penalty
from doe_ml.analysis.gaps import brink_gains
from doe_ml.analysis.predictor import DF, Predictor
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.analysis.winner.confirmation import (
    Confirmed,
    confirmed,
    judged_scores,
    rows_at,
    seed_scores,
    standard_error,
)
from doe_ml.analysis.winner.winner import settings_of
from doe_ml.designs.region import Region
from doe_ml.linear.distributions import ALPHA, finite, t_critical, t_tail
from doe_ml.results.results import Results
from doe_ml.study.levels import Level, Settings, spell

ONE_SIDED = 1.25  # a tuning error has all its tail on one side, so it is longer than a normal one's
RAREST = 0.99  # of the draws; on few df, the others would decide a mean square
UNTRIED, WEIGHED = 1000, 100  # untried settings that might beat a level's best, and those weighed


@dataclass(frozen=True)
class LevelBest:
    """The best settings of one level of a compared factor, or of one branch."""

    level: dict[str, Level]
    settings: dict[str, Level]
    observed: float
    predicted: Interval | None
    confirmed: Confirmed | None
    tuning_error: float | None  # the usual size of what further tuning of this level would gain
    trials: int  # that tuned it


def level_bests(
    predictor: Predictor, winner: Settings, rivals: Sequence[Settings]
) -> Iterator[LevelBest]:
    """One for each compared level, or else for each level of the first factor with branches."""
    results = predictor.results
    space, searching = results.space.choices, results.in_search
    names = [factor.name for factor in space.factors if factor.role == "compare"]
    alpha = ALPHA / max(len(rivals), 1)  # as for the winner, which is one of them
    if not rivals and space.parents:
        column, arm = space.parents[0], predictor.arms[0]
        worked = arm.ranked[arm.tried.worked[arm.ranked]]
        ranked = np.vstack([space.encode([winner]), arm.tried.coded[worked]])
        first = np.sort(np.unique(ranked[:, column], return_index=True)[1])
        names, rivals = [space.factors[column].name], settings_of(ranked[first], results)
    for rival, scores in zip(rivals, seed_scores(results, rivals), strict=True):
        level = {name: rival[name] for name in names if name in rival}
        region, point = Region.at(space, level), space.encode([rival])
        mean, low, high = predictor.predict(point)[:, 0]
        tried = rows_at(results, rival) & results.observed
        yield LevelBest(
            level,
            dict(rival),
            float(results.response[tried].mean()),
            Interval(float(mean), finite(low), finite(high)) if np.isfinite(mean) else None,
            confirmed(scores, results.overlap, alpha),
            tuning_error(predictor, region, rival),
            int((rows_at(results, level) & searching).sum()),
        )


def tuning_error(predictor: Predictor, region: Region, best: Settings) -> float | None:
    """The root mean square, by the surrogate, of the gap from `best` to the region's true best.

    Where the study did not refine, the true best is the best of the settings that it ran.
    """
    point = region.space.encode([best])
    arm = predictor.arm_of(point)
    if arm.surrogate is None:
        return None if region.free else 0.0
    pool = arm.tried.coded[region.includes(arm.tried.coded)]
    if predictor.results.searched:
        drawn = region.draw(UNTRIED, rng := np.random.default_rng(0))
        nearby = region.settle(
            point + rng.random((len(drawn), 1)) * (drawn - point) * region.numeric
        )
        pool = np.vstack([pool, drawn, nearby[region.space.legal(nearby)]])
    mean, error = arm.surrogate.posterior(pool)
    pool = pool[np.argsort(-mean - 2 * error)[:WEIGHED]]
    draws = predictor.draws(arm.surrogate, np.vstack([point, pool]))[1:]
    gaps = draws.max(axis=1) - draws[:, 0]
    square = np.mean(np.minimum(gaps, np.quantile(gaps, RAREST)) ** 2)
    if predictor.results.searched:  # a cliff's edge is equally likely anywhere in its gap
        square += sum(gain**2 / 3 for gain, _ in brink_gains(arm.surrogate, point))
    gap = float(np.sqrt(square))
    return gap if gap > 1e-3 * arm.surrogate.noise_near_top else 0.0


def compare_rivals(results: Results, rivals: Sequence[LevelBest]) -> Iterator[Comparison]:
    """Each pair of tuned levels on the fresh seeds, by a t-test that adds a tuning error.

    More tuning can only raise a level, so each limit of a gap allows for one level's error.
    """
    scores = judged_scores(results, [rival.settings for rival in rivals])
    pairs = list(combinations(zip(rivals, scores, strict=True), 2))
    for (a, own), (b, other) in pairs:
        if not len(gap := (own - other)[np.isfinite(own - other)]):
            continue
        mean, seeds = float(gap.mean()), standard_error(gap, results.overlap)
        lowering_and_raising = (b, a) if results.maximize else (a, b)
        tuning = ONE_SIDED * np.array([one.tuning_error or 0 for one in lowering_and_raising])
        se = np.where(np.hypot(seeds, tuning) > 0, np.hypot(seeds, tuning), np.nan)
        df = se**4 / (seeds**4 / max(len(gap) - 1, 1) + tuning**4 / DF)  # Satterthwaite's
        down, up = se * [t_critical(one, ALPHA / len(pairs)) for one in df]
        toward_zero = int(mean < 0)
        p = float(t_tail(mean / se[toward_zero], df[toward_zero]))
        yield Comparison(
            factor=", ".join(a.level),
            a=_spelt(a.level),
            b=_spelt(b.level),
            estimate=mean,
            se=finite(se[toward_zero]),
            df=finite(df[toward_zero]),
            low=finite(mean - down),
            high=finite(mean + up),
            p=finite(p),
            p_adjusted=finite(np.minimum(p * len(pairs), 1)),
            probability=share_of_wins(gap if results.maximize else -gap),
            test="corrected_t" if results.overlap else "paired_t",
            tuned=True,
        )


def lead(comparison: Comparison | Effect) -> tuple[float, float | None, float | None]:
    """The size of a gap and its limits, turned so that the gap is positive."""
    gap, low, high = comparison.estimate or 0, comparison.low, comparison.high
    return (gap, low, high) if gap >= 0 else (-gap, high and -high, low and -low)


def as_tuned(found: Verdict, levels: Sequence[LevelBest]) -> Verdict:
    """A branch that the search left may do better than it has, which lowers its penalty."""
    cost = found.penalty
    worst = cost and next((one for one in levels if one.level == {found.name: cost.level}), None)
    if not (cost and worst):
        return found
    low = cost.low - t_critical(DF) * (worst.tuning_error or 0)
    return replace(found, penalty=replace(cost, low=max(low, 0.0)))


def as_compared(
    found: Verdict, tuned: Sequence[Comparison], winner: Settings, margin: float
) -> Verdict:
    """The verdict and penalty of a compared factor, from the comparisons of its tuned levels."""
    own = winner.get(found.name)
    losses = []
    for one in tuned:
        if one.factor == found.name and own in (one.a, one.b) and one.se:
            size, low, high = lead(one)
            losses.append(Penalty(size, max(low or 0, 0), high, one.b if own == one.a else one.a))
    if not losses:
        return found
    highs = [one.high or 0 for one in losses]
    worst = replace(max(losses, key=lambda one: one.estimate), high=max(highs))
    safe = [own, *(one.level for one, high in zip(losses, highs, strict=True) if high <= margin)]
    found = replace(found, penalty=worst, safe=safe, gain=None)
    if found.p is not None and found.verdict != "undecided":
        return found  # the design has decided it, over all the settings of the others
    if max(highs) < margin:
        return replace(found, verdict="negligible", reason="once each level is tuned")
    if any(one.low > 0 for one in losses):
        return replace(found, verdict="active", reason=None, trials_to_settle=None)
    return replace(found, reason="its tuned levels cannot be told apart", trials_to_settle=None)


def _spelt(level: Settings) -> Level:
    return next(iter(level.values())) if len(level) == 1 else ", ".join(map(spell, level.values()))
