"""The geometry of a quadratic: canonical analysis, ridge analysis and steepest ascent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from doe_ml.study.domains import Floats

RIDGE_RATIO = 0.1  # an eigenvalue below this part of the largest makes a ridge, as in R's rsm


@dataclass(frozen=True)
class Quadratic:
    """height + slope'x + x'Bx in coded units, with B as `curvature`."""

    height: float
    slope: Floats
    curvature: Floats

    @classmethod
    def through(cls, function: Callable[[Floats], Floats], size: int) -> "Quadratic":
        """Read the coefficients off a function that is known to be quadratic."""
        axes = np.eye(size)
        height = float(function(np.zeros((1, size)))[0])
        up, down = function(axes) - height, function(-axes) - height
        both = function((axes[:, None] + axes[None]).reshape(-1, size)).reshape(size, size)
        curvature = (both - height - up[:, None] - up[None]) / 2
        scale = max(np.abs(up).max(), np.abs(down).max(), np.abs(curvature).max())
        return cls(
            height, (up - down) / 2, np.where(np.abs(curvature) > 1e-10 * scale, curvature, 0)
        )

    def __call__(self, coded: Floats) -> float:
        return float(self.height + self.slope @ coded + coded @ self.curvature @ coded)

    def __neg__(self) -> "Quadratic":
        return Quadratic(-self.height, -self.slope, -self.curvature)

    @cached_property
    def canonical(self) -> tuple[Floats, Floats]:
        """The eigenvalues in falling order, and their eigenvectors as rows."""
        values, vectors = np.linalg.eigh(self.curvature)
        return values[::-1], vectors.T[::-1]

    @property
    def nature(self) -> Literal["maximum", "minimum", "saddle"] | None:
        """None where the surface is straight along some direction."""
        values = self.canonical[0]
        if np.abs(values).min() <= 1e-9 * np.abs(values).max():
            return None
        return "maximum" if values[0] < 0 else "minimum" if values[-1] > 0 else "saddle"

    @property
    def near_ridge(self) -> bool:
        sizes = np.abs(self.canonical[0])
        return bool(sizes.min() < RIDGE_RATIO * sizes.max())

    def stationary(self, flat_below: float = 0.0) -> Floats:
        """The one nearest the centre, where eigenvalues below this part of the largest are 0."""
        values, vectors = self.canonical
        curved = np.abs(values) > flat_below * np.abs(values).max()
        return np.asarray(-0.5 * (vectors[curved] @ self.slope / values[curved]) @ vectors[curved])

    def highest_at(self, radius: float) -> Floats:
        """The highest point on a sphere about the centre."""
        values, vectors = self.canonical
        pull, gaps = vectors @ self.slope / 2, values[0] - values
        # The point is pull / (gaps + shift), and its length falls as the shift grows.
        low, high = 0.0, max(float(np.linalg.norm(pull)) / radius, 1e-100)
        for _ in range(64):
            shift = (low + high) / 2
            too_far = np.sum((pull / (gaps + shift)) ** 2) > radius**2
            low, high = (shift, high) if too_far else (low, shift)
        point = pull / (gaps + high)
        # Where nothing pulls along the first axis, the rest of the radius is spent on it.
        point[0] = np.copysign(np.sqrt(max(radius**2 - point[1:] @ point[1:], 0)), pull[0])
        return np.asarray(point @ vectors)
