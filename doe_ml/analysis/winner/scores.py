"""The winner's three figures: observed, predicted and confirmed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from doe_ml.analysis.winner.confirmation import Confirmed, confirmed, rows_at, seed_scores
from doe_ml.analysis.winner.winner import observed_arm
from doe_ml.linear.distributions import ALPHA, finite
from doe_ml.linear.fit import Fit
from doe_ml.results.results import Results
from doe_ml.results.rounds import Choice
from doe_ml.study.levels import Level, Settings
from doe_ml.study.space import distinct_rows

MOST_CONTEXTS = 100
CLEARLY_BETTER = 6  # standard deviations; the luckiest of many trials leads by about three


@dataclass(frozen=True)
class ContextBest:
    """The best that was seen in one context. It was picked by its own score, and is unconfirmed."""

    context: dict[str, Level]
    settings: dict[str, Level]
    observed: float


@dataclass(frozen=True)
class Best:
    settings: dict[str, Level] = field(default_factory=dict)
    observed: float | None = None  # the mean of the trials that chose it, so a little too good
    predicted: float | None = None  # by the fit
    confirmed: Confirmed | None = None  # on fresh seeds: the score to quote
    baseline: Confirmed | None = None  # on the same seeds
    gain: Confirmed | None = None  # the winner minus the baseline, seed by seed
    by_context: tuple[ContextBest, ...] = ()
    metrics: dict[str, float | None] = field(default_factory=dict)  # required; confirmed if it was


def describe_best(results: Results, choice: Choice, fit: Fit | None) -> Best:
    """Gather the winner's scores. `fit` predicts where the choice does not."""
    space, winner, predicted = results.space, choice.settings, choice.predicted
    rivals = list(choice.rivals) or [winner]
    scores = seed_scores(results, rivals)
    if len(rivals) > 1 and (finished := np.isfinite(scores)).any():
        means = np.nansum(scores, axis=1) / np.maximum(finished.sum(axis=1), 1)
        ahead = np.lexsort((means if results.maximize else -means, finished.sum(axis=1)))[-1]
        if rivals[ahead] != winner:
            winner, predicted = rivals[ahead], None
    if predicted is None and fit is not None:
        predicted = _predict(fit, results, winner)

    baseline = space.choices.complete(results.baseline)
    own, *other = seed_scores(results, [winner] if baseline is None else [winner, baseline])
    # The best of several confirmed rivals is itself a choice, which the interval must allow for.
    alpha = ALPHA / len(rivals)
    tried = rows_at(results, winner) & results.succeeded & (results.stage != "confirm")
    return Best(
        settings=dict(winner),
        observed=float(np.sort(results.response[tried]).mean()) if tried.any() else None,
        predicted=predicted,
        confirmed=confirmed(own, results.overlap, alpha),
        baseline=confirmed(other[0], results.overlap) if other else None,
        gain=confirmed(own - other[0], results.overlap, alpha) if other else None,
        by_context=() if results.require else tuple(_by_context(results)),
        metrics=required_metrics(results, winner),
    )


def as_confirmed(results: Results, leader: Choice) -> Choice:
    """For a study's export: the candidate that it confirmed, unless `leader` is clearly better.

    That happens when the table is analysed for another metric than the study's own.
    """
    fresh = results.take((results.stage == "confirm") & results.succeeded)
    context = results.space.is_context
    coded = np.where(context, np.nan, fresh.coded)
    candidates = results.space.decode(coded[distinct_rows(coded)[0]])
    if not candidates:
        return leader
    scores = [fresh.score[rows_at(fresh, candidate)] for candidate in candidates]
    best = int(np.argmax([one.mean() for one in scores]))
    searched = results.take((results.stage != "confirm") & results.succeeded)
    own, other = (searched.score[rows_at(searched, c)] for c in (candidates[best], leader.settings))
    close = len(own) and other.mean() - own.mean() <= CLEARLY_BETTER * scores[best].std()
    return Choice(candidates[best]) if close else leader


def required_metrics(results: Results, candidate: Settings) -> dict[str, float | None]:
    """A candidate's means, on fresh seeds where it has any."""
    if not results.require:
        return {}
    rows = rows_at(results, candidate) & results.succeeded
    if (fresh := rows & (results.stage == "confirm")).any():
        rows = fresh
    names = (rule.metric for rule in results.require if rows.any())
    return {name: finite(np.sort(results.metrics[name][rows]).mean()) for name in names}


def _predict(fit: Fit, results: Results, winner: Settings) -> float | None:
    coded = results.space.encode(results.space.cross([winner]))
    points = np.full((len(coded), fit.cells.coded.shape[1]), np.nan)
    points[:, : coded.shape[1]] = coded
    known = fit.estimable(fit.matrix(points)).all()
    predicted = float(fit.predict(points).mean())
    lost_in_rounding = predicted**2 < 1e6 * fit.cells.rounding and fit.cells.rounding > 1e-12
    return finite(predicted) if known and not lost_in_rounding else None


def _by_context(results: Results) -> Iterator[ContextBest]:
    space = results.space
    if space.is_context.all() or not space.is_context.any():
        return
    searched = results.succeeded & (results.stage != "confirm")
    for context in np.unique(results.context[searched])[:MOST_CONTEXTS]:
        own = results.take(results.context == context)
        arm = observed_arm(own)
        yield ContextBest(
            space.decode(np.where(space.is_context, own.coded[:1], np.nan))[0],
            space.choices.decode(arm.winner)[0],
            float(arm.tried.means[results.metric][arm.ranked[0]]),
        )
