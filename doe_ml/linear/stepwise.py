"""Choosing curvature and interactions where a design cannot fit them all.

Main effects always stay. Any other term must beat a threshold that shares the 5% among all the
candidates, with more of it for those that are likely beforehand: squares, and interactions of
factors that matter by themselves. A factor's p-value pays for that search by the same weights.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from doe_ml.designs.quality.allowances import TERM_WEIGHTS
from doe_ml.linear.distributions import ALPHA, STRICT_ALPHA
from doe_ml.linear.error_terms import ENOUGH_DF
from doe_ml.linear.fit import Fit, LinearModel
from doe_ml.linear.point_residuals import spare_df
from doe_ml.study.domains import Floats
from doe_ml.study.terms import Term

LEAST_SPARE_DF = 2

Test = Callable[[Floats], float]  # from directions to their p-value


def select_terms(model: LinearModel, crossed: bool) -> Fit:
    """Select among the model's terms stepwise, and return the fit."""

    def spare(fit: Fit) -> float:
        return fit.df if crossed else spare_df(fit)

    mains = [term for term in model.terms if len(term) == 1]
    squares = [term for term in model.terms if len(term) == 2 and len(set(term)) == 1]
    # Curvatures left in the residual hide one another, so start with all where there is room.
    fit = model.fit(mains + squares)
    if not fit.full_rank or spare(fit) <= ENOUGH_DF:
        fit = model.fit(mains)

    seen = set()
    while frozenset(fit.terms) not in seen:
        seen.add(frozenset(fit.terms))
        own_p = dict(zip(fit.terms, _p_to_leave(fit), strict=True))
        threshold = _thresholds(model, _established(own_p, model))
        outside = [term for term in model.terms if term not in own_p]
        entering = _p_to_enter(fit, outside) / [threshold[term] for term in outside]
        wider = (model.fit([*fit.terms, outside[i]]) for i in entering.argsort() if entering[i] < 1)
        # Some df must stay, or the last terms would soak up whatever the model misses.
        least = min(LEAST_SPARE_DF, spare(fit) - 1e-3)
        leaving = {term: p / threshold[term] for term, p in own_p.items() if len(term) > 1}
        if found := next((one for one in wider if spare(one) >= least), None):
            fit = found
        elif leaving and max(leaving.values()) > 1:
            worst = max(leaving, key=leaving.__getitem__)
            fit = model.fit(term for term in fit.terms if term != worst)
    chosen = {_likeliest_alias(fit, term) for term in fit.terms}
    return model.fit(term for term in model.terms if term in chosen)


def _likeliest_alias(fit: Fit, term: Term) -> Term:
    """Of interactions that share a column, the one with most factors that matter by themselves.

    One may have entered while it still hid those main effects.
    """
    rivals = [one for one in fit.model.terms if len(set(one)) > 1 and one not in fit.terms]
    if len(set(term)) < 2 or not (aliases := full_aliases(fit, term, rivals)):
        return term
    established, width = established_columns(fit), fit.model.coding.width
    alike = [term, *(one for one in aliases if width(one) == width(term))]
    return max(alike, key=lambda one: len(established & {*one}))


def established_columns(fit: Fit) -> set[int]:
    """Return the factors with a main effect or a power that is significant at `STRICT_ALPHA`."""
    return _established(dict(zip(fit.terms, _p_to_leave(fit), strict=True)), fit.model)


def selected_p(fit: Fit, test: Test, columns: set[int], established: set[int]) -> float:
    """Return a factor's p-value after selection, by weighted Bonferroni over its terms."""
    weights = _weights(fit.model.terms, columns, established)
    adjusted = []
    for term in filter(weights.__contains__, fit.terms):
        directions = fit.explained_by([term])
        p = test(directions) / weights[term]
        if p < ALPHA:
            p = max(p, _p_beside_alias(fit, test, term, columns, established))
        adjusted.append(p)
    return min(np.nanmin(adjusted), 1.0) if np.isfinite(adjusted).any() else np.nan


def _p_beside_alias(
    fit: Fit, test: Test, term: Term, columns: set[int], established: set[int]
) -> float:
    """Test a term beside the most correlated candidate that lacks its factor."""
    model = fit.model
    rivals = [t for t in model.terms if t not in fit.terms and not columns & set(t)]
    rest = model.fit(other for other in fit.terms if other != term)
    if len(term) == 1:
        if any(_shows_effects(fit, test, rival) for rival in full_aliases(fit, term, rivals)):
            # Where a = b:c, also b = a:c. Whatever their sizes, any one may be the interaction.
            return 1.0
        # Otherwise a main effect is the simpler story, and yields only to stronger factors' terms.
        strength = {c: model.ss(fit.explained_by([(c,)])) for c in {*established, *term}}
        rivals = [r for r in rivals if min(strength.get(c, 0) for c in r) > strength[term[0]]]
    if not rivals:
        return 0.0
    nearest = rivals[np.argmax(_gains(rest, rivals, rest.added_by([term]))[0])]
    directions = model.directions([term], np.hstack([rest.basis, rest.added_by([nearest])]))
    # A full alias defeats an interaction; but in a saturated design, every main effect has one.
    return test(directions) if directions.shape[1] else float(len(term) > 1)


def full_aliases(fit: Fit, term: Term, others: Sequence[Term]) -> list[Term]:
    """Return those of the other terms that the design cannot tell from this one at all."""
    left = np.linalg.norm(fit.model.fit([term]).remainder(fit.model.design), axis=0)
    return [other for other in others if left[fit.model.columns([other])].max() < 1e-6]


def _shows_effects(fit: Fit, test: Test, term: Term) -> bool:
    """Whether each factor of a term has a significant main effect."""
    return all(test(fit.explained_by([(column,)])) < ALPHA for column in set(term))


def _weights(terms: Sequence[Term], columns: set[int], established: set[int]) -> dict[Term, float]:
    """How the allowance of the factor in `columns` is split among its terms."""

    def kind(term: Term) -> str:
        if partners := set(term) - columns:
            return "likely" if partners <= established else "unlikely"
        return ("main", "square", "cube")[len(term) - 1]

    kinds = {term: kind(term) for term in terms if not columns.isdisjoint(term)}
    counts = {name: list(kinds.values()).count(name) for name in set(kinds.values())}
    total = sum(TERM_WEIGHTS[name] for name in counts)
    return {term: TERM_WEIGHTS[name] / total / counts[name] for term, name in kinds.items()}


def _thresholds(model: LinearModel, established: set[int]) -> dict[Term, float]:
    """The p-value below which each term enters."""
    factors = model.cells.factors
    thresholds = dict.fromkeys(model.terms, 1.0)
    for column in set(range(factors)) - established:
        for term, weight in _weights(model.terms, {column}, established).items():
            thresholds[term] = min(thresholds[term], ALPHA * weight / factors)
    # A term among established factors cannot raise a false alarm; it only clears the residual.
    harmless = [term for term in model.terms if len(term) > 1 and set(term) <= established]
    return thresholds | dict.fromkeys(harmless, ALPHA / (1 + len(harmless)))


def _established(own_p: dict[Term, float], model: LinearModel) -> set[int]:
    clear = {t[0] for t, p in own_p.items() if len(set(t)) == 1 and p < STRICT_ALPHA}
    return clear & set(range(model.cells.factors))


def _p_to_leave(fit: Fit) -> Floats:
    if fit.full_rank and fit.rank == 1 + len(fit.terms):
        gains = (fit.coefficients**2 / np.sum(fit.estimators() ** 2, axis=0))[1:]
        widths = np.ones(len(gains))
    else:
        directions = [fit.explained_by([term]) for term in fit.terms]
        gains = np.array([fit.model.ss(one) for one in directions])
        widths = np.array([one.shape[1] for one in directions], dtype=float)
    return _p(fit, gains, widths, np.full(len(gains), fit.rss), np.full(len(gains), fit.df))


def _p_to_enter(fit: Fit, terms: Sequence[Term]) -> Floats:
    gains, widths = _gains(fit, terms, fit.unexplained[:, None])
    return _p(fit, gains, widths, fit.rss - gains, fit.df - widths)


def _gains(fit: Fit, terms: Sequence[Term], targets: Floats) -> tuple[Floats, Floats]:
    """How much of the targets each term would add to the fit, and on how many df."""
    model = fit.model
    gains, widths = np.zeros((2, len(terms)))
    columns = [model.columns([term]) for term in terms]
    single = [index for index, its in enumerate(columns) if len(its) == 1]
    new = fit.remainder(model.design[:, [columns[index][0] for index in single]])
    lengths = np.sum(new**2, axis=0)
    widths[single] = lengths > 1e-12
    gains[single] = np.sum((targets.T @ new) ** 2, axis=0) / np.maximum(lengths, 1e-12)
    for index in set(range(len(terms))) - set(single):
        directions = fit.added_by([terms[index]])
        gains[index], widths[index] = np.sum((targets.T @ directions) ** 2), directions.shape[1]
    return gains * (widths > 0), widths


def _p(fit: Fit, gains: Floats, widths: Floats, rss: Floats, df: Floats) -> Floats:
    """F tests against the residual, or against the lack of fit where that is clearly larger."""
    pure, rounding = fit.cells.pure_error, fit.cells.rounding + 1e-12 * (rss + gains)
    lack, lack_df = rss - pure.ss, df - pure.df
    with np.errstate(divide="ignore", invalid="ignore"):
        lacking = special.fdtrc(lack_df, pure.df, lack / lack_df / pure.ss * pure.df) < ALPHA
        error_df = np.where(lacking, lack_df, df)
        error = np.maximum(np.where(lacking, lack, rss), rounding) / error_df
        p = special.fdtrc(widths, error_df, gains / widths / error)
    return np.where(np.isnan(p) | (gains <= rounding), 1.0, p)
