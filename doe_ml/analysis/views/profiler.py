"""The surrogate as plain numbers, from which a page can predict at any setting of its controls.

The page gets the fitted parameters and the scores, and factors the covariance itself: the factor
would be most of the page's size. report/page/templates/predictor.js does that.
"""

from base64 import b64encode
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from doe_ml.analysis.gaps import RISE, Gaps
from doe_ml.analysis.predictor import MOST_FITTED_CONTEXTS, Predictor
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.views.curves import runnable_levels
from doe_ml.analysis.winner.winner import Arm
from doe_ml.linear.distributions import finite, t_critical
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings
from doe_ml.study.space import Space
from doe_ml.surrogate.gp import Surrogate
from doe_ml.surrogate.kernel import INTERCEPT
from doe_ml.surrogate.likelihood import JITTER, SHIFT

STOPS = 21  # along a range, besides the winner's value and the design's levels
MOST_DESIGN_LEVELS = 12
MOST_RULE_POINTS = 100_000


@dataclass(frozen=True)
class Profiler:
    space: Space  # of the choices
    stops: list[Floats]  # for each column, coded
    start: list[int]  # the winner's stops; in another branch, those of that branch's best
    contexts: list[Settings]  # the first is empty, and stands for the average over them all
    predictors: list[Predictor]  # one for each of those

    def numbers(self) -> dict[str, Any]:
        """JSON for the page, whose predictions must agree with `Predictor.predict`."""
        arrays = _Arrays()
        return {
            "predictors": [_predictor(one, arrays) for one in self.predictors],
            "arrays": list(arrays),
            "constants": {
                "intercept": INTERCEPT,
                "shift": SHIFT,
                "jitter": JITTER,
                "rise": RISE,
                "t": float(t_critical(self.predictors[0].df)),
            },
            "sign": 1 if self.predictors[0].results.maximize else -1,
            "categories": [0 if f.numeric else len(f.domain.grid()) for f in self.space.factors],
            "stops": [own.tolist() for own in self.stops],
            "when": [self._conditions(column) for column in range(len(self.stops))],
            "rules": self._rules(),
            "start": self.start,
        }

    def _conditions(self, column: int) -> list[dict[str, Any]]:
        space, found = self.space, []
        for condition in space.factors[column].when:
            parent = space.columns(condition.parent)[0]
            levels = space.factors[parent].domain.code(condition.levels)
            stops = np.flatnonzero(np.isin(self.stops[parent], levels))
            found.append({"parent": parent, "stops": stops.tolist()})
        return found

    def _rules(self) -> list[dict[str, Any]]:
        """Each constraint, decided beforehand at every combination of its factors' stops."""
        factors, found = self.space.factors, []
        for rule in self.space.constraints:
            columns = [column for column, f in enumerate(factors) if f.name in rule.names]
            stops = [np.append(self.stops[column], np.nan) for column in columns]
            allowed = None
            if columns and prod(map(len, stops)) <= MOST_RULE_POINTS:
                points = np.stack(np.meshgrid(*stops, indexing="ij"), -1).reshape(-1, len(stops))
                legal = Space(tuple(factors[c] for c in columns), (rule,)).legal(points)
                allowed = "".join(np.where(legal, "1", "0"))
            found.append({"text": rule.text, "columns": columns, "allowed": allowed})
        return found


def profiler(near: NearBest) -> Profiler | None:
    """None where there is no surrogate: nothing can be chosen, or the response never varied."""
    predictor, results = near.predictor, near.predictor.results
    if not any(arm.surrogate for arm in predictor.arms):
        return None
    space, stops, start = results.space.choices, [], []
    ranked = np.vstack([near.winner, *(arm.tried.coded[arm.ranked] for arm in predictor.arms)])
    designed = results.coded[results.stage == "design"][:, ~results.space.is_context]
    for column, factor in enumerate(space.factors):
        coded, best = runnable_levels(factor, STOPS), _present(ranked[:, column])[:1]
        tried = np.unique(_present(designed[:, column]))
        for own in (tried if len(tried) <= MOST_DESIGN_LEVELS else tried[:0], best):
            coded = np.union1d(coded[(np.abs(coded[:, None] - own) > 1e-9).all(axis=1)], own)
        stops.append(coded)
        start.append(int(np.searchsorted(coded, best[0])) if len(best) else 0)

    contexts: list[Settings] = [{}]
    predictors, done = [predictor], np.flatnonzero(results.succeeded)
    worked, first = np.unique(results.context[done], return_index=True)
    if 1 < len(worked) <= MOST_FITTED_CONTEXTS:
        named = np.where(results.space.is_context, results.coded[done[first]], np.nan)
        contexts += results.space.decode(named)
        predictors += [predictor.within(results.context == one) for one in worked]
    return Profiler(space, stops, start, contexts, predictors)


class _Arrays(dict[str, int]):
    """Arrays as base64 of their doubles. Contexts share candidates, so each is kept only once."""

    def place(self, values: ArrayLike) -> int:
        packed = b64encode(np.asarray(values, dtype="<f8").tobytes()).decode()
        return self.setdefault(packed, len(self))


def _predictor(predictor: Predictor, arrays: _Arrays) -> dict[str, Any]:
    tried, factors = predictor.tried, predictor.results.space.choices.factors
    failures = None
    if not (rest := predictor.beyond_spans).worked.all():
        failures = {"coded": arrays.place(rest.coded), "worked": rest.worked.astype(int).tolist()}
    return {
        "arms": [_arm(*one, arrays) for one in zip(predictor.arms, predictor.gaps, strict=True)],
        "bounds": [finite(bound) for bound in predictor.bounds],
        "seeds": predictor.seeds_half_width,
        "levels": [
            None if factor.numeric else np.unique(_present(own)).tolist()
            for factor, own in zip(factors, tried.coded[tried.worked].T, strict=True)
        ],
        "failing": predictor.failing_spans,
        "failures": failures,
    }


def _arm(arm: Arm, gaps: Gaps | None, arrays: _Arrays) -> dict[str, Any]:
    constant = len(arm.tried.score) and arm.region.free
    return {
        "held": list(arm.region.held.items()),
        "surrogate": arm.surrogate and _surrogate(arm.surrogate, arrays),
        "gaps": gaps and vars(gaps),
        "constant": float(arm.tried.score[0]) if constant else None,
    }


def _surrogate(surrogate: Surrogate, arrays: _Arrays) -> dict[str, Any]:
    seen, kernel, warp = surrogate.seen, surrogate.kernel, surrogate.warp
    return {
        "weights": list(zip(kernel.basis.columns, kernel.weights.tolist(), strict=True)),
        "variances": kernel.variances.tolist(),
        "coded": arrays.place(seen.coded),
        "warped": arrays.place(warp.warped),
        "errors": arrays.place(surrogate.noise * seen.errors),
        "block": seen.block.tolist(),
        "loadings": arrays.place(seen.loadings),
        "top": seen.top,
        "knee": seen.unit * warp.knee,
        "spread": warp.spread,
    }


def _present(coded: Floats) -> Floats:
    return np.compress(~np.isnan(coded), coded)
