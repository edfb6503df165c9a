"""Results in, an `Analysis` out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from doe_ml.analysis.checks import advice, caveats
from doe_ml.analysis.checks.failures import failure_notes
from doe_ml.analysis.effects.effects import comparisons, effects, interval_noises
from doe_ml.analysis.effects.ranks import rankings
from doe_ml.analysis.findings import Findings, TrialCounts, Workings
from doe_ml.analysis.verdicts.largest_change import even_points, shares
from doe_ml.analysis.verdicts.transforms import Transform
from doe_ml.analysis.verdicts.verdicts import Screening, Verdict, screen
from doe_ml.analysis.winner.confirmation import compare_rivals
from doe_ml.analysis.winner.pareto import pareto_front
from doe_ml.analysis.winner.scores import Best, as_confirmed, describe_best
from doe_ml.analysis.winner.surface import given_surface, surface_near
from doe_ml.analysis.winner.winner import choose, observed_arm
from doe_ml.linear.anova import anova
from doe_ml.linear.cells import collapse
from doe_ml.linear.choose_terms import choose_model, given_model
from doe_ml.linear.diagnostics import diagnose
from doe_ml.linear.lenth import lenth
from doe_ml.linear.model import Modelled
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice
from doe_ml.study.domains import Floats

_VERDICT_ORDER = ("active", "undecided", "negligible")
_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


def analyze(
    results: Results,
    *,
    terms: list[str] | None = None,
    ss: int = 2,
    transform: Transform | None = None,
    choice: Choice | None = None,
    pareto: Sequence[str] = (),
) -> Findings:
    """With `terms`, exactly those are fitted. Without a `choice`, the best trials win."""
    # The matrices are small, and one thread gives the same digits on any number of cores.
    with _libraries().limit(limits=1, user_api="blas"):
        screening = screen(results, terms, transform)
        findings = Findings(
            response=results.metric,
            goal="maximize" if results.maximize else "minimize",
            trials=TrialCounts(int(results.succeeded.sum()), int((~results.succeeded).sum())),
            factors=screening.verdicts,
            workings=Workings(results, screening.modelled),
            stopped=choice.stopped if choice else None,
            inferred=tuple(note.text for note in results.notes if note.code == "inferred"),
            warnings=(
                *(note for note in results.notes if note.code != "inferred"),
                *failure_notes(results),
                *(choice.notes if choice else ()),
            ),
        )
        if not len(results.response):
            return _warned(findings, Note("no_results", "No trial has finished yet."))
        if screening.modelled:
            findings = _with_tests(findings, results, screening, screening.modelled, ss)
        if (results.succeeded & (results.stage != "confirm")).any():
            findings = _with_winner(findings, results, screening, choice, terms)
            findings = replace(findings, pareto=pareto_front(results, pareto) if pareto else None)
        return findings


def _with_tests(
    findings: Findings, results: Results, screening: Screening, modelled: Modelled, ss: int
) -> Findings:
    """All that rests on the designed trials alone."""
    fit, noises, cells = modelled.fit, interval_noises(modelled), modelled.fit.cells
    diagnostics = diagnose(modelled.tabled)
    treatments = [term for term in fit.terms if term not in cells.blocks]
    return replace(
        _warned(
            findings,
            *caveats.data_notes(results, screening, modelled),
            *caveats.fit_notes(diagnostics),
        ),
        trials=replace(findings.trials, tested=cells.rows),
        margin=screening.margin,
        scope=caveats.scope(results, modelled),
        transform=screening.transform,
        anova=anova(modelled.tabled, ss, modelled.stricter),
        effects=tuple(effects(fit, noises, results.baseline)),
        lenth=lenth(cells, treatments if modelled.given else None),
        comparisons=tuple(comparisons(fit, noises, results.maximize)),
        ranks=tuple(rankings(cells, results.maximize)),
        diagnostics=diagnostics,
    )


def _with_winner(
    findings: Findings,
    results: Results,
    screening: Screening,
    choice: Choice | None,
    terms: list[str] | None,
) -> Findings:
    """All that refinement's trials feed too: the shares, the winner and the surface."""
    confirming = results.stage == "confirm"
    searched = results.take(~confirming) if confirming.any() else results
    refined = bool((searched.succeeded & (searched.stage == "refine")).any())
    if screening.modelled and not refined:
        modelled = screening.modelled
    else:
        modelled = (
            given_model(collapse(searched), terms) if terms else choose_model(collapse(searched))
        )
    fit, cells = modelled.fit, modelled.fit.cells

    arm = observed_arm(searched)
    if choice is None and (leader := choose([arm], results)):
        choice = as_confirmed(results, leader)
    if choice is None:
        return findings
    if not refined and choice.meets and not choice.rivals:
        findings = _warned(findings, *advice.winner_notes(results, screening, arm, modelled))
    findings = _warned(findings, *advice.reliability_notes(arm.tried, choice.settings, results))
    best = describe_best(results, choice, fit)
    findings = _warned(findings, *advice.requirement_notes(results, choice, best))
    if terms:
        surface = given_surface(fit, results.maximize)
    elif modelled.one_at_a_time:
        surface = None  # without interactions, its optimum would be a guess
    else:
        winner = results.space.encode(results.space.cross([best.settings])[:1])[0]
        winner[results.space.is_context] = np.nan
        verdicts = {one.name: one.verdict for one in screening.verdicts}
        surface = surface_near(searched, cells, winner, verdicts)
    if surface:
        findings = _warned(findings, *advice.surface_notes(surface, results.maximize))
    return replace(
        findings,
        factors=_ranked(screening.verdicts, modelled, even_points(modelled, refined)),
        surface=surface,
        best=best if choice.meets else Best(),
        workings=replace(findings.workings, everything=modelled, winner=best.settings),
        comparisons=(*compare_rivals(results, choice.rivals), *findings.comparisons),
    )


def _ranked(
    verdicts: tuple[Verdict, ...], modelled: Modelled, points: Floats
) -> tuple[Verdict, ...]:
    found, cells, shared = shares(modelled.fit, points), modelled.fit.cells, []
    for one in verdicts:
        columns = [c for c in cells.space.columns(one.name) if c < cells.factors]
        share, low, high = found.of(
            {c: modelled.guarded(modelled.noise, c).errors for c in columns}
        )
        shared.append(replace(one, share=share, share_low=low, share_high=high))
    return tuple(
        sorted(
            shared, key=lambda one: (_VERDICT_ORDER.index(one.verdict), -round(one.share or 0, 12))
        )
    )


def _warned(findings: Findings, *notes: Note) -> Findings:
    said = {note.code for note in findings.warnings}
    return replace(
        findings, warnings=(*findings.warnings, *(n for n in notes if n.code not in said))
    )
