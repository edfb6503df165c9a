"""The smallest effect that a design can detect, and the replicates that a given effect needs.

An effect is the change in the response between two levels of a factor: the ends of a number, or
the two categories that the design compares least well. The figure is for that factor acting alone,
so it meets the level that Holm's method gives the first of the factors. This module foresees which
model and which tests the analysis will use, and `detection` gives the effect that they find.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.quality.allowances import (
    MAIN_WEIGHT,
    SIDE_WEIGHT,
    SQUARE_WEIGHT,
    TERM_WEIGHTS,
    wanted_error_df,
)
from doe_ml.designs.quality.detection import Errors, FactorTest, detectable
from doe_ml.designs.quality.model_matrix import Examined, covers_every_combination, parameters
from doe_ml.study.domains import Floats
from doe_ml.study.space import distinct_rows
from doe_ml.study.terms import ALPHA, Term

MOST_REPLICATES = 10_000
ENDLESS = 1_000_000


@dataclass(frozen=True)
class _Factor:
    variance: float  # of its effect, in one replicate
    main_df: int
    df: int  # of all its terms
    support: float  # the part of the trials that carry its effect, after Kish


@dataclass(frozen=True)
class _Model:
    parameters: int
    factors: dict[str, _Factor]


class Sensitivity:
    """What one design can detect, in standard deviations of the noise."""

    def __init__(self, design: Examined, overlap: float | None) -> None:
        self.overlap, self._design, self._space = overlap, design, design.coding.space
        points = design.coded[distinct_rows(design.coded)[0]]
        self._points, self._rows = len(points), len(design.coded)
        self._crossed = covers_every_combination(self._space, points)
        moves = sum(max(len(tried) - 1, 0) for tried in design.coding.levels)
        self._one_at_a_time = self._points == 1 + moves and all(
            df for df, _ in self._matched.values()
        )
        self._mains = _model(design, design.mains)
        own = design.mains + design.squares
        self._full = _model(design, own if self._one_at_a_time else design.terms)

    def effects(self, replicates: int) -> dict[str, float]:
        """Give each factor's smallest detectable effect; none if main effects are inestimable."""
        if (model := self._fitted(replicates)) is None:
            return {}
        errors = Errors(
            replicates,
            residual_df=self.error_df(replicates),
            misfit_df=self.misfit_df(replicates),
            overlap=(self.overlap or 0) if replicates > 1 else 0,
            contrasts=self._points - 1 if model is self._mains else 0,
        )
        return {
            name: detectable(self._tests(name, model, replicates), errors, factor.support)
            * factor.variance**0.5
            for name, factor in model.factors.items()
        }

    def smallest(self, replicates: int) -> float | None:
        """Give the smallest effect that is detected in any of the factors."""
        effect = max(self.effects(replicates).values(), default=np.inf)
        return effect if np.isfinite(effect) else None

    def floor(self) -> float | None:
        """Give the smallest effect that endless re-splits of one data set would detect."""
        return self.smallest(ENDLESS) if self.overlap else None

    def replicates_for(self, effect: float) -> int | None:
        """Count the replicates that detect `effect`, or give None if none would."""
        # One re-split speaks only for itself, so it is never the answer.
        counts = range(2 if self.overlap else 1, MOST_REPLICATES + 1)
        index = bisect_left(counts, True, key=lambda n: (self.smallest(n) or np.inf) <= effect)
        return counts[index] if index < len(counts) else None

    def error_df(self, replicates: int) -> int:
        """The residual degrees of freedom, with replicates as blocks."""
        model = self._fitted(replicates)
        return self._left(model, replicates) if model else 0

    def misfit_df(self, replicates: int) -> int:
        """The df for lack of fit, or 0 where it is no error because every combination is run."""
        model = self._fitted(replicates)
        return self._points - model.parameters if model and not self._crossed else 0

    def _fitted(self, replicates: int) -> _Model | None:
        """The full model where the analysis has room for it, and else the main effects."""
        if (full := self._full) is None or not self._design.whole:
            return self._mains
        # Only distinct points give df for lack of fit, which a crossed design does not need.
        room = self._left(full, replicates) if self._crossed else self._points - full.parameters
        enough = room >= wanted_error_df(full.parameters + replicates - 1)
        return full if enough or self._one_at_a_time else self._mains

    def _left(self, model: _Model, replicates: int) -> int:
        return self._rows * replicates - model.parameters - (replicates - 1)

    def _tests(self, name: str, model: _Model, replicates: int) -> tuple[FactorTest, ...]:
        """Share the factor's false-alarm allowance among its tests, as the analysis does."""
        factor, columns = model.factors[name], self._space.columns(name)
        level, sides = ALPHA / len(self._space.names), []
        if model is self._mains and name in self._folded:
            sides.append(FactorTest("foldover", factor.main_df, level * SIDE_WEIGHT))
        if replicates > 1 and not self._crossed and (matched := self._matched[name])[0]:
            df = max(matched[0], factor.main_df)
            sides.append(FactorTest("matched", df, level * SIDE_WEIGHT, matched[1]))
        level *= 1 - SIDE_WEIGHT * len(sides)
        tried = self._design.coding.levels
        curved = max((len(tried[c]) for c, _ in self._design.squares if c in columns), default=0)
        if model is self._mains:
            kinds = {"square": curved, "cube": curved > 3, "unlikely": len(self._space.names) > 1}
            others = sum(TERM_WEIGHTS[kind] for kind, present in kinds.items() if present)
            weight = TERM_WEIGHTS["main"] / (TERM_WEIGHTS["main"] + others) / len(columns)
            return FactorTest("model", factor.main_df, level * weight), *sides
        if factor.df == factor.main_df:
            return FactorTest("model", factor.df, level), *sides
        weight = 1 - MAIN_WEIGHT - SQUARE_WEIGHT * bool(curved)
        main = FactorTest("model", factor.main_df, level * MAIN_WEIGHT)
        return main, FactorTest("model", factor.df, level * weight), *sides

    @cached_property
    def _matched(self) -> dict[str, tuple[int, float]]:
        """The df among points that differ in one factor alone, and their part of its variance."""
        found = {}
        for name in self._space.names:
            columns = self._space.columns(name)
            first, match = distinct_rows(np.delete(self._design.coded, columns, axis=1))
            x = np.nan_to_num(self._design.coded[:, columns[0]])
            within = x - (np.bincount(match, x) / np.bincount(match))[match]
            reach = round(float(within.var() / (x.var() or 1)), 2)
            found[name] = (self._points - len(first), max(reach, 0.01))
        return found

    @cached_property
    def _folded(self) -> set[str]:
        """The factors whose main effect is orthogonal to every term of the others."""
        design, found = self._design, set()
        for name in self._space.names:
            columns = set(self._space.columns(name))
            own = design.columns(term for term in design.mains if term[0] in columns)
            others = design.columns(term for term in design.terms if columns.isdisjoint(term))
            if np.abs(design.correlations[np.ix_(own, others)]).max(initial=0) < 1e-6:
                found.add(name)
        return found


def _support(coded: Floats) -> float:
    """Kish's effective part of the trials, each weighted as in the variance of a slope."""
    weights = np.nan_to_num(coded - np.nanmean(coded)) ** 2
    return max(round(float(weights.mean() ** 2 / np.mean(weights**2)), 1), 0.1)


def _model(design: Examined, terms: Sequence[Term]) -> _Model | None:
    if not terms or design.inestimable(terms):
        return None
    coding, factors = design.coding, design.coding.space.factors
    covariance, spans = np.linalg.inv(design.information(terms)), coding.spans(terms)
    found: dict[str, _Factor] = {}
    for (column,) in design.mains:
        factor, span = factors[column], list(spans[(column,)])
        cases = set(coding.space.columns(factor.name))
        own = [term for term in terms if cases & set(term)]
        # The main effect is tested without the factor's further terms.
        further = [index for term in own if len(term) > 1 for index in spans[term]]
        shared = covariance[np.ix_(further, span)]
        freed = shared.T @ np.linalg.solve(covariance[np.ix_(further, further)], shared)
        levels = np.array([-1.0, 1.0]) if factor.numeric else coding.levels[column]
        rows = coding.matrix([(column,)], np.tile(levels[:, None], len(factors)))[:, 1:]
        among = rows @ (covariance[np.ix_(span, span)] - freed) @ rows.T
        variance = float((np.diag(among)[:, None] + np.diag(among) - 2 * among).max())
        # A factor with cases has one test, and is as hard to see as its hardest case.
        if factor.name not in found or variance > found[factor.name].variance:
            main_df = sum(coding.width(term) for term in own if len(term) == 1)
            support = _support(design.coded[:, column]) if factor.numeric else 1.0
            found[factor.name] = _Factor(variance, main_df, sum(map(coding.width, own)), support)
    return _Model(parameters(coding, terms), found)
