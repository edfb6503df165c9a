"""Choosing the terms: the full model where the design has the df, a selection otherwise."""

from collections.abc import Sequence
from math import comb

import numpy as np

from doe_ml.designs.quality.allowances import wanted_error_df
from doe_ml.linear.anova import redundant_terms
from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import STRICT_ALPHA, f_tail
from doe_ml.linear.error_terms import ENOUGH_DF, lack_of_fit
from doe_ml.linear.fit import MAX_COLUMNS, Fit, LinearModel
from doe_ml.linear.model import Modelled, is_crossed
from doe_ml.linear.point_residuals import spare_df
from doe_ml.linear.stepwise import select_terms
from doe_ml.study.domains import Ordered
from doe_ml.study.space import distinct_rows
from doe_ml.study.terms import MAX_POWER, Coding, Term, parse_terms

HIGHER_ORDER_COLUMNS = 500
HIGHER_ORDER_WORK = 2e9  # cells x columns^2: a fraction of a second
CANDIDATE_COLUMNS = 1000


def given_model(cells: Cells, texts: Sequence[str]) -> Modelled:
    """Fit the blocks and exactly the terms that the user gave."""
    terms = [term for term in parse_terms(cells.space, texts) if term not in cells.blocks]
    model = LinearModel(cells, Coding(cells.space, cells.coded), cells.blocks + terms)
    return Modelled(model.fit(), given=True)


def choose_model(cells: Cells) -> Modelled:
    """Fit the full second-order model if the design has the df for it, or else select terms."""
    factors = cells.space.factors
    listed = [
        column
        for column in range(cells.factors)
        if isinstance(domain := factors[column].domain, Ordered) and len(domain.levels) > 2
    ]
    # Listed numbers get an effect for each level where there is room, and a curve where not.
    for by_level in [listed, []] if listed else [[]]:
        coding = Coding(cells.space, cells.coded, by_level)
        terms = cells.blocks + _terms(cells, coding, 1) + _terms(cells, coding, 2)
        if _width(coding, terms) > min(MAX_COLUMNS, CANDIDATE_COLUMNS + cells.replicates):
            continue
        fit = LinearModel(cells, coding, terms).fit()
        if _is_one_at_a_time(fit):
            own = [term for term in terms if len(set(term)) == 1]
            return Modelled(LinearModel(cells, coding, own).fit(), one_at_a_time=True)
        if _has_room(fit) and _is_unaliased(fit):
            return Modelled(_with_higher_orders(fit))
    return Modelled(select_terms(_candidates(cells, coding), is_crossed(cells)), selected=True)


def _terms(cells: Cells, coding: Coding, order: int) -> list[Term]:
    return coding.terms(order, range(cells.factors))


def _width(coding: Coding, terms: Sequence[Term]) -> int:
    return 1 + sum(map(coding.width, terms))


def _has_room(fit: Fit) -> bool:
    """Whether enough df are left for tests of whole factors to have power."""
    cells = fit.cells
    wanted = wanted_error_df(fit.rank)
    if is_crossed(cells) or _is_unbiased(fit):
        # Without noise, such a design shows each effect exactly.
        return cells.repeats_are_identical or fit.df >= wanted
    # Only distinct points, not replicates, give df for lack of fit.
    return fit.df - cells.pure_error.df >= wanted and spare_df(fit) >= ENOUGH_DF


def _is_one_at_a_time(fit: Fit) -> bool:
    cells, levels = fit.cells, fit.model.coding.levels[: fit.cells.factors]
    moves = sum(max(len(tried) - 1, 0) for tried in levels)
    has_pairs = any(len(set(term)) > 1 for term in fit.terms)
    return has_pairs and len(cells.points) == 1 + moves and _is_unaliased(fit)


def _is_unbiased(fit: Fit) -> bool:
    """Whether the model, without any one factor, still fits every function of the others.

    So it is with one factor at a time, and with a small factorial that has an empty cell.
    """
    cells = fit.cells
    fixed = fit.model.fit(cells.blocks).rank - 1
    if len(cells.points) > 4 * fit.rank:
        return False
    return all(
        fit.model.fit(term for term in fit.terms if column not in term).rank - fixed
        == len(distinct_rows(np.delete(cells.points, column, axis=1))[0])
        for column in range(cells.factors)
        if column not in cells.space.parents
    )


def _is_unaliased(fit: Fit) -> bool:
    """Whether each inestimable term is aliased only with terms of its own factors."""
    if fit.full_rank:
        return True
    for term in redundant_terms(fit):
        related = set(term).union(*(fit.cells.space.ancestors[column] for column in term))
        own = [t for t in fit.terms if t != term and (set(t) <= related or t in fit.cells.blocks)]
        if len(term) == 1 or fit.model.fit(own).added_by([term]).shape[1]:
            return False
    return True


def _with_higher_orders(fit: Fit) -> Fit:
    """Add each higher order of terms while its F test is significant."""
    cells, coding = fit.cells, fit.model.coding
    for order in range(3, MAX_POWER + 1):
        if fit.rss == 0 or comb(cells.factors, order) > HIGHER_ORDER_COLUMNS:
            break
        lack = lack_of_fit(fit)
        if lack and lack.p and lack.p > STRICT_ALPHA and lack.pure_error_df >= lack.df:
            break  # no lack of fit, so spare the wider fit
        terms = [*fit.terms, *_terms(cells, coding, order)]
        width = _width(coding, terms)
        if width > HIGHER_ORDER_COLUMNS or len(cells.coded) * width**2 > HIGHER_ORDER_WORK:
            break
        wider = LinearModel(cells, coding, terms).fit()
        added = fit.df - wider.df
        if added == 0 or not _has_room(wider) or not _is_unaliased(wider):
            break
        if wider.rss > 0 and not cells.pure_error.df and wider.df < wider.rank / 2:
            break  # without replicates, the highest orders must serve as error
        if wider.rss > 0 and not cells.repeats_are_identical:
            f = (fit.rss - wider.rss) / added / (wider.rss / wider.df)
            if f_tail(f, added, wider.df) > STRICT_ALPHA:
                break
        fit = wider
    return fit


def _candidates(cells: Cells, coding: Coding) -> LinearModel:
    """Main effects, curvature, and as many interactions of the strongest factors as fit."""
    mains = _terms(cells, coding, 1)
    second = _terms(cells, coding, 2)
    squares = [term for term in second if term[0] == term[1]]
    pairs = [term for term in second if term[0] != term[1]]
    cubes = [(column,) * 3 for column, _ in squares if len(coding.levels[column]) > 3]
    base = cells.blocks + mains + squares + cubes
    if _width(coding, pairs) > CANDIDATE_COLUMNS:
        fit = LinearModel(cells, coding, base).fit(cells.blocks + mains)
        strength = {t[0]: fit.model.ss(fit.explained_by([t])) / coding.width(t) for t in mains}
        pairs.sort(key=lambda pair: -strength[pair[0]] * strength[pair[1]] / coding.width(pair))
        room = min(CANDIDATE_COLUMNS // 2, MAX_COLUMNS - _width(coding, base))
        pairs = sorted(pairs[: np.searchsorted(np.cumsum([*map(coding.width, pairs)]), room)])
    return LinearModel(cells, coding, cells.blocks + mains + pairs + squares + cubes)
