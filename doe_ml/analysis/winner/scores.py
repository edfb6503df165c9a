"""The winner's three figures: observed, predicted and confirmed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from doe_ml.analysis.effects.effects import Effect
from doe_ml.analysis.predictor import MOST_FITTED_CONTEXTS, Predictor
from doe_ml.analysis.winner.confirmation import (
    Confirmed,
    confirmed,
    judged_scores,
    level_of,
    rows_at,
    seed_scores,
)
from doe_ml.analysis.winner.contexts import effects_in_context, modelled_effects
from doe_ml.analysis.winner.rivals import LevelBest, level_bests
from doe_ml.analysis.winner.winner import observed_arm
from doe_ml.linear.distributions import ALPHA, finite
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice
from doe_ml.study.levels import Level, Settings, spell_settings
from doe_ml.study.space import distinct_rows
from doe_ml.study.splits import split_of

MOST_CONTEXTS = 100
CLEARLY_BETTER = 6  # standard deviations; the luckiest of many trials leads by about three


@dataclass(frozen=True)
class ContextBest:
    """The best that was seen in one context. It was picked by its own score, and is unconfirmed."""

    context: dict[str, Level]
    settings: dict[str, Level]
    observed: float
    effects: tuple[Effect, ...] = ()  # of the categorical and compared factors, in this context
    tuned: bool = False  # the effects are between tuned levels on fresh seeds, not averages
    modelled: bool = False  # they are the surrogate's, with the other factors as in the winner


@dataclass(frozen=True)
class Best:
    settings: dict[str, Level] = field(default_factory=dict)
    observed: float | None = None  # the mean of the trials that chose it, so a little too good
    predicted: float | None = None  # by the surrogate
    confirmed: Confirmed | None = None  # on fresh seeds: the score to quote
    baseline: Confirmed | None = None  # on the same seeds
    gain: Confirmed | None = None  # the winner minus the baseline, seed by seed
    by_level: tuple[LevelBest, ...] = ()  # each compared level, or each branch, at its own best
    by_context: tuple[ContextBest, ...] = ()
    metrics: dict[str, float | None] = field(default_factory=dict)  # required; confirmed if it was
    test: dict[str, Confirmed] = field(default_factory=dict)  # its test metrics, on the fresh seeds


def after_confirmation(results: Results, choice: Choice) -> Choice:
    """Of the rivals and the baseline, the one that did best on the fresh seeds wins."""
    entrants, leader = _entrants(results, choice), 0
    scores = judged_scores(results, entrants) * (1 if results.maximize else -1)
    for index, own in enumerate(scores):
        leader = index if np.nansum(own - scores[leader]) > 0 else leader
    ahead = entrants[leader]
    if leader == 0 or ahead in choice.rivals:
        return replace(choice, settings=ahead)

    def scored(settings: Settings) -> str:
        (own,) = seed_scores(results, [settings])
        ran = own[np.isfinite(own)]
        failed = f" where it ran, on {len(ran)} of {len(own)} seeds" * (len(ran) < len(own))
        return f"scored {ran.mean():.5g}{failed}" if len(ran) else "always failed"

    text = (
        f"The baseline is kept. On fresh seeds it {scored(ahead)}, and the best that was found, "
        f"{spell_settings(choice.settings)}, {scored(choice.settings)}."
    )
    level = level_of(results, ahead)
    rivals = tuple(ahead if level_of(results, one) == level else one for one in choice.rivals)
    notes = (*choice.notes, Note("baseline_kept", text))
    return replace(choice, settings=ahead, rivals=rivals, notes=notes)


def describe_best(predictor: Predictor, choice: Choice) -> Best:
    """Gather the winner's scores."""
    results, winner = predictor.results, choice.settings
    space = results.space.choices
    baseline = space.complete(results.baseline)
    own, *other = seed_scores(results, [winner] if baseline is None else [winner, baseline])
    # The best of several is itself a choice, which the interval must allow for.
    alpha = ALPHA / max(len(choice.rivals), 1)
    tried = rows_at(results, winner) & results.observed
    return Best(
        settings=dict(winner),
        observed=float(np.sort(results.response[tried]).mean()) if tried.any() else None,
        predicted=finite(predictor.predict(space.encode([winner]))[0, 0]),
        confirmed=confirmed(own, results.overlap, alpha),
        baseline=confirmed(other[0], results.overlap) if other else None,
        gain=confirmed(own, results.overlap, alpha, less=other[0]) if other else None,
        by_level=tuple(level_bests(predictor, winner, choice.rivals)),
        by_context=() if results.require else tuple(_by_context(predictor, choice)),
        metrics=required_metrics(results, winner),
        test=dict(_test_scores(results, winner)),
    )


def _test_scores(results: Results, winner: Settings) -> Iterator[tuple[str, Confirmed]]:
    for name, values in results.metrics.items():
        if split_of(name) == "test" and name != results.metric:
            (scores,) = seed_scores(replace(results, response=values), [winner])
            if score := confirmed(scores, results.overlap):
                yield name, score


def _entrants(results: Results, choice: Choice) -> list[Settings]:
    """The choice first, so that it keeps a tie. The baseline must meet the requirements."""
    entrants = [choice.settings, *(one for one in choice.rivals if one != choice.settings)]
    if (baseline := results.space.choices.complete(results.baseline)) and baseline not in entrants:
        means = required_metrics(results, baseline)
        if all(
            rule.slack(np.array(means.get(rule.metric), float)) >= 0 for rule in results.require
        ):
            entrants.append(baseline)
    return entrants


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


def _by_context(predictor: Predictor, choice: Choice) -> Iterator[ContextBest]:
    results, space, rivals = predictor.results, predictor.results.space, choice.rivals
    if space.is_context.all() or not space.is_context.any():
        return
    for context in np.unique(results.context[results.observed])[:MOST_CONTEXTS]:
        own = results.take(results.context == context)
        arm, tuned = observed_arm(own), len(rivals) > 1 and bool((own.stage == "confirm").any())
        effects = effects_in_context(own, choice.settings, rivals if tuned else ())
        if modelled := not tuned and (results.opening or results.observational):
            within = predictor.within(results.context == context)
            few = results.context.max() < MOST_FITTED_CONTEXTS
            effects = modelled_effects(within, choice.settings) if few else iter(())
        yield ContextBest(
            space.decode(np.where(space.is_context, own.coded[:1], np.nan))[0],
            space.choices.decode(arm.winner)[0],
            float(arm.tried.means[results.metric][arm.ranked[0]]),
            tuple(effects),
            tuned,
            modelled,
        )
