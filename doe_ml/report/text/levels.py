"""Methods against one another, in words: each at its own best, and within each context."""

from collections.abc import Iterator

from doe_ml.analysis.effects.effects import Comparison
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.winner.rivals import LevelBest, lead
from doe_ml.analysis.winner.scores import ContextBest
from doe_ml.designs.design import counted
from doe_ml.report.text.numbers import figure, joined, plus_minus
from doe_ml.study.levels import Level, show, spell_settings
from doe_ml.study.terms import ALPHA

MOST_CONTEXTS = 6  # with a sentence each; the table has the others
UNEQUAL = 1.5  # the ratio of two branches' trials that is worth a remark


def differ(comparison: Comparison) -> bool:
    return comparison.p_adjusted is not None and comparison.p_adjusted < ALPHA


def own_settings(one: LevelBest) -> str:
    """A level's best settings, without the level itself."""
    return spell_settings({k: v for k, v in one.settings.items() if k not in one.level})


def tuned_levels(findings: Findings) -> Iterator[str]:
    """Compare the tuned levels on fresh seeds, or else give the best score of each."""
    tuned, levels = [one for one in findings.comparisons if one.tuned], findings.best.by_level
    for one in tuned:
        ahead, behind = _in_order(one.a, one.b, one.estimate or 0, findings)
        size = plus_minus(*lead(one), sign="")
        yield f"Each tuned, {_contest(ahead, behind, size, differ(one))}."
    if len(levels) < 2:
        return
    name = ", ".join(levels[0].level)
    if not tuned:
        ranked = sorted(levels, key=lambda one: one.observed, reverse=findings.goal == "maximize")
        scores = joined([f"{figure(one.observed, 5)} for {level_name(one)}" for one in ranked])
        yield f"With each {name} at its own best, the observed {findings.response} is {scores}."
    trials = [one.trials for one in levels]
    if max(trials) >= UNEQUAL * min(trials):
        counts = joined([f"{level_name(one)} {one.trials:,}" for one in levels])
        sentence = f"The levels of {name} got unequal numbers of trials: {counts}."
        results = findings.workings.results
        if results.searched or results.observational:
            sentence += " Those with fewer may be less well tuned."
        if results.searched and len(results.space.compared) < 2:
            sentence += " With `role: compare`, each gets the same."
        yield sentence


def ties(findings: Findings) -> Iterator[str]:
    """Name the tuned levels that the winner was not shown to beat, and what would tell."""
    best = findings.best
    errors = {level_name(one): one.tuning_error or 0.0 for one in best.by_level}
    own = next((level_name(one) for one in best.by_level if one.settings == best.settings), None)
    searched = findings.workings.results.searched
    tied: dict[str, list[str]] = {}
    for one in findings.comparisons:
        pair = [show(one.a), show(one.b)]
        if not one.tuned or differ(one) or own not in pair:
            continue
        rival, remedy = pair[pair[0] == own], "A larger `confirm` may tell"
        if one.se and errors[rival] ** 2 > one.se**2 / 2:
            more = "a larger `budget`" if searched else "more `replicates`"
            remedy = f"Most of the doubt is in how well each was tuned, so {more} may tell"
        tied.setdefault(remedy, []).append(rival)
    for remedy, rivals in tied.items():
        yield f"Do not claim that {own} beats {joined(rivals)}. {remedy}."


def in_each_context(findings: Findings) -> Iterator[str]:
    """For the method that matters most: its reference level against the best of the others."""
    contexts = [one for one in findings.best.by_context if one.effects]
    methods = {effect.factor for one in contexts for effect in one.effects}
    name = next((f.name for f in findings.factors if f.name in methods), "")
    for one in contexts[:MOST_CONTEXTS]:
        yield from _in_context(one, name, findings)
    if (more := len(contexts) - MOST_CONTEXTS) > 0:
        yield f"For the other {counted(more, 'context')}, see the table of effects in each."


def _in_context(context: ContextBest, name: str, findings: Findings) -> Iterator[str]:
    sign = 1 if findings.goal == "maximize" else -1
    if not (effects := [one for one in context.effects if one.factor == name]):
        return
    top = max(effects, key=lambda one: sign * (one.estimate or 0))
    ahead, behind = _in_order(top.level, top.versus, top.estimate or 0, findings)
    if not isinstance(top.level, str):
        ahead, behind = f"{name}={ahead}", f"{name}={behind}"
    size = plus_minus(*lead(top), sign="")
    if top.low is None or top.high is None:
        said = f"{ahead} leads {behind} by {size}, with no measure of the noise"
    else:
        said = _contest(ahead, behind, size, top.low * top.high > 0)
    others = len(findings.workings.results.space.choices.names) > 1 and not context.tuned
    where = "at the best settings " if context.modelled else "on average "
    yield f"With {spell_settings(context.context)}, {where * others}{said}."


def _in_order(a: Level, b: Level, gap: float, findings: Findings) -> tuple[str, str]:
    """The better level first, where `gap` is the response at `a` minus that at `b`."""
    sign = 1 if findings.goal == "maximize" else -1
    return (show(a), show(b)) if sign * gap >= 0 else (show(b), show(a))


def _contest(ahead: str, behind: str, size: str, clear: bool) -> str:
    if clear:
        return f"{ahead} beats {behind} by {size}"
    return f"{ahead} and {behind} cannot be told apart: {ahead} leads by {size}"


def level_name(one: LevelBest) -> str:
    return ", ".join(map(show, one.level.values()))
