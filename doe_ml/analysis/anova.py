"""The ANOVA table, with sums of squares of type I, II or III."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from doe_ml.analysis.distributions import f_tail, finite
from doe_ml.analysis.linear import Fit
from doe_ml.analysis.noise import LackOfFit, Noise, lack_of_fit
from doe_ml.errors import DoeError
from doe_ml.study.domains import Floats
from doe_ml.study.terms import Term, term_label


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


def anova(fit: Fit, noise: Noise, ss_type: int = 2) -> Anova:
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
        f, p = noise.errors[0].test(ss, directions[term]) if testable else (np.nan, np.nan)
        p_nested = None
        if testable and (inner := _nested_in(term, fit)) and squares.get(inner):
            p_nested = f_tail(squares[term] / squares[inner], df, directions[inner].shape[1])
        share = ss / (ss + fit.rss) if fit.rss else None
        rows.append(AnovaRow(label, df, ss, finite(f), finite(p), share, p_nested))
    residual = Residual(fit.df, fit.rss)
    return Anova(tuple(rows), residual, ss_type, fit.cells.total_ss, lack_of_fit(fit))


def term_directions(fit: Fit, ss_type: int) -> dict[Term, Floats]:
    """What each term is tested on. A term that adds nothing to simpler ones is left out."""
    if ss_type != 1 and not fit.full_rank:
        redundant = redundant_terms(fit)
        fit = fit.model.fit(term for term in fit.terms if term not in redundant)
    if ss_type == 3 and not fit.full_rank and not fit.cells.space.parents:
        raise DoeError(
            "type III sums of squares have no agreed meaning where a combination of levels is "
            "missing, as it is here. Use --ss 2."
        )
    parts = {term: set(Counter(term).items()) for term in fit.terms}

    def ignored(term: Term, place: int) -> list[Term]:
        if ss_type == 1:
            return list(fit.terms[place + 1 :])
        return [other for other in fit.terms if ss_type == 2 and parts[term] < parts[other]]

    return {term: fit.explained_by([term], ignored(term, i)) for i, term in enumerate(fit.terms)}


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


def _nested_in(term: Term, fit: Fit) -> Term | None:
    """For `batch`, the term `batch:cask`, where `cask` is not a term by itself."""
    for other in fit.terms:
        inner = tuple(column for column in other if column not in term)
        within = len(inner) == 1 and len(other) == len(term) + 1
        if within and inner not in fit.terms and set(other) <= fit.model.coding.by_level:
            return other
    return None
