"""The expected score at settings that a user gives."""

import math
from dataclasses import dataclass

import numpy as np

from doe_ml.analysis.effects.penalties import moved
from doe_ml.analysis.findings import Findings
from doe_ml.errors import DoeError, suggestion
from doe_ml.linear.distributions import finite
from doe_ml.study.domains import Categories, Domain
from doe_ml.study.file.factors import find_level
from doe_ml.study.levels import Level, Settings, is_number, spell


@dataclass(frozen=True)
class Prediction:
    """The expected score and its 95% interval; None where the trials cannot say."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


def prediction(findings: Findings, settings: Settings) -> Prediction:
    """Predict with the factors that `settings` leaves out at their best values."""
    near, space = findings.workings.near_best, findings.workings.results.space
    for name in settings:
        if name not in space.names:
            raise DoeError(f"{name} is not a factor. {suggestion(name, space.names)}")
    if near is None:
        return Prediction()
    predictor, point = near.predictor, near.winner.copy()
    for column, factor in enumerate(space.choices.factors):
        if factor.name in settings and space.choices.exists(column, point)[0]:
            coded = np.array([_coded(factor.name, factor.domain, settings[factor.name])])
            if not np.isfinite(coded[0]):
                return Prediction()
            point[0, column] = coded[0]
            point = moved(predictor.arm_of(point), point, column, coded)
    present = {space.choices.factors[c].name for c in np.flatnonzero(~np.isnan(point[0])).tolist()}
    for factor in space.choices.factors:
        parents = {condition.parent for condition in factor.when}
        if factor.name in settings.keys() - present and not parents & settings.keys():
            raise DoeError(f"the best settings have no {factor.name}. Give {min(parents)} too.")
    for column in np.flatnonzero(space.is_context).tolist():
        if (factor := space.factors[column]).name in settings:
            level = _coded(factor.name, factor.domain, settings[factor.name])
            rows = predictor.results.coded[:, column] == level
            if not predictor.results.succeeded[rows].any():
                return Prediction()
            predictor = predictor.within(rows)
    if not space.choices.legal(point)[0]:
        return Prediction()
    return Prediction(*map(finite, predictor.predict(point)[:, 0]))


def _coded(name: str, domain: Domain, level: Level) -> float:
    """NaN for a number beyond the range, of which the trials say nothing."""
    level = level.item() if isinstance(level, np.generic) else level
    if is_number(level) and not isinstance(domain, Categories):
        inside = np.clip(level, *domain.natural([-1, 1]))  # an end is printed with six digits
        return (
            float(domain.code([inside])[0]) if math.isclose(inside, level, rel_tol=1e-5) else np.nan
        )
    try:
        return float(domain.code([find_level(domain, level)])[0])
    except ValueError as problem:
        raise DoeError(f"{name} cannot be {spell(level)}. {problem}") from None
