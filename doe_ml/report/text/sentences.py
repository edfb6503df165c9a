"""The findings in plain sentences."""

import math
import re
from collections.abc import Iterator

from doe_ml.analysis.effects.effects import Comparison
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.curves import clear_interactions
from doe_ml.analysis.winner.confirmation import Confirmed
from doe_ml.designs.design import counted
from doe_ml.report.text.numbers import figure, joined, percent, plus_minus
from doe_ml.results.results import Note
from doe_ml.study.levels import spell, spell_settings
from doe_ml.study.terms import ALPHA, column_label

MOST_INTERACTIONS = 3
HINTING_SHARE = 0.05
_SETTING = r"[^\s=]+=[^\s,]+, "
_MANY_SETTINGS = re.compile(rf"(?<!\S)((?:{_SETTING}){{3}})(?:{_SETTING}){{6,}}")
_PART_OF_THE_FINDINGS = ("stopped", "requirement_unmet", "requirement_unconfirmed", "passed_over")


def headline(findings: Findings) -> str:
    trials = findings.trials
    failed = f", {trials.failed:,} failed" if trials.failed else ""
    return f"{findings.goal} {findings.response} ({counted(trials.used, 'trial')}{failed})"


def verdicts(findings: Findings) -> list[str]:
    return [
        # Where levels are compared, that is the study's question.
        *(_comparison(one, findings) for one in findings.comparisons if one.tuned),
        *_verdicts(findings),
        *_interactions(findings),
    ]


def conclusions(findings: Findings) -> list[str]:
    return [
        *verdicts(findings),
        *_best(findings),
        *(note.text for note in findings.warnings if note.code in _PART_OF_THE_FINDINGS),
    ]


def caveats(findings: Findings) -> list[str]:
    return [abridge(note) for note in findings.warnings if note.code not in _PART_OF_THE_FINDINGS]


def abridge(note: Note) -> str:
    """Shorten the long lists of settings in a note. The JSON keeps them whole."""
    return _MANY_SETTINGS.sub(r"\1..., ", note.text)


def fresh_seeds(score: Confirmed) -> str:
    return f"{score.seeds} fresh seeds" if score.seeds > 1 else "one fresh seed"


def is_clear(gain: Confirmed) -> bool:
    """Say whether a gain's interval excludes 0."""
    return gain.low is not None and gain.high is not None and gain.low * gain.high > 0


def differ(comparison: Comparison) -> bool:
    return comparison.p_adjusted is not None and comparison.p_adjusted < ALPHA


def _verdicts(findings: Findings) -> Iterator[str]:
    active, negligible, undecided = (
        [factor for factor in findings.factors if factor.verdict == verdict]
        for verdict in ("active", "negligible", "undecided")
    )
    if active:
        names = [f"{factor.name} ({percent(factor.share)})" for factor in active]
        observed = active[0].guarantee == "observational"
        verb = "goes with" if observed else "depends on"
        yield f"{findings.response} {verb} {joined(names)}, by share of its variance."
    elif negligible or any(factor.p is not None for factor in undecided):  # else none was tested
        yield f"No factor was shown to change {findings.response}."
    hinted = [
        f"{f.name} ({percent(f.share)})" for f in undecided if (f.share or 0) >= HINTING_SHARE
    ]
    designed = findings.workings.designed
    if hinted and designed and designed.selected and "refine" in findings.workings.results.stage:
        yield (
            f"The fit to all trials points to {joined(hinted)}, but trials that refinement chose "
            "cannot prove that. A larger budget, or `refine: false`, gives more to the design."
        )
    if negligible:
        names = [factor.name for factor in negligible]
        subject, each = ("does", "it") if len(names) == 1 else ("do", "each")
        where = f" {negligible[0].reason}" if negligible[0].reason else ""
        bound = max(factor.change_bound or 0 for factor in negligible)
        size = f"by at most {figure(bound, 2)}, and the margin is {figure(findings.margin, 3)}"
        effect = f"changes {findings.response} {size}" if bound else "makes no difference at all"
        yield f"{joined(names)} {subject} not matter{where}: {each} {effect}."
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


def _comparison(comparison: Comparison, findings: Findings) -> str:
    sign = 1 if findings.goal == "maximize" else -1
    a, b, gap = spell(comparison.a), spell(comparison.b), comparison.estimate or 0.0
    ahead, behind = (a, b) if sign * gap >= 0 else (b, a)
    size = plus_minus(abs(gap), comparison.low, comparison.high, sign="")
    if differ(comparison):
        return f"Each tuned, {ahead} beats {behind} by {size}."
    return f"Each tuned, {ahead} and {behind} cannot be told apart: {ahead} leads by {size}."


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
    else:
        seeds = fresh_seeds(score)
        quoted = plus_minus(score.mean, score.low, score.high, sign="")
        yield f"Confirmed {findings.response}: {quoted} on {seeds}, the score to quote. {others}"
    if best.gain and best.baseline:
        gain = best.gain
        yield (
            f"Against the baseline's {figure(best.baseline.mean, 5)}, that is "
            f"{plus_minus(gain.mean, gain.low, gain.high)}"
            + ("." if is_clear(gain) else ": no clear difference.")
        )


def _score(value: float, findings: Findings) -> str:
    """With more digits than usual where the differences that matter lie that far down."""
    span = abs(value) / findings.margin if findings.margin else 0
    return figure(value, min(max(5, math.ceil(math.log10(span + 1)) + 1), 15))
