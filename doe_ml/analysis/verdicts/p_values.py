"""For each factor, one p-value for the hypothesis that it does nothing at all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from doe_ml.designs.quality.allowances import (
    MAIN_WEIGHT,
    OVERLAP_ALLOWANCE,
    SIDE_WEIGHT,
    SQUARE_WEIGHT,
)
from doe_ml.linear.cells import Cells
from doe_ml.linear.error_terms import (
    ENOUGH_DF,
    ErrorTerm,
    Noise,
    interaction_error,
    lenth_noise,
    sandwich_error,
    textbook_noise,
)
from doe_ml.linear.fit import Fit
from doe_ml.linear.model import Modelled
from doe_ml.linear.point_residuals import MOST_POINTS, PointResiduals
from doe_ml.linear.stepwise import Test, established_columns, selected_p
from doe_ml.study.domains import Floats
from doe_ml.study.space import distinct_rows

QUIET_P = 0.5  # above it, a factor's further terms are smaller than noise usually makes them


def factor_p(modelled: Modelled) -> Floats:
    """Return each named factor's p-value before Holm's adjustment, or NaN without a test."""
    fit, cells = modelled.fit, modelled.fit.cells
    names = dict.fromkeys(factor.name for factor in cells.space.factors[: cells.factors])
    groups = [set(cells.space.columns(name)) for name in names]
    errors = _robust_errors(modelled)
    established = established_columns(fit) if modelled.selected else set()
    folded = _foldover_test(modelled)
    found = []
    for columns in groups:
        test = _test(modelled, columns, errors)
        if modelled.selected:
            p = selected_p(fit, test, columns, established)
        elif modelled.noise.kind == "paired":
            p = _stratified_p(modelled.fit, test, columns)
        else:
            p = _whole_factor_p(modelled, test, columns)
        sides = [folded(columns)]
        if not (modelled.given or modelled.crossed or modelled.block_error):
            sides.append(_matched_p(cells, columns))
        found.append(_weighted_bonferroni(p, [(side, SIDE_WEIGHT) for side in sides]))
    return np.minimum(found, 1.0)


def _whole_factor_p(modelled: Modelled, test: Test, columns: set[int]) -> float:
    """The F test of all the factor's terms. In doe's own model a part of the allowance goes to
    its main effect and its square, which many idle interactions would drown."""
    fit = modelled.fit
    own = [term for term in fit.terms if columns & set(term)]
    whole = test(fit.explained_by(own))
    if modelled.given or len(own) < 2:
        return whole
    parts = []
    for power, weight in ((1, MAIN_WEIGHT), (2, SQUARE_WEIGHT)):
        if terms := [term for term in own if term == (term[0],) * power]:
            ignoring = [term for term in own if term not in terms and len(term) >= power]
            parts.append((test(fit.explained_by(terms, ignoring)), weight))
    return _weighted_bonferroni(whole, parts)


def _stratified_p(fit: Fit, test: Test, columns: set[int]) -> float:
    """Join the tests of the main effect and of the further terms, which have different errors.

    Where the further terms are quiet, this is the main effect's p-value, as in the ANOVA table.
    Otherwise the two share the allowance. The tests are independent, so the choice costs only the
    division by `QUIET_P`, which makes the second p-value uniform given that it was used.
    """
    own = [term for term in fit.terms if columns & set(term)]
    further = [term for term in own if len(term) > 1]
    main = test(fit.explained_by([term for term in own if len(term) == 1], further))
    rest = test(fit.explained_by(further))
    squares = [term for term in further if term == (term[0],) * 2]
    if 0 < len(squares) < len(further):
        square = test(fit.explained_by(squares, [t for t in further if t not in squares]))
        rest = _weighted_bonferroni(rest, [(square, 0.5)])
    if np.isnan(main):
        return rest
    return 2 * min(main, rest / QUIET_P) if rest < QUIET_P else main


def _weighted_bonferroni(p: float, others: list[tuple[float, float]]) -> float:
    """`others` are p-values with their weights, and `p` has the rest. NaN is a test not made."""
    made = [(other, weight) for other, weight in others if np.isfinite(other)]
    least = min((other / weight for other, weight in made), default=np.nan)
    return float(np.fmin(p / (1 - sum(weight for _, weight in made)), least))


def _robust_errors(modelled: Modelled) -> tuple[ErrorTerm, ...]:
    """Return the error terms that allow for unequal variances."""
    noise = modelled.noise
    if noise.kind == "paired":
        return (replace(noise.errors[0], huynh_feldt=True),)
    if noise.kind == "resplit":
        errors = (interaction_error(modelled.fit, _overlap(modelled.fit.cells)), *noise.errors[1:])
        return tuple(replace(error, huynh_feldt=True) for error in errors)
    if noise.kind != "residual" or modelled.given:
        return ()
    # A term's own noise over the seeds counts where it is larger, though with the pooled df.
    own = modelled.own_error and replace(
        modelled.own_error, df=modelled.fit.df, df_per_direction=False
    )
    return tuple(filter(None, (sandwich_error(modelled.fit), own)))


def _overlap(cells: Cells) -> float:
    return OVERLAP_ALLOWANCE * (cells.overlap or 0)


def _test(modelled: Modelled, columns: set[int], errors: tuple[ErrorTerm, ...]) -> Test:
    """The p-value of any directions of one factor, against every error that applies to it."""
    fit, misfit = modelled.fit, modelled.misfit
    branch = np.isfinite(fit.cells.points[:, list(columns)]).sum(axis=1) > 0
    missed = misfit.error(branch) if misfit else None
    noise = Noise(modelled.noise.kind, (*modelled.noise.errors, *filter(None, (*errors, missed))))
    leave_one_out = not modelled.crossed and len(branch) <= MOST_POINTS

    def test(directions: Floats) -> float:
        p = noise.p(fit, directions)
        if misfit and missed and leave_one_out and np.isfinite(p):
            return max(p, misfit.p_without_one(directions, branch, missed))
        return p

    return test


def _foldover_test(modelled: Modelled) -> Callable[[set[int]], float]:
    """Test the main effects that are orthogonal to all other candidate terms, as in a foldover."""
    model = modelled.fit.model
    if not modelled.selected:
        return lambda columns: np.nan
    everything, mains = model.fit(), model.fit(term for term in model.terms if len(term) == 1)
    noise = textbook_noise(everything)
    if everything.df < ENOUGH_DF and not model.cells.pure_error.df:
        noise = lenth_noise(mains)
    elif modelled.noise.kind == "paired":
        noise = modelled.noise
    elif everything.df < ENOUGH_DF or noise.kind not in ("residual", "resplit"):
        return lambda columns: np.nan
    else:
        own = (
            interaction_error(everything, _overlap(model.cells))
            if noise.kind == "resplit"
            else None
        )
        missed = PointResiduals(everything).error(np.ones(len(model.cells.points), dtype=bool))
        noise = Noise(noise.kind, tuple(filter(None, (*noise.errors, own, missed))))

    def test(columns: set[int]) -> float:
        directions = mains.explained_by([term for term in mains.terms if term[0] in columns])
        others = model.columns(term for term in model.terms if not columns & set(term))
        clear = np.abs(directions.T @ model.design[:, others]).max(initial=0) < 1e-6
        return noise.p(everything, directions) if clear else np.nan

    return test


def _matched_p(cells: Cells, columns: set[int]) -> float:
    """Compare replicated points that differ in this factor alone, without a model."""
    splits, points = cells.replicates, cells.points[:, : cells.factors]
    if (
        splits < 2
        or len(points) * splits > 4 * len(cells.coded)
        or columns & {*cells.space.parents}
    ):
        return np.nan
    table = np.full((len(points), splits), np.nan)
    table[cells.point, cells.replicate] = cells.means
    complete = ~np.isnan(table).any(axis=1)
    first, match = distinct_rows(np.delete(points, list(columns), axis=1)[complete])
    table, df = table[complete], len(match) - len(first)
    if df == 0:
        return np.nan
    totals = np.zeros((len(first), splits))
    np.add.at(totals, match, table)
    gaps = table - (totals / np.bincount(match)[:, None])[match]
    ss, spread = splits * float(np.sum(gaps.mean(axis=1) ** 2)), gaps - gaps.mean(axis=1)[:, None]
    if np.sum(spread**2) <= cells.rounding:
        return float(ss <= cells.rounding or not cells.repeats_are_identical)
    error = ErrorTerm(
        1 + splits * _overlap(cells), splits - 1, df_per_direction=True, huynh_feldt=True
    )
    return error.test_against(ss, df, error.variance * spread.T @ spread / (splits - 1))[1]
