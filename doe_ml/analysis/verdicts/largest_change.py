"""What happens to the fitted response when one factor moves and the others stay."""

from dataclasses import dataclass
from functools import reduce
from itertools import count, islice
from math import isqrt

import numpy as np

from doe_ml.analysis.effects.shares import Shares
from doe_ml.linear.anova import without_redundant
from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import t_critical
from doe_ml.linear.error_terms import Noise
from doe_ml.linear.fit import NULL_TOLERANCE, Fit
from doe_ml.linear.model import Modelled
from doe_ml.study.domains import Floats
from doe_ml.study.space import Space, distinct_rows
from doe_ml.study.terms import Coding, Term

MOST_POINTS = 512  # of the design, at which each factor is moved
MOST_STOPS = 7  # along a numeric factor
_MOST_VALUES = 4_000_000


@dataclass(frozen=True)
class Change:
    """The largest change that a factor causes, at any tried setting of the others."""

    size: float  # NaN where no change can be estimated
    se: float  # the largest among the changes; NaN where the noise is unknown
    bound: float  # 97.5% upper limit; infinite where some change cannot be estimated


def stops(coding: Coding, column: int) -> Floats:
    """The coded levels at which a factor is looked at."""
    levels = coding.levels[column]
    if column in coding.by_level or len(levels) <= MOST_STOPS:
        return levels
    return np.linspace(levels[0], levels[-1], MOST_STOPS)


def sample_points(cells: Cells, most: int = MOST_POINTS) -> Floats:
    if len(cells.points) <= most:
        return cells.points
    return cells.points[np.random.default_rng(0).choice(len(cells.points), most, replace=False)]


def largest_change(fit: Fit, noise: Noise, column: int) -> Change:
    space, levels = fit.cells.space, stops(fit.model.coding, column)
    terms = [term for term in fit.terms if column in term]
    positions = fit.positions(terms)
    if len(levels) < 2 or not positions:
        return Change(np.nan, np.nan, np.inf)
    most = max(1, _MOST_VALUES // (len(levels) * max(len(levels), len(positions))))
    points = sample_points(fit.cells, min(most, MOST_POINTS))
    if np.isnan(points[:, column]).all():
        points = fit.cells.points[~np.isnan(fit.cells.points[:, column])][:most]
    moved = _moved(space, points[~np.isnan(points[:, column])], column, levels)
    flat = moved.reshape(-1, moved.shape[2])
    legal = space.legal(flat).reshape(moved.shape[:2])
    wanted = legal[:, :, None] & legal[:, None, :] & ~np.eye(len(levels), dtype=bool)
    rows = fit.model.matrix(terms, flat)[:, 1:].reshape(*moved.shape[:2], -1)
    complete = True
    if not fit.full_rank:
        blind = fit.null_part(rows.reshape(len(flat), -1), positions).reshape(*legal.shape, -1)
        known = _distances(blind @ blind.transpose(0, 2, 1)) < NULL_TOLERANCE
        complete, wanted = bool(known[wanted].all()), wanted & known
    if not wanted.any():
        return Change(np.nan, np.nan, np.inf)
    predictions = rows @ fit.coefficients[positions]
    sizes = np.abs(predictions[:, :, None] - predictions[:, None, :])[wanted]
    sizes[sizes**2 <= fit.cells.rounding] = 0
    se, bound = (0.0, sizes.max()) if noise.kind == "zero" else (np.nan, np.nan)
    for error in noise.errors:
        products = rows @ error.covariance(fit.estimators(positions)) @ rows.transpose(0, 2, 1)
        errors = _distances(products)[wanted]
        errors[errors**2 < 1e-12 * error.variance] = 0
        se = np.fmax(se, errors.max())
        bound = np.fmax(bound, np.max(sizes + t_critical(error.df) * errors))
    return Change(
        float(sizes.max()), float(se), float(bound) if complete and bound >= 0 else np.inf
    )


def even_points(modelled: Modelled) -> Floats:
    """Points of the design's levels at which the factors vary independently, as shares need."""
    cells, levels = modelled.fit.cells, modelled.fit.model.coding.levels
    if modelled.crossed and len(cells.points) <= 4 * MOST_POINTS:
        return cells.points
    # A Kronecker sequence: random points would put an error of some 4% on every share.
    primes = (n for n in count(2) if all(n % k for k in range(2, isqrt(n) + 1)))
    unit = np.outer(np.arange(2 * MOST_POINTS), np.sqrt([*islice(primes, len(levels))])) % 1
    points = np.full(unit.shape, np.nan)
    for column, tried in enumerate(levels[: cells.factors]):
        if len(tried):
            points[:, column] = tried[(unit[:, column] * len(tried)).astype(np.intp)]
    points = cells.space.mask(points)
    points = points[cells.space.legal(points)]
    return points if len(points) > 30 else sample_points(cells)


def shares(fit: Fit, points: Floats) -> Shares:
    """Each column's total effect as a part of the variance over `points`, branches alike."""
    fit = without_redundant(fit)
    cells, space = fit.cells, fit.cells.space
    known = fit.estimable(fit.matrix(points))
    points = points[known] if known.any() else sample_points(cells)
    weights = _branch_weights(space, points)
    forms = {}
    for column in range(cells.factors if cells.total_ss else 0):
        terms = [term for term in fit.terms if column in term]
        present = ~np.isnan(points[:, column])
        levels = np.unique(points[present, column])
        if not terms or not present.any():
            continue
        if column not in fit.model.coding.by_level and len(levels) > MOST_STOPS:
            levels = np.quantile(
                points[present, column], (np.arange(MOST_STOPS) + 0.5) / MOST_STOPS
            )
        pieces = np.array_split(np.flatnonzero(present), min(1 + len(levels) // 20, present.sum()))
        forms[column] = reduce(
            np.add,
            (
                _spread(fit, terms, _moved(space, points[i], column, levels), weights[i])
                for i in pieces
            ),
        )
    return Shares(fit, fit.matrix(points), weights, forms)


def _spread(fit: Fit, terms: list[Term], moved: Floats, weights: Floats) -> Floats:
    """The mean variance over the levels, as a form in the coefficients, without empty cells."""
    flat = moved.reshape(-1, moved.shape[2])
    known = np.ones(len(flat)) if fit.full_rank else fit.estimable(fit.matrix(flat))
    mass = known.reshape(moved.shape[:2])
    mass = mass / np.maximum(mass.sum(axis=1, keepdims=True), 1)
    rows = fit.model.matrix(terms, flat)[:, 1:].T.reshape(-1, *mass.shape)
    rows -= np.einsum("cpl,pl->cp", rows, mass)[:, :, None]
    rows *= np.sqrt(weights[:, None] * mass)
    rows = rows.reshape(len(rows), -1)
    return rows @ rows.T


def _distances(products: Floats) -> Floats:
    """Between each pair of vectors, from their inner products in the last two axes."""
    own = np.diagonal(products, axis1=1, axis2=2)
    return np.sqrt(np.maximum(own[:, :, None] + own[:, None, :] - 2 * products, 0))


def _moved(space: Space, points: Floats, column: int, levels: Floats) -> Floats:
    """Each point at each level, averaged over the factor's children. (points, levels, columns)"""
    moved = np.repeat(points[:, None], len(levels), axis=1)
    moved[:, :, column] = levels
    moved[:, :, space.descendants(column)] = np.nan
    return moved


def _branch_weights(space: Space, points: Floats) -> Floats:
    first, branch = distinct_rows(points[:, list(space.parents)])
    weights = np.ones(len(first))
    for parent in space.parents:
        levels = points[first, parent]
        present = ~np.isnan(levels)
        weights[present] /= max(len(np.unique(levels[present])), 1)
    weights = (weights / np.bincount(branch))[branch]
    return np.asarray(weights / weights.sum())
