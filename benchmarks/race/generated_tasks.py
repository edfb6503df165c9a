"""Generated tuning tasks, each drawn from a family by its number. All cost microseconds.

- `training`: an accuracy with plateaus, a ridge, a cliff, and factors of unequal importance
- `diverging`: the same, but trials beyond the cliff fail
- `branching`: the same, with a choice of model whose levels have factors of their own
- `bowl`: a rotated quadratic with inert factors and constant noise
- `hills`: several peaks of unequal height
- `window`: nothing is learnt outside a fifth of one range; `windows`: a third of each of two
"""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit
from surrogate_tasks import Factor, Settings

FAMILIES = ("training", "diverging", "branching", "bowl", "hills")
SIZES = (2, 3, 4, 5, 6, 8, 10, 14, 20)
LEVELS = ("a", "b", "c")


@dataclass(frozen=True)
class GeneratedTask:
    family: str
    number: int

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        rng = self._rng("factors")
        size = SIZES[self.number % (6 if self.family == "hills" else len(SIZES))]
        factors = [Factor("model", levels=LEVELS)] if self.family == "branching" else []
        for index in range(size):
            name, kind = f"x{index}", rng.random() if index > 1 else 1
            nested = self.family == "branching" and index > 0 and rng.random() < 0.7
            when = ("model", (LEVELS[index % 3],)) if nested else None
            if kind < 0.2 and self.family not in ("bowl", "hills"):
                factors.append(Factor(name, levels=LEVELS[: rng.integers(2, 4)], when=when))
            elif kind < 0.4:
                factors.append(Factor(name, 0, int(rng.integers(4, 30)), integer=True, when=when))
            else:
                factors.append(Factor(name, when=when))
        return tuple(factors)

    def accuracy(self, settings: Settings) -> float:
        """The score without noise."""
        return float(self._truth(self._unit(settings))[0])

    def observe(self, settings: Settings, seed: int) -> float:
        truth = self.accuracy(settings)
        noise = np.random.default_rng(seed).normal()
        if self.family in ("bowl", "hills"):
            median, best = self.scale
            return truth + noise * (best - median) * (0.0, 0.02, 0.05, 0.1)[self.number % 4]
        if self.family == "diverging" and truth == 0:
            return float("nan")
        return truth + noise * np.sqrt(truth * (1 - truth) / (500, 2000, 10_000)[self.number % 3])

    def regret(self, settings: Settings) -> float:
        median, best = self.scale
        return max(best - self.accuracy(settings), 0.0) / (best - median)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The median score of random settings, and the best that a long search finds."""
        rng = self._rng("scale")
        points = rng.random((4000, len(self.factors)))
        values = self._truth(points)
        median = float(np.median(values))
        for spread in np.geomspace(0.4, 0.005, 30):
            best = np.argsort(-values)[:20]
            moves = rng.normal(0, spread, (400, points.shape[1]))
            moves *= rng.random(moves.shape) < 0.4
            tried = np.clip(np.repeat(points[best], 20, axis=0) + moves, 0, 1)
            points = np.vstack([points[best], tried])
            values = np.concatenate([values[best], self._truth(tried)])
        return median, float(values.max())

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([zlib.crc32(f"{self.family} {purpose}".encode()), self.number])

    def _unit(self, settings: Settings) -> np.ndarray:
        def position(factor: Factor) -> float:
            if factor.name not in settings:
                return 0.5
            if factor.levels:
                return (factor.levels.index(settings[factor.name]) + 0.5) / len(factor.levels)
            return settings[factor.name] / factor.high

        return np.array([[position(factor) for factor in self.factors]])

    def _truth(self, unit: np.ndarray) -> np.ndarray:
        steps = [factor.high if factor.integer else 1e9 for factor in self.factors]
        unit = np.round(unit * steps) / steps
        rng = self._rng("shape")
        if self.family == "bowl":
            return _bowl(unit, rng)
        if self.family == "hills":
            return _hills(unit, rng)
        if self.family in ("window", "windows"):
            count, width = (1, 1 / 5) if self.family == "window" else (2, 1 / 3)
            gaps = unit[:, :count] - self._rng("window").uniform(0, 1 - width, count)
            inside = ((gaps >= 0) & (gaps <= width)).all(axis=1)
            return np.where(inside, 0.7 + self._accuracy(unit, rng) / 4, 0.1)
        return self._accuracy(unit, rng)

    def _accuracy(self, unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size = len(self.factors)
        weight = np.exp(rng.normal(0, 1.3, size))
        weight *= rng.uniform(1, 4) / weight.sum()
        best, skew = rng.uniform(0.1, 0.9, size), rng.normal(0, 3, size)
        level = np.minimum(unit * [len(f.levels) for f in self.factors], 2.5).astype(int)
        away, error = np.zeros_like(unit), np.zeros(len(unit))
        for column, factor in enumerate(self.factors):
            exists = level[:, 0] == LEVELS.index(factor.when[1][0]) if factor.when else True
            gap = unit[:, column] - best[column]
            if factor.levels:
                pick = np.minimum(level[:, column], len(factor.levels) - 1)
                cost, gap = rng.exponential(0.15, 3)[pick], rng.normal(0, 0.15, 3)[pick]
            elif rng.random() < 0.3:  # more is better, with diminishing returns
                rising = unit[:, column] if skew[column] > 0 else 1 - unit[:, column]
                cost, gap = np.exp(-rng.uniform(2, 8) * rising), gap / 3
            else:  # steep on one side, and flat on the other
                cost = 6 * gap**2 * expit(3 * skew[column] * gap)
            error += weight[column] * cost * exists
            away[:, column] = gap * exists
        ridge, cliff = (away @ _sparse_direction(weight, rng) for _ in range(2))
        error += rng.uniform(0, 4) * ridge**2
        alive = expit((rng.uniform(0.08, 0.4) - cliff) * rng.uniform(15, 50))
        accuracy = 0.1 + rng.uniform(0.65, 0.88) * np.exp(-(error ** rng.uniform(1, 1.6))) * alive
        return np.where(alive < 0.8, 0.0, accuracy) if self.family == "diverging" else accuracy


def _sparse_direction(weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    direction = np.zeros(len(weight))
    some = rng.choice(len(weight), min(3, len(weight)), replace=False, p=weight / weight.sum())
    direction[some] = rng.normal(size=len(some))
    return direction / np.linalg.norm(direction)


def _bowl(unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    active = min(unit.shape[1], int(rng.integers(2, 9)))
    mixing = np.eye(active) + rng.normal(0, 0.3, (active, active))
    away = (unit[:, :active] - rng.uniform(0, 1, active)) * np.exp(rng.normal(0, 0.5, active))
    return -((away @ mixing) ** 2).sum(axis=1)


def _hills(unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    peaks = rng.uniform(0.05, 0.95, (4, unit.shape[1]))
    narrowness = np.exp(rng.normal(0, 1, peaks.shape)) * 20 / unit.shape[1]
    distance = ((unit[:, None] - peaks) ** 2 * narrowness).sum(axis=2)
    return np.exp(-distance) @ rng.uniform(0.4, 1, 4)
