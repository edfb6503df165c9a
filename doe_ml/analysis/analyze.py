"""Results in, an `Analysis` out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from threadpoolctl import ThreadpoolController

from doe_ml.analysis.checks import advice, caveats
from doe_ml.analysis.checks.failures import failure_notes
from doe_ml.analysis.checks.fresh_seeds import repeat_notes
from doe_ml.analysis.checks.pruning import pruning_notes, with_pruning
from doe_ml.analysis.effects.effects import comparisons, effects, interval_noises
from doe_ml.analysis.effects.ranks import rankings
from doe_ml.analysis.findings import Findings, TrialCounts, Workings
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.verdicts.largest_change import even_points, shares
from doe_ml.analysis.verdicts.near_best import NearBest, has_anova
from doe_ml.analysis.verdicts.transforms import Transform
from doe_ml.analysis.verdicts.verdicts import Screening, Verdict, no_verdicts, screen
from doe_ml.analysis.winner.pareto import pareto_front
from doe_ml.analysis.winner.rivals import as_compared, compare_rivals
from doe_ml.analysis.winner.scores import Best, after_confirmation, as_confirmed, describe_best
from doe_ml.analysis.winner.surface import Surface, given_surface, surface_near
from doe_ml.analysis.winner.winner import choose, observed_arms
from doe_ml.linear.anova import anova
from doe_ml.linear.cells import collapse
from doe_ml.linear.diagnostics import diagnose
from doe_ml.linear.lenth import lenth
from doe_ml.linear.model import Modelled
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice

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
        # An ANOVA of the survivors would miss the very factors that cause the pruning.
        testable = terms or (not results.pruned.any() and has_anova(results))
        screening = screen(results, terms, transform) if testable else None
        findings = Findings(
            response=results.metric,
            goal="maximize" if results.maximize else "minimize",
            trials=TrialCounts(
                int(results.succeeded.sum()),
                int(results.failed.sum()),
                pruned=int(results.pruned.sum()),
            ),
            factors=screening.verdicts if screening else no_verdicts(results),
            workings=Workings(results, screening.modelled if screening else None),
            stopped=choice.stopped if choice else None,
            inferred=tuple(note.text for note in results.notes if note.code == "inferred"),
            warnings=(
                *(note for note in results.notes if note.code != "inferred"),
                *failure_notes(results),
                *pruning_notes(results),
            ),
        )
        if not len(results.response):
            return _warned(findings, Note("no_results", "No trial has finished yet."))
        if screening and screening.modelled:
            findings = _with_tests(findings, results, screening, screening.modelled, ss)
        if results.observed.any():
            findings = _with_winner(findings, screening, choice, given=bool(terms))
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
        factors=with_shares(screening.verdicts, modelled)
        if not results.observational
        else screening.verdicts,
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
    findings: Findings, screening: Screening | None, choice: Choice | None, given: bool
) -> Findings:
    """All that rests on every trial: the winner, the penalties, and the verdicts they settle."""
    results = findings.workings.results
    if choice is None and (leader := choose(observed_arms(results), results)):
        choice = as_confirmed(results, leader)
    if choice is None:
        return findings
    choice = after_confirmation(results, choice)
    # The design's verdicts have gained their shares.
    screening = screening and replace(screening, verdicts=findings.factors)
    winner = results.space.choices.encode([choice.settings])
    near = NearBest(Predictor(results.filled()), winner, screening)
    best = describe_best(near.predictor, choice)
    tuned = tuple(compare_rivals(results, best.by_level)) if choice.rivals else ()
    verdicts = [
        as_compared(one, tuned, best.settings, near.margin) for one in near.verdicts.values()
    ]
    surface = _surface(near, given)
    return replace(
        _warned(
            findings,
            # Edges are judged afresh, though a stored choice may hold a warning of them.
            *(note for note in choice.notes if note.code != "edge"),
            *(advice.winner_notes(near, best.settings) if choice.meets else ()),
            *repeat_notes(results, best, near.margin),
            *advice.requirement_notes(results, choice, best),
            *(advice.surface_notes(surface, results.maximize) if surface else ()),
            *(() if screening else advice.surrogate_notes(results)),
        ),
        factors=tuple(sorted(with_pruning(verdicts, near), key=_importance)),
        margin=near.margin,
        scope=findings.scope or advice.surrogate_scope(near.predictor),
        surface=surface,
        best=best if choice.meets else Best(),
        workings=replace(findings.workings, near_best=near, winner=best.settings),
        comparisons=(*tuned, *findings.comparisons),
    )


def _surface(near: NearBest, given: bool) -> Surface | None:
    results = near.predictor.results
    if results.pruned.any():
        return None  # its shape would be that of the stand-ins
    modelled = near.screening and near.screening.modelled
    searched = results.take(results.in_search)
    if given and modelled:
        return given_surface(modelled.fit, results.maximize)
    if modelled and modelled.one_at_a_time and not results.searched:
        return None  # without interactions, its optimum would be a guess
    cells = modelled.fit.cells if modelled and not results.searched else collapse(searched)
    return surface_near(near, searched, cells)


def with_shares(verdicts: tuple[Verdict, ...], modelled: Modelled) -> tuple[Verdict, ...]:
    if not (modelled.fit.df or modelled.fit.full_rank):
        return verdicts  # with more terms than trials, any split of the variance fits
    if modelled.one_at_a_time or modelled.confounded:
        return verdicts  # interactions that cannot be seen, or credited, may hold most of it
    found, cells, shared = shares(modelled.fit, even_points(modelled)), modelled.fit.cells, []
    for one in verdicts:
        columns = [c for c in cells.space.columns(one.name) if c < cells.factors]
        errors = {c: modelled.guarded(modelled.noise, c).errors for c in columns}
        missed = [error.variance for c in columns if (error := modelled.missed((c,)))]
        share, low, high = found.of(errors, max(missed, default=0.0))
        shared.append(replace(one, share=share, share_low=low, share_high=high))
    return tuple(shared)


def _importance(one: Verdict) -> tuple[float, int, float]:
    """By penalty, and where there is none or it is 0, by verdict and then share."""
    penalty = one.penalty.estimate if one.penalty else -1
    return -round(penalty, 12), _VERDICT_ORDER.index(one.verdict), -round(one.share or 0, 12)


def _warned(findings: Findings, *notes: Note) -> Findings:
    said = {note.code for note in findings.warnings}
    return replace(
        findings, warnings=(*findings.warnings, *(n for n in notes if n.code not in said))
    )
