"""The quadratic response surface that people read: near the winner, within its branch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.linear.cells import Cells, collapse
from doe_ml.linear.distributions import ALPHA, STRICT_ALPHA, f_tail, finite, t_tail
from doe_ml.linear.error_terms import ENOUGH_DF, lack_of_fit, textbook_noise
from doe_ml.linear.fit import Fit, LinearModel
from doe_ml.linear.quadratic import RIDGE_RATIO, Quadratic
from doe_ml.results.results import Results
from doe_ml.study.domains import Categories, Floats
from doe_ml.study.terms import Coding, Term, term_label

RADII = (0.25, 0.5, 0.75, 1.0)
MOST_COLUMNS = 600
MOST_LEVERAGE = 9  # a prediction with more is too far from the trials to be shown
# A quadratic misses the data if its residual is over both so many noises and so many margins.
MOST_NOISES, MOST_MARGINS = 3, 0.25


@dataclass(frozen=True)
class Coefficient:
    """In coded units."""

    term: str
    estimate: float | None
    se: float | None
    p: float | None


@dataclass(frozen=True)
class PathPoint:
    radius: float  # from the centre, in coded units
    settings: dict[str, float]
    predicted: float


@dataclass(frozen=True)
class Surface:
    nature: Literal["maximum", "minimum", "saddle"] | None  # None: it has no stationary point
    stationary: dict[str, float]  # in natural units
    predicted: float | None  # at the stationary point; outside the ranges, only with given terms
    lack_of_fit_p: float | None
    inside: bool  # whether the stationary point lies within the factors' ranges
    near_ridge: bool
    ridge_point: dict[str, float]  # on a ridge, its point nearest the centre
    factors: tuple[str, ...]
    extent: tuple[tuple[float, float], ...]  # of the fitted trials along each, in coded units
    height: float  # at the centre, with any other factors as they are in the winner
    slope: tuple[float, ...]  # there, in coded units
    eigenvalues: tuple[float, ...]
    eigenvectors: tuple[tuple[float, ...], ...]
    path: tuple[PathPoint, ...]  # the best point at each radius
    coefficients: tuple[Coefficient, ...]
    trials: int
    r2: float


def given_surface(fit: Fit, maximize: bool) -> Surface | None:
    """The user's own terms, where they make a quadratic or a plane."""
    numeric = [tuple(c for c in t if c not in fit.model.coding.by_level) for t in fit.terms]
    squares = any(len(term) == 2 and term[0] == term[1] for term in numeric)
    order = max(map(len, numeric), default=0)
    plane = order == 1 and lack_of_fit(fit) is not None
    if not (plane or (order == 2 and squares)):
        return None
    axes = sorted({column for term in numeric for column in term})
    return describe(fit, axes, np.full(fit.cells.coded.shape[1], np.nan), maximize)


def surface_near(near: NearBest, results: Results, cells: Cells) -> Surface | None:
    """Fit the winner's branch. After refinement, shrink toward it while that fits much better.

    None where the quadratic misses these trials, or predicts what the surrogate rules out.
    """
    space, verdicts = results.space, {name: one.verdict for name, one in near.verdicts.items()}
    winner = np.full(len(space.factors), np.nan)
    winner[~space.is_context] = near.winner[0]
    if space.parents:
        parents = [column for column in space.parents if space.factors[column].role != "context"]
        alike = (results.coded[:, parents] == winner[parents]) | np.isnan(winner[parents])
        results = results.take(alike.all(axis=1) & results.succeeded)
        cells = collapse(results)
    coding = Coding(cells.space, cells.coded)
    axes = [
        column
        for column, factor in enumerate(space.factors)
        if factor.numeric and factor.role == "tune" and len(coding.levels[column]) > 2
        if verdicts[factor.name] != "negligible" and not np.isnan(winner[column])
    ]
    if not axes or (fit := _fit(cells, axes)) is None:
        return None
    active = {column for column in axes if verdicts[space.factors[column].name] == "active"}
    axes = _in_play(fit, axes, active)
    if (fit := _fit(cells, axes)) is None:
        return None

    if (results.stage == "refine").any():
        results = results.take(results.succeeded)
        gaps = np.nan_to_num(np.abs(results.coded - winner))
        gaps[:, [not factor.numeric for factor in space.factors]] **= 0.001  # unlike is unlike
        moved = [column for column in range(len(winner)) if any(column in t for t in fit.terms)]
        distance = np.linalg.norm(gaps[:, moved], axis=1)
        while (size := fit.cells.rows * 2 // 3) >= 2 * fit.rank and fit.rss > 0:
            local = _fit(collapse(results.take(distance <= np.sort(distance)[size - 1])), axes)
            if local is None or _is_flat(local, axes) or not _fits_much_better(local, fit):
                break
            fit = local
    if _p(fit, [term for term in fit.terms if len(term) == 2 and {*term} <= {*axes}]) > ALPHA:
        return None  # a stationary point would be made of noise
    held = np.full(fit.cells.coded.shape[1], np.nan)
    held[: len(winner)] = winner
    surface = describe(fit, axes, held, results.maximize, most_leverage=MOST_LEVERAGE)
    residual = float(np.sqrt(fit.rss / fit.df)) if fit.df else 0.0
    misses = residual > max(MOST_NOISES * _noise(fit.cells, near), MOST_MARGINS * near.margin)
    return _borne_out(surface, near, residual) if surface and not misses else None


def describe(
    fit: Fit,
    axes: Sequence[int],
    held: Floats,
    maximize: bool,
    radii: Sequence[float] = RADII,
    most_leverage: float = np.inf,
) -> Surface | None:
    """A fit as a surface over `axes`, with other factors at `held`, or averaged where it is NaN."""
    factors = [fit.cells.space.factors[column] for column in axes]

    def points(coded: Floats) -> Floats:
        full = np.tile(held, (len(coded), 1))
        full[:, axes] = coded
        return full

    def natural(coded: Floats) -> dict[str, float]:
        return {
            factor.name: float(factor.domain.natural(value))
            for factor, value in zip(factors, coded, strict=True)
            if not isinstance(factor.domain, Categories)
        }

    probe = points(np.random.default_rng(0).uniform(-1, 1, (1, len(axes))))
    if _is_flat(fit, axes) or not fit.estimable(fit.matrix(probe)).all():
        return None
    centred = Quadratic.through(lambda x: fit.matrix(points(x)) @ fit.coefficients, len(axes))
    shape = replace(centred, height=centred.height + fit.cells.centre)
    stationary, lack = shape.stationary(1e-9), lack_of_fit(fit)
    path = np.array([(shape if maximize else -shape).highest_at(radius) for radius in radii])
    leverage = np.sum((fit.matrix(points(path)) @ fit.estimators().T) ** 2, axis=1)
    return Surface(
        nature=shape.nature,
        stationary=natural(stationary) if shape.nature else {},
        predicted=shape(stationary) if shape.nature else None,
        lack_of_fit_p=lack.p if lack else None,
        inside=bool(shape.nature and np.abs(stationary).max() <= 1 + 1e-9),
        near_ridge=shape.near_ridge,
        ridge_point=natural(shape.stationary(RIDGE_RATIO)) if shape.near_ridge else {},
        factors=tuple(factor.name for factor in factors),
        extent=tuple(
            (float(x[0]), float(x[-1])) for x in (fit.model.coding.levels[c] for c in axes)
        ),
        height=shape.height,
        slope=tuple(shape.slope.tolist()),
        eigenvalues=tuple(shape.canonical[0].tolist()),
        eigenvectors=tuple(map(tuple, shape.canonical[1].tolist())),
        path=tuple(
            PathPoint(r, natural(x), shape(x))
            for r, x, reach in zip(radii, path, leverage, strict=True)
            if reach <= most_leverage
        ),
        coefficients=_coefficients(fit, axes),
        trials=fit.cells.rows,
        r2=1 - fit.rss / fit.cells.total_ss,
    )


def _noise(cells: Cells, near: NearBest) -> float:
    """The standard deviation of one trial: by repeats, or else by the surrogate."""
    pure, arm = cells.pure_error, near.predictor.arm_of(near.winner)
    if pure.df >= ENOUGH_DF:
        return float(np.sqrt(pure.ss / pure.df))
    if arm.surrogate is None:
        return 0.0
    return float(arm.surrogate.noise_near_top * np.sqrt(np.median(arm.tried.trials)))


def _borne_out(surface: Surface, near: NearBest, residual: float) -> Surface | None:
    """None if a prediction passes the metric's bounds, or the surrogate's interval by a margin.

    One that passes a bound by less than the fit's `residual` standard deviation is put on it.
    """
    predictor, space = near.predictor, near.predictor.results.space.choices

    def checked(settings: dict[str, float], predicted: float) -> float | None:
        point = space.encode([space.decode(near.winner)[0] | settings])
        _, low, high = predictor.predict(point)[:, 0]
        possible = float(np.clip(predicted, *predictor.metric_bounds))
        impossible = abs(possible - predicted) > residual + 1e-6 * near.margin
        ruled_out = possible < low - near.margin or possible > high + near.margin
        return None if impossible or ruled_out else possible

    path, top = [], None
    for step in surface.path:
        if (predicted := checked(step.settings, step.predicted)) is None:
            return None
        path.append(replace(step, predicted=predicted))
    if surface.inside and (top := checked(surface.stationary, surface.predicted or 0.0)) is None:
        return None
    return replace(surface, predicted=top, path=tuple(path))


def _fit(cells: Cells, axes: Collection[int]) -> Fit | None:
    """A quadratic in `axes`, shifted and tilted by categorical factors as far as the rows allow."""
    context = [c for c, factor in enumerate(cells.space.factors) if factor.role == "context"]
    coding = Coding(cells.space, cells.coded, context)
    two_valued = {column for column, levels in enumerate(coding.levels) if len(levels) == 2}
    others = sorted((coding.by_level | two_valued) & set(range(cells.factors)) - set(axes))
    first, second = (coding.terms(order, [*axes, *others]) for order in (1, 2))
    own = [term for term in second if set(term) <= set(axes)]
    squares = [term for term in own if term[0] == term[1]]
    if len(squares) < len(axes):
        return None
    for extra in (second, own, squares):
        terms = cells.blocks + first + extra
        width = 1 + sum(map(coding.width, terms))
        spare = len(cells.points) + cells.replicates - 1 - width
        if spare >= (2 if extra is second and others else 0) and width <= MOST_COLUMNS:
            fit = LinearModel(cells, coding, terms).fit()
            if fit.full_rank:
                return fit
    return None


def _in_play(fit: Fit, axes: list[int], active: set[int]) -> list[int]:
    """Without the factors that show nothing, whose noise would make any surface a saddle."""
    own = {column: [term for term in fit.terms if column in term] for column in axes}
    return [
        column for column in axes if column in active or _p(fit, own[column]) < STRICT_ALPHA
    ] or axes


def _p(fit: Fit, terms: list[Term]) -> float:
    """The F test of some terms; with no residual, 0 if they explain anything."""
    directions = fit.explained_by(terms)
    ss, df = fit.model.ss(directions), directions.shape[1]
    return (
        f_tail(ss / df / (fit.rss / fit.df), df, fit.df) if fit.rss and fit.df else float(ss == 0)
    )


def _is_flat(fit: Fit, axes: Collection[int]) -> bool:
    """On a plateau, a surface would only describe the rounding."""
    return not fit.model.ss(fit.explained_by([term for term in fit.terms if {*term} & {*axes}]))


def _fits_much_better(near: Fit, wide: Fit) -> bool:
    if near.rss == 0 or near.df >= wide.df:
        return near.df < wide.df
    f = (wide.rss - near.rss) / (wide.df - near.df) / (near.rss / near.df)
    return f_tail(f, wide.df - near.df, near.df) < STRICT_ALPHA


def _coefficients(fit: Fit, axes: Sequence[int]) -> tuple[Coefficient, ...]:
    terms: list[Term] = [term for term in fit.terms if set(term) <= set(axes)]
    rows = np.eye(len(fit.coefficients))[[0, *fit.positions(terms)]]
    noise = textbook_noise(fit)
    estimates = noise.estimate(fit, rows)
    values = estimates.value + fit.cells.centre * (np.arange(len(rows)) == 0)
    se = estimates.se if noise.kind in ("residual", "resplit") else np.full(len(rows), np.nan)
    labels = ["intercept", *(term_label(fit.cells.space, term) for term in terms)]
    figures = zip(labels, values, se, t_tail(values / se, estimates.df), strict=True)
    return tuple(Coefficient(label, *map(finite, rest)) for label, *rest in figures)
