"""A fit as plain numbers, from which a page can predict at any setting of its controls.

Each control has a list of stops, and each factor's model columns are tabulated at them. So the
page needs to know nothing of coding: it multiplies table rows into a row of the model, x. The
prediction is x'b, and each standard error is the length of Rx for a triangular root R.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from doe_ml.analysis.effects.effects import interval_noises
from doe_ml.analysis.views.curves import grid
from doe_ml.linear.distributions import t_critical
from doe_ml.linear.error_terms import ErrorTerm, Noise
from doe_ml.linear.fit import NULL_TOLERANCE, Fit
from doe_ml.linear.model import Modelled
from doe_ml.study.domains import Floats
from doe_ml.study.space import Space
from doe_ml.study.terms import powers

MOST_COLUMNS = 160  # a root has half their square in numbers
MOST_RULE_POINTS = 100_000


@dataclass(frozen=True)
class Profiler:
    fit: Fit
    noises: list[Noise]  # for each column; those of the factors that exist at a point apply
    seeds_half_width: float  # what other seeds would add to the interval, at any point
    stops: list[Floats]  # for each column, coded; a context starts with NaN, its average
    start: list[int]  # the winner's stops
    trimmed: bool  # the weakest terms were left out

    def predict(self, point: Floats) -> tuple[float, float]:
        """The expected response at coded settings, and half its 95% interval; NaN if unknown."""
        padded = np.append(point, np.full(len(self.fit.cells.blocks), np.nan))[None]
        noises = (n for c, n in enumerate(self.noises) if self.fit.cells.space.exists(c, padded)[0])
        found = [noise.estimate(self.fit, self.fit.matrix(padded)) for noise in noises]
        half = np.fmax.reduce([one.half_width[0] for one in found])
        mean = found[0].value[0] + self.fit.cells.centre
        return float(mean), float(np.hypot(half, self.seeds_half_width))

    def numbers(self) -> dict[str, Any]:
        """JSON for report/page/templates/profiler.js, which must agree with `predict`."""
        fit, coding = self.fit, self.fit.model.coding
        terms = [term for term in fit.terms if term not in fit.cells.blocks]
        positions, parts = [0, *fit.positions(terms)], fit.model.parts(terms)
        bases = sorted({basis for part in parts for basis in powers(part)})

        def table(column: int, power: int) -> list[list[float]]:
            """A row for each stop, then one for where the factor is absent."""
            points = np.full((len(self.stops[column]) + 1, len(coding.levels)), np.nan)
            points[:-1, column] = self.stops[column]
            return list(coding.matrix([(column,) * power], points)[:, 1:].tolist())

        # Errors that differ only in size share a root.
        shapes = {id(error.shape): error.shape for noise in self.noises for error in noise.errors}
        covariances = [
            ErrorTerm(1, 1, s).covariance(fit.estimators(positions)) for s in shapes.values()
        ]
        blind = None if fit.full_rank else fit.null_part(np.eye(len(positions)), positions)
        return {
            "centre": fit.cells.centre,
            "coefficients": fit.coefficients[positions].tolist(),
            "bases": [{"column": c, "table": table(c, power)} for c, power in bases],
            "terms": [[bases.index(basis) for basis in powers(part)] for part in parts],
            "roots": [_triangle(_square_root(one)) for one in covariances],
            "errors": [
                [
                    {
                        "root": [*shapes].index(id(e.shape)),
                        "size": e.variance**0.5 * t_critical(e.df),
                    }
                    for e in noise.errors
                ]
                for noise in self.noises
            ],
            "seeds": self.seeds_half_width,
            "blind": [] if blind is None else _triangle(blind.T / NULL_TOLERANCE),
            "when": [self._conditions(column) for column in range(len(self.stops))],
            "rules": self._rules(),
            "start": self.start,
        }

    def _conditions(self, column: int) -> list[dict[str, Any]]:
        space, found = self.fit.cells.space, []
        for condition in space.factors[column].when:
            parent = space.columns(condition.parent)[0]
            levels = space.factors[parent].domain.code(condition.levels)
            stops = np.flatnonzero(np.isin(self.stops[parent], levels))
            found.append({"parent": parent, "stops": stops.tolist()})
        return found

    def _rules(self) -> list[dict[str, Any]]:
        """Each constraint, decided beforehand at every combination of its factors' stops."""
        factors, found = self.fit.cells.space.factors[: len(self.stops)], []
        for rule in self.fit.cells.space.constraints:
            columns = [column for column, f in enumerate(factors) if f.name in rule.names]
            stops = [np.append(self.stops[column], np.nan) for column in columns]
            allowed = None
            if columns and prod(map(len, stops)) <= MOST_RULE_POINTS:
                points = np.stack(np.meshgrid(*stops, indexing="ij"), -1).reshape(-1, len(stops))
                legal = Space(tuple(factors[c] for c in columns), (rule,)).legal(points)
                allowed = "".join(np.where(legal, "1", "0"))
            found.append({"text": rule.text, "columns": columns, "allowed": allowed})
        return found


def profiler(modelled: Modelled, winner: Floats) -> Profiler | None:
    """None where the response never varied, or the main effects alone are too many."""
    kept = _trimmed(modelled) if modelled.fit.cells.total_ss else None
    if kept is None:
        return None
    fit, space, stops, start = kept.fit, kept.fit.cells.space, [], []
    for column, factor in enumerate(space.factors[: fit.cells.factors]):
        coded, own = grid(fit.model.coding, column), winner[column]
        if not len(coded) or (factor.role == "context" and column not in space.parents):
            coded, own = np.append(np.nan, coded), np.nan
        elif np.isnan(own):
            own = coded[len(coded) // 2 * factor.numeric]
        elif column not in fit.model.coding.by_level:
            coded = np.sort(np.append(coded[np.abs(coded - own) > 1e-9], own))
        stops.append(coded)
        start.append(int(np.argmin(np.abs(np.nan_to_num(coded - own)))))
    return Profiler(
        fit, interval_noises(kept), _seeds_half_width(kept), stops, start, kept is not modelled
    )


def _trimmed(modelled: Modelled) -> Modelled | None:
    """With the main effects, and as many of the strongest other terms as a page can carry."""
    fit, model = modelled.fit, modelled.fit.model
    terms = [term for term in fit.terms if term not in fit.cells.blocks]
    if len(model.columns(terms)) <= MOST_COLUMNS:
        return modelled
    mains, others = [t for t in terms if len(t) == 1], [t for t in terms if len(t) > 1]
    if (room := MOST_COLUMNS - len(model.columns(mains))) < 0:
        return None
    t_squared = fit.coefficients**2 / np.maximum(np.sum(fit.estimators() ** 2, axis=0), 1e-300)
    others.sort(key=lambda term: -t_squared[fit.positions([term])].mean())
    widths = np.cumsum([len(model.columns([term])) for term in others])
    strongest = others[: np.searchsorted(widths, room, side="right")]
    return Modelled(model.fit([*fit.cells.blocks, *mains, *strongest]), modelled.given, True)


def _seeds_half_width(modelled: Modelled) -> float:
    """The fit takes its seeds as given. Others would shift every prediction alike."""
    fit, cells, half = modelled.fit, modelled.fit.cells, 0.0
    for (column,) in cells.blocks if fit.full_rank and fit.df else ():
        if not (cells.overlap or cells.space.factors[column].name == "seed"):
            continue
        seeds = fit.model.coding.levels[column]
        points = np.full((len(seeds), len(cells.space.factors)), np.nan)
        points[:, column] = seeds
        variance = float(fit.predict(points).var(ddof=1))
        if modelled.noise.kind in ("resplit", "paired"):
            variance *= 1 / len(seeds) + (cells.overlap or 0)
        else:
            # The fit's own interval already has the part that is the noise of single trials.
            trials = np.bincount(cells.coded[:, column].astype(np.intp), cells.counts)
            variance = max(variance - fit.rss / fit.df * np.mean(1 / trials), 0) / len(seeds)
        half = float(np.hypot(half, t_critical(len(seeds) - 1) * np.sqrt(variance)))
    return half


def _square_root(covariance: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(covariance)
    return np.asarray(np.sqrt(np.maximum(sizes, 0))[:, None] * axes.T)


def _triangle(matrix: Floats) -> list[list[float]]:
    """Rows from the diagonal on, of a triangle that stretches every vector as `matrix` does."""
    rows = np.linalg.qr(matrix).R.tolist()
    return [[float(f"{x:.8g}") for x in row[start:]] for start, row in enumerate(rows)]
