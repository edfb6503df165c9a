"""The findings in plain sentences."""

import math
import re
from collections.abc import Iterator

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.analysis.views.curves import clear_interactions
from doe_ml.analysis.winner.confirmation import Confirmed
from doe_ml.designs.design import counted
from doe_ml.report.text import levels, penalties
from doe_ml.report.text.numbers import figure, joined, plus_minus
from doe_ml.results.results import Note
from doe_ml.study.domains import Range
from doe_ml.study.levels import identity, spell_settings
from doe_ml.study.terms import column_label

MOST_INTERACTIONS = 3
_SETTING = r"[^\s=]+=[^\s,]+, "
_MANY_SETTINGS = re.compile(rf"(?<!\S)((?:{_SETTING}){{3}})(?:{_SETTING}){{6,}}")
_PART_OF_THE_FINDINGS = (
    "stopped",
    "requirement_unmet",
    "requirement_unconfirmed",
    "ignores_seed",
    "confirmation_differs",
    "passed_over",
    "baseline_kept",
    "inherited",
)


def headline(findings: Findings) -> str:
    trials = findings.trials
    failed = f", {trials.failed:,} failed" if trials.failed else ""
    pruned = f", {trials.pruned:,} pruned" if trials.pruned else ""
    return f"{findings.goal} {findings.response} ({counted(trials.used, 'trial')}{pruned}{failed})"


def verdicts(findings: Findings) -> list[str]:
    return [
        # Where levels are compared, that is the study's question.
        *levels.tuned_levels(findings),
        *levels.in_each_context(findings),
        *_active(findings),
        *penalties.gains(findings),
        *_negligible(findings),
        *_undecided(findings),
        *_interactions(findings),
    ]


def conclusions(findings: Findings) -> list[str]:
    return [
        *(note.text for note in findings.warnings if note.code == "stale"),
        *verdicts(findings),
        *levels.ties(findings),
        *_best(findings),
        *(note.text for note in findings.warnings if note.code in _PART_OF_THE_FINDINGS),
    ]


def caveats(findings: Findings) -> list[str]:
    said = ("stale", *_PART_OF_THE_FINDINGS)
    return [abridge(note) for note in findings.warnings if note.code not in said]


def abridge(note: Note) -> str:
    """Shorten the long lists of settings in a note. The JSON keeps them whole."""
    return _MANY_SETTINGS.sub(r"\1..., ", note.text)


def fresh_seeds(score: Confirmed) -> str:
    return f"{score.seeds} fresh seeds" if score.seeds > 1 else "one fresh seed"


def seed_is_ignored(findings: Findings) -> bool:
    """Whether every seed gave the same score, so that fresh ones have confirmed nothing."""
    return any(note.code == "ignores_seed" for note in findings.warnings)


def covered(findings: Findings) -> str:
    """What a confirmed score has been averaged over, and what it has not."""
    varied = "splits of these rows" if findings.workings.results.overlap else "seeds"
    return f"new {varied}, not new rows"


def clarity(gain: Confirmed) -> str:
    """What to add to a gain that is not shown to differ from 0."""
    if gain.low is None:
        return ", with no interval to judge it by"
    return "" if gain.is_clear else ": no clear difference"


def baseline_is_best(findings: Findings) -> bool:
    results = findings.workings.results
    return identity(results.space.choices.complete(results.baseline)) == identity(
        findings.best.settings
    )


def _with_verdict(findings: Findings, verdict: str) -> list[Verdict]:
    return [factor for factor in findings.factors if factor.verdict == verdict]


def _active(findings: Findings) -> Iterator[str]:
    contexts, active = (
        findings.workings.results.space.context_names,
        _with_verdict(findings, "active"),
    )
    if chosen := [factor for factor in active if factor.name not in contexts]:
        yield from penalties.costs(chosen, findings)
    elif any(_was_tested(factor, findings) for factor in findings.factors):
        which = "factor that you can choose" if active else "factor"
        yield f"No {which} was shown to change {findings.response}."
    if given := [factor.name for factor in active if factor.name in contexts]:
        yield f"{findings.response} differs by {joined(given)}, which is given and not chosen."


def _was_tested(factor: Verdict, findings: Findings) -> bool:
    by_surrogate = factor.penalty is not None and findings.workings.designed is None
    return by_surrogate or factor.p is not None or factor.verdict == "negligible"


def _negligible(findings: Findings) -> Iterator[str]:
    """Each sentence says over what its factors were shown not to matter."""
    negligible, space = _with_verdict(findings, "negligible"), findings.workings.results.space
    ranges = {factor.name for factor in space.factors if isinstance(factor.domain, Range)}
    for reason in dict.fromkeys(factor.reason for factor in negligible):
        group = [factor for factor in negligible if factor.reason == reason]
        names = [factor.name for factor in group]
        subject, each = ("does", "it") if len(names) == 1 else ("do", "each")
        where = f" {reason}:" if reason else ": at the levels that were tried,"
        bound = max(map(_bound, group))
        size = f"by at most {figure(bound, 2)}, and the margin is {figure(findings.margin, 3)}"
        effect = f"changes {findings.response} {size}" if bound else "makes no difference at all"
        sentence = f"{joined(names)} {subject} not matter{where} {each} {effect}."
        if reason in (None, "at the baseline") and (gaps := [n for n in names if n in ranges]):
            sentence += f" That says nothing of the values of {joined(gaps)} between those tried."
        yield sentence


def _bound(factor: Verdict) -> float:
    """A compared factor is judged by its tuned levels, whose bound is the penalty's."""
    tuned = factor.reason == "once each level is tuned"
    return (factor.penalty.high if tuned and factor.penalty else factor.change_bound) or 0


def _undecided(findings: Findings) -> Iterator[str]:
    undecided = _with_verdict(findings, "undecided")
    for reason in dict.fromkeys(factor.reason for factor in undecided):
        group = [factor for factor in undecided if factor.reason == reason]
        trials = max(factor.trials_to_settle or 0 for factor in group)
        about = "about" if len(group) == 1 else "up to about"
        remedy = f"{about} {trials:,} more trials, as replicates, would settle that"
        each = "for each, " if len(group) > 1 and reason and " it" in f" {reason}" else ""
        names = [factor.name for factor in group]
        yield f"Undecided on {joined(names)}: {each}{reason or remedy}."


def _interactions(findings: Findings) -> Iterator[str]:
    space = findings.workings.results.space
    pairs = [
        " and ".join(column_label(space, column) for column in pair)
        for pair in clear_interactions(findings)[:MOST_INTERACTIONS]
    ]
    if pairs:
        others = f" So do {'; and '.join(pairs[1:])}." * (len(pairs) > 1)
        # After selection, the table's p-values do not pay for the search.
        designed = findings.workings.designed
        verb = "appear to interact" if designed and designed.selected else "interact"
        yield f"{pairs[0]} {verb}: the effect of one depends on the other.{others}"


def _best(findings: Findings) -> Iterator[str]:
    best = findings.best
    if not best.settings:
        return
    required = ", ".join(f"{name} {figure(value)}" for name, value in best.metrics.items())
    yield f"Best settings: {spell_settings(best.settings)}{f', with {required}' * bool(required)}."
    scores = {"observed": best.observed, "predicted": best.predicted}
    said = [f"{label} {_score(x, findings)}" for label, x in scores.items() if x is not None]
    others = "; ".join(said).capitalize() + "."
    if (score := best.confirmed) is None:
        yield f"{others} Not confirmed on fresh seeds, so expect a little worse."
    elif seed_is_ignored(findings):
        yield (
            f"Repeated {findings.response}: {_score(score.mean, findings)}. {others} "
            "The seed made no difference, so the repeat does not show that the score will hold."
        )
    else:
        seeds = fresh_seeds(score)
        quoted = plus_minus(score.mean, score.low, score.high, sign="")
        yield (
            f"Confirmed {findings.response}: {quoted} on {seeds}, the score to quote. {others} "
            f"The confirmed score covers {covered(findings)}."
        )
    if tested := [
        f"{name} {plus_minus(one.mean, one.low, one.high, sign='')}"
        for name, one in best.test.items()
    ]:
        yield f"On the test rows, the best settings have {joined(tested)}."
    if baseline_is_best(findings):
        if all(note.code != "baseline_kept" for note in findings.warnings):
            yield "The baseline is kept: nothing that was tried beat it."
    elif best.gain and best.baseline:
        gain = best.gain
        yield (
            f"Against the baseline's {figure(best.baseline.mean, 5)}, that is "
            f"{plus_minus(gain.mean, gain.low, gain.high)}{clarity(gain)}."
        )


def _score(value: float, findings: Findings) -> str:
    """With more digits than usual where the differences that matter lie that far down."""
    span = abs(value) / findings.margin if findings.margin else 0
    return figure(value, min(max(5, math.ceil(math.log10(span + 1)) + 1), 15))
