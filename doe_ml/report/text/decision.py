"""What a report opens with: the best settings, their scores, the verdicts and the next steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.curves import clear_interactions
from doe_ml.analysis.winner.confirmation import rows_at
from doe_ml.analysis.winner.scores import required_metrics
from doe_ml.report.text import levels, sentences
from doe_ml.report.text.numbers import figure, joined, plus_minus
from doe_ml.study.levels import identity, show

# Warnings that are themselves advice. The others stay among the caveats.
_ADVICE = (
    "stale",
    "requirement_unmet",
    "requirement_unconfirmed",
    "unconfirmed",
    "ignores_seed",
    "confirmation_differs",
    "baseline_kept",
    "tie",
    "edge",
    "stopped",
)
_NO_RECOMMENDATION = ("stale", "requirement_unconfirmed", "unconfirmed", "constant_response")


@dataclass(frozen=True)
class Score:
    label: str
    value: str
    note: str


@dataclass(frozen=True)
class Decision:
    settings: dict[str, str]  # the most important first
    scores: list[Score]
    findings: list[str]
    next_steps: list[str]
    caveats: list[str]


def decision(findings: Findings) -> Decision:
    best = findings.best.settings
    return Decision(
        settings={f.name: show(best[f.name]) for f in findings.factors if f.name in best},
        scores=list(_scores(findings)) if findings.best.settings else [],
        findings=sentences.verdicts(findings),
        next_steps=list(_next_steps(findings)),
        caveats=[sentences.abridge(n) for n in findings.warnings if n.code not in _ADVICE],
    )


def _scores(findings: Findings) -> Iterator[Score]:
    best, contexts = findings.best, findings.workings.results.space.context_names
    over = f", averaged over {joined(contexts)}" if contexts else ""
    if (score := best.confirmed) and sentences.seed_is_ignored(findings):
        note = f"the same on every seed{over}, which does not show that it will hold"
        yield Score(f"Repeated {findings.response}", figure(score.mean, 5), note)
    elif score:
        value = plus_minus(score.mean, score.low, score.high, sign="")
        note = f"on {sentences.fresh_seeds(score)}{over}: the score to quote"
        note += f"; it covers {sentences.covered(findings)}"
        yield Score(f"Confirmed {findings.response}", value, note)
    if kept := sentences.baseline_is_best(findings):
        yield Score("Against the baseline", "no gain", "the baseline is itself the best")
    elif (gain := best.gain) and best.baseline:
        note = f"the baseline scores {figure(best.baseline.mean, 5)} on the same seeds"
        note += sentences.clarity(gain)
        yield Score("Against the baseline", plus_minus(gain.mean, gain.low, gain.high), note)
    if best.observed is not None:
        name = "Observed" if score else f"Observed {findings.response}"
        note = f"in the trials that chose it{'' if score else f'{over}; unconfirmed'}"
        yield Score(name, figure(best.observed, 5), note)
        if not (best.gain or kept):
            yield from _unconfirmed_gain(findings, best.observed)
    if best.predicted is not None:
        yield Score("Predicted", figure(best.predicted, 5), "by the fitted model")
    for name, one in best.test.items():
        value = plus_minus(one.mean, one.low, one.high, sign="")
        yield Score(name, value, f"on the test rows, over {sentences.fresh_seeds(one)}")
    for name, mean in best.metrics.items():
        rules = (one.text for one in findings.workings.results.require if one.metric == name)
        yield Score(name, figure(mean), f"required: {joined([*dict.fromkeys(rules)])}")


def _unconfirmed_gain(findings: Findings, observed: float) -> Iterator[Score]:
    results = findings.workings.results
    if (baseline := results.space.choices.complete(results.baseline)) is None:
        return
    rows = rows_at(results, baseline) & (results.stage != "confirm")
    if rows.any() and results.succeeded[rows].all():
        mean = float(results.response[rows].mean())
        note = f"the baseline was observed at {figure(mean, 5)}; unconfirmed"
        yield Score("Against the baseline", f"{observed - mean:+.3g}", note)


def _next_steps(findings: Findings) -> Iterator[str]:
    best, results = findings.best, findings.workings.results
    codes = {note.code for note in findings.warnings}
    if best.settings and codes.isdisjoint(_NO_RECOMMENDATION):
        yield _about_the_winner(findings)
    yield from levels.ties(findings)
    yield from (sentences.abridge(n) for c in _ADVICE for n in findings.warnings if n.code == c)
    roles = (
        {results.space.factors[c].role == "context" for c in pair}
        for pair in clear_interactions(findings)
    )
    if {True, False} in roles and len({identity(one.settings) for one in best.by_context}) > 1:
        yield (
            f"The leading settings change with {joined(results.space.context_names)}. To choose "
            "for one case alone, see the table of each context's own best."
        )
    tuned = {factor.name for factor in results.space.factors if factor.role == "tune"}
    small = [f.name for f in findings.factors if f.verdict == "negligible" and f.name in tuned]
    if small and not results.observational:
        yield f"Stop tuning {joined(small)}: take the cheapest safe value."
    if not best.settings and not findings.trials.used:
        yield "Find out why the trials failed, and run them again."


def _about_the_winner(findings: Findings) -> str:
    best, study, results = findings.best, findings.workings.study, findings.workings.results
    baseline = results.space.choices.complete(results.baseline)
    if best.confirmed is None and sentences.baseline_is_best(findings):
        return "Keep the baseline: nothing that was tried beat it."
    if best.confirmed is None:
        how = ": add `confirm: 5` to the study, and `doe run` it again"
        how = " by finishing the study with `doe run`" if study and study.confirm else how
        how = how if study and study.metric == findings.response else ""
        return (
            f"Confirm the best settings on fresh seeds{how}. They were picked by "
            "their own score, so expect a little worse."
        )
    if best.gain is None or baseline is None:
        if sentences.seed_is_ignored(findings):
            return "Use the best settings, and say that their score has no interval."
        return "Use the best settings, and quote their confirmed score."
    means = required_metrics(results, baseline)
    for rule in results.require:
        if not rule.slack(np.array(means.get(rule.metric), dtype=float)) >= 0:
            return f"Use the best settings: the baseline does not meet {rule.text}."
    if best.gain.mean * (1 if findings.goal == "maximize" else -1) <= 0:
        return "Keep the baseline: on fresh seeds, nothing beat it."
    if best.gain.is_clear:
        return "Replace the baseline with the best settings, and quote their confirmed score."
    if best.gain.low is None:
        return "Use the best settings, but claim no gain: the lead has no interval."
    return "Claim no gain yet: the lead is within noise. A larger `confirm` may tell."
