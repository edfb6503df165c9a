"""The ANOVA table, with sums of squares of type I, II or III."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from doe_ml.errors import DoeError
from doe_ml.linear.distributions import f_tail, finite
from doe_ml.linear.error_terms import ErrorTerm, LackOfFit, lack_of_fit, textbook_noise
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Floats
from doe_ml.study.terms import Term, powers, term_label


@dataclass(frozen=True)
class AnovaRow:
    """A term that cannot be estimated has df 0 and no figures."""

    term: str
    df: int
    ss: float | None
    f: float | None
    p: float | None
    partial_eta_sq: float | None
    # Tested against the term nested in it, as is right where that term's levels are a sample.
    p_nested: float | None = None
    error_df: float | None = None  # of the error that `f` is measured against


@dataclass(frozen=True)
class Residual:
    df: int
    ss: float


@dataclass(frozen=True)
class Anova:
    terms: tuple[AnovaRow, ...]
    residual: Residual
    ss_type: int = 2
    total_ss: float = 0.0
    lack_of_fit: LackOfFit | None = None
    variance_components: dict[str, float] | None = None  # of a balanced nested layout


def anova(
    fit: Fit, ss_type: int = 2, stricter: Callable[[Term], list[ErrorTerm | None]] = lambda term: []
) -> Anova:
    """Build the table. Each term gets the largest p of the residual and its `stricter` errors.

    A term's own interaction with the blocks takes the residual's place.
    """
    noise = textbook_noise(fit)
    directions = term_directions(fit, ss_type)
    testable = noise.kind in ("residual", "resplit")
    squares = {t: fit.model.ss(d) / d.shape[1] for t, d in directions.items() if d.shape[1]}
    rows = []
    for term in fit.terms:
        label = term_label(fit.cells.space, term)
        if term not in squares:
            rows.append(AnovaRow(label, 0, None, None, None, None))
            continue
        df, ss = directions[term].shape[1], fit.model.ss(directions[term])
        errors = [*filter(None, stricter(term))] if testable else []
        if testable and not any(error.df_per_direction for error in errors):
            errors.insert(0, noise.errors[0])
        tests = ((*error.test(ss, directions[term]), error.df_for(df)) for error in errors)
        f, p, error_df = max(tests, key=lambda test: test[1], default=(np.nan,) * 3)
        p_nested = None
        if testable and (inner := _nested_in(term, fit)) and squares.get(inner):
            p_nested = f_tail(squares[term] / squares[inner], df, directions[inner].shape[1])
        share = ss / (ss + fit.rss) if fit.rss else None
        rows.append(
            AnovaRow(label, df, ss, finite(f), finite(p), share, p_nested, finite(error_df))
        )
    return Anova(
        terms=tuple(rows),
        residual=Residual(fit.df, fit.rss),
        ss_type=ss_type,
        total_ss=fit.cells.total_ss,
        lack_of_fit=lack_of_fit(fit),
        variance_components=_variance_components(fit, squares),
    )


def term_directions(fit: Fit, ss_type: int) -> dict[Term, Floats]:
    """Return the directions of each term's test, leaving out redundant terms."""
    if ss_type != 1:
        fit = without_redundant(fit)
    if ss_type == 3 and not fit.full_rank and not fit.cells.space.parents:
        raise DoeError(
            "type III sums of squares have no agreed meaning where a combination of levels is "
            "missing, as it is here. Use --ss 2."
        )
    parts = {term: set(powers(term)) for term in fit.terms}

    def ignored(term: Term, place: int) -> list[Term]:
        if ss_type == 1:
            return list(fit.terms[place + 1 :])
        return [other for other in fit.terms if ss_type == 2 and parts[term] < parts[other]]

    return {term: fit.explained_by([term], ignored(term, i)) for i, term in enumerate(fit.terms)}


def without_redundant(fit: Fit) -> Fit:
    redundant = redundant_terms(fit)
    return fit.model.fit(term for term in fit.terms if term not in redundant) if redundant else fit


def redundant_terms(fit: Fit) -> list[Term]:
    """The terms that add no direction to those before them, taking simple terms first."""
    if fit.full_rank:
        return []
    basis, redundant = fit.model.fit([]).basis, []
    for term in sorted(fit.terms, key=len):
        new = fit.model.directions([term], beyond=basis)
        basis = np.hstack([basis, new])
        if not new.shape[1]:
            redundant.append(term)
    return redundant


def _variance_components(fit: Fit, squares: dict[Term, float]) -> dict[str, float] | None:
    """From the expected mean squares, where the model is `batch, batch:cask` and no more."""
    cells = fit.cells
    if len(squares) != 2 or len(fit.terms) != 2 or fit.df == 0 or np.ptp(cells.counts):
        return None
    outer, inner = fit.terms
    sizes = np.unique(cells.coded[:, outer[0]], return_counts=True)[1] * cells.counts[0]
    if _nested_in(outer, fit) != inner or np.ptp(sizes):
        return None
    error = fit.rss / fit.df
    return {
        term_label(cells.space, outer): max(squares[outer] - squares[inner], 0) / float(sizes[0]),
        term_label(cells.space, inner): max(squares[inner] - error, 0) / float(cells.counts[0]),
        "residual": error,
    }


def _nested_in(term: Term, fit: Fit) -> Term | None:
    """For `batch`, the term `batch:cask`, where `cask` is not a term by itself."""
    for other in fit.terms if len(term) == 1 else ():
        inner = tuple(column for column in other if column not in term)
        within = len(inner) == 1 and len(other) == len(term) + 1
        if within and inner not in fit.terms and set(other) <= fit.model.coding.by_level:
            return other
    return None
