"""What the data cannot support, in words, each with the next step."""

from collections.abc import Iterator
from itertools import product

from doe_ml.analysis.verdicts.verdicts import Screening
from doe_ml.linear.anova import redundant_terms
from doe_ml.linear.diagnostics import Diagnostics
from doe_ml.linear.distributions import STRICT_ALPHA
from doe_ml.linear.fit import Fit
from doe_ml.linear.model import Modelled
from doe_ml.linear.stepwise import full_aliases
from doe_ml.results.results import Note, Results
from doe_ml.study.levels import spell_settings
from doe_ml.study.terms import Term, term_label

MOST_NAMED = 6


def scope(results: Results, modelled: Modelled) -> str:
    """One line on what the intervals and p-values cover."""
    cells, kind = modelled.fit.cells, modelled.noise.kind
    if kind == "unknown":
        return "The effects have no intervals, as the designed trials cannot measure the noise."
    if kind == "zero":
        return "There are no intervals, as the differences between settings show no noise."
    if kind == "resplit":
        return (
            "Intervals are 95% and cover new samples of the same kind of data: the replicates "
            "re-split one data set, so the tests allow for their overlap (Nadeau and Bengio)."
        )
    source = "Lenth's method" if kind == "lenth" else "what the model leaves unexplained"
    if kind == "lenth" and cells.pure_error.df:
        return "Intervals are 95%, by Lenth's method, as effects leak into one another here."
    if cells.pure_error.df == 0 or cells.repeats_are_identical:
        one_seed = "seed" in results.blocks and cells.replicates == 1
        where = "hold on this seed" if one_seed else "rest on one result for each setting"
        return f"Intervals are 95%. They and the verdicts {where}; the error is from {source}."
    shared = cells.blocks and cells.departures[1]
    repeats = f"another {', '.join(results.blocks)}" if shared else "a repeat of a trial"
    return f"Intervals are 95% and cover what varies with {repeats}, taken as independent."


def data_notes(results: Results, screening: Screening, modelled: Modelled) -> Iterator[Note]:
    fit, cells, metric = modelled.fit, modelled.fit.cells, results.metric
    if cells.rows == 1:
        yield Note("one_row", "The design gave only one result, so no factor can be tested.")
        return
    if cells.total_ss == 0:
        yield Note(
            "constant_response",
            f"{metric} is {cells.centre:.6g} in every trial, so there is no variation to test. "
            "Check that the settings reach the model and that this is the right metric.",
        )
        return
    if cells.repeats_are_identical:
        yield Note(
            "zero_error",
            "The replicates are identical, or differ by one shift for each seed, so the pure error "
            "is zero and there are no p-values. If the model should vary, check that it uses the "
            "seed; otherwise one replicate is enough.",
        )
    elif modelled.noise.kind == "paired" and modelled.block_error:
        yield Note(
            "block_interaction",
            f"Each effect is tested against how it varies with {', '.join(results.blocks)}, not "
            "against the residual. More blocks would sharpen the tests; more repeats add no df.",
        )
    elif modelled.noise.kind == "paired" and modelled.noise.errors[0].known_shape:
        yield Note(
            "copies",
            "Trials of one seed share their noise across the levels of some factors, so the tests "
            "count them as one run. More seeds would sharpen the tests.",
        )
    elif modelled.noise.kind == "paired":
        yield Note(
            "seed_interaction",
            "Some effects vary from seed to seed far more than others, so each is tested against "
            "its own variation. More seeds would sharpen the tests.",
        )
    elif modelled.noise.kind == "zero":
        yield Note(
            "zero_error",
            "The model fits every trial exactly, so the error is zero and there are no p-values. "
            "Verdicts go by the size of each change.",
        )
    if modelled.one_at_a_time:
        yield Note(
            "one_at_a_time",
            "The results vary one factor at a time, so interactions cannot be estimated, and "
            "effects and verdicts hold only at the baseline. A factorial would show more.",
        )
    if modelled.saturated:
        yield Note(
            "aliased",
            "The design has no spare points, so any interaction or curvature leaks into the main "
            "effects, however many the replicates. It takes more design points.",
        )
    if fit.df == 0:
        remedy = "Add results, or fit fewer terms." if modelled.given else "It takes more trials."
        rescue = " Lenth's method stands in for it." if modelled.noise.kind == "lenth" else ""
        yield Note(
            "no_error_df",
            f"The model has {len(fit.coefficients)} parameters for {cells.rows} results, so no "
            f"error is left to test against.{rescue} {remedy}",
        )
    if fit.df or modelled.given:
        yield from _lost_terms(fit)
    if modelled.selected and fit.full_rank:
        yield from _selection_notes(fit)
    if modelled.tabled is not fit:
        yield Note(
            "higher_order",
            "There are interactions of more than two factors, or other terms beyond second order. "
            "The verdicts and shares count them; the ANOVA table leaves them in its residual.",
        )
    if results.observational:
        yield Note(
            "observational",
            "These settings were not laid out in advance, so the verdicts describe association, "
            "with no promised error rate. A designed study would settle them.",
        )
    if screening.transform != "none":
        yield Note(
            "transform",
            f"The verdicts were tested on the {screening.transform} scale of {metric}, where "
            "cliffs and uneven noise weigh less. The ANOVA table and effects are in its own units.",
        )


def fit_notes(diagnostics: Diagnostics) -> Iterator[Note]:
    if diagnostics.outliers:
        worst = diagnostics.outliers[0]
        count = diagnostics.outlier_count
        yield Note(
            "outliers",
            f"{count} {'result lies' if count == 1 else 'results lie'} far from the fit. The worst "
            f"is {worst.observed:.4g} against a fitted {worst.fitted:.4g}, at "
            f"{spell_settings(worst.settings)}. All were kept; check those runs.",
        )
    if (p := diagnostics.unequal_variance_p) is not None and p < STRICT_ALPHA:
        yield Note(
            "unequal_variance",
            "The noise is larger at some settings than at others, which the ANOVA table's "
            "p-values ignore. Go by the verdicts.",
        )


def _lost_terms(fit: Fit) -> Iterator[Note]:
    if fit.full_rank:
        return
    space, redundant = fit.cells.space, redundant_terms(fit)
    kept = [term for term in fit.terms if term not in redundant]
    if empty := [cell for term in fit.terms for cell in _empty_cells(fit, term)]:
        yield Note(
            "empty_cell",
            f"There is no result at {_some(empty)}. Interactions there cannot be estimated, and "
            "levels are compared only where both are known.",
        )
    lost = []
    for term in redundant[:MOST_NAMED]:
        cause = "the trials never vary it apart from the other terms"
        if alias := next((t for t in kept if _are_aliases(fit, term, t)), None):
            cause = f"it is confounded with {term_label(space, alias)}, whose row stands for both"
        lost.append(f"{term_label(space, term)} cannot be estimated: {cause}.")
    if len(redundant) > MOST_NAMED:
        lost.append(f"The same holds for {len(redundant) - MOST_NAMED} more terms with 0 df.")
    if lost:
        yield Note("not_estimable", " ".join(lost))


def _selection_notes(fit: Fit) -> Iterator[Note]:
    space, unused = fit.cells.space, [term for term in fit.model.terms if term not in fit.terms]
    if not unused:
        return
    yield Note(
        "selected_terms",
        "There are too few trials to fit and test every interaction and curvature, so the table "
        "has those that stood out, and its p-values do not pay for that search. The verdicts do.",
    )
    chains = [
        " = ".join(term_label(space, one) for one in [term, *aliases])
        for term in fit.terms
        if (aliases := full_aliases(fit, term, unused))
    ]
    if chains:
        yield Note(
            "aliased",
            f"The design cannot tell these terms apart: {_some(chains)}. More runs would.",
        )
    if any(
        full_aliases(fit, t, unused) for t in fit.terms if t[0] < fit.cells.factors and not t[1:]
    ):
        yield Note(
            "heredity",
            "Main effects share their columns with interactions, so the verdicts assume that two "
            "factors interact only if each also shows an effect alone. If not, a third factor "
            "gets the credit. A fraction of resolution IV needs no such assumption.",
        )


def _are_aliases(fit: Fit, lost: Term, kept: Term) -> bool:
    varies = fit.model.fit([]).added_by([lost]).shape[1]
    return bool(varies and full_aliases(fit, kept, [lost]))


def _empty_cells(fit: Fit, term: Term) -> list[str]:
    space, coding = fit.cells.space, fit.model.coding
    if len(term) != 2 or term[0] == term[1] or any(space.factors[c].when for c in term):
        return []
    if any(column not in coding.by_level and len(coding.levels[column]) > 2 for column in term):
        return []
    seen = set(map(tuple, fit.cells.coded[:, term].tolist()))
    factors = [space.factors[column] for column in term]
    return [
        spell_settings({f.name: f.domain.level(x) for f, x in zip(factors, cell, strict=True)})
        for cell in product(*(coding.levels[column].tolist() for column in term))
        if cell not in seen
    ]


def _some(items: list[str]) -> str:
    more = f"; and {len(items) - MOST_NAMED} more" if len(items) > MOST_NAMED else ""
    return "; ".join(items[:MOST_NAMED]) + more
