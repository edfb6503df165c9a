"""Learned activations, silu(x) + spline(x), as curves to plot and as cubic polynomials."""

from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doe_ml.models.karsein.layers import Layer
from doe_ml.models.karsein.splines import basis

CURVE_POINTS = np.linspace(-2, 2, 81, dtype=np.float32)


@dataclass(frozen=True)
class Cubics:
    coefficients: NDArray[np.float64]  # (inputs, coordinates, 4), in rising powers
    rmse: NDArray[np.float64]  # (inputs, coordinates)

    def formula(self, index: int, coordinate: int = 0) -> str:
        text = "{:.4g} {:+.4g}x {:+.4g}x^2 {:+.4g}x^3".format(*self.coefficients[index, coordinate])
        return text.replace(" +", " + ").replace(" -", " - ")


def curves(layer: Layer, degree: int) -> NDArray[Any]:
    coefficients = np.asarray(layer.coefficients)
    functions = basis(CURVE_POINTS, coefficients.shape[-1] - degree, degree)
    drawn: NDArray[Any] = CURVE_POINTS / (1 + np.exp(-CURVE_POINTS)) + coefficients @ functions
    return drawn


def fit_cubics(x: NDArray[Any], values: NDArray[Any]) -> Cubics:
    """Fit cubics by least squares along the last axis of (inputs, coordinates, rows)."""
    coefficients, rmse = zip(*map(_fit_input, x, values), strict=True)
    return Cubics(np.array(coefficients), np.array(rmse))


def _fit_input(x: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    # Products crowd around 0, where powers of the raw x could not be told apart.
    centre, spread = x.mean(axis=1, keepdims=True, dtype=float), np.ptp(x, axis=1, keepdims=True)
    spread = np.where(spread > 1e-6, spread.astype(float), np.inf)
    z = (x - centre) / spread
    powers = np.stack([np.ones_like(z), z, z * z, z * z * z], axis=1)
    inverse = np.linalg.pinv(powers @ powers.mT, rtol=1e-12, hermitian=True)
    in_z = (inverse @ (powers @ values[..., None]))[..., 0]
    residuals = values - (in_z[:, None] @ powers)[:, 0]

    low, high = np.ogrid[:4, :4]
    expansion = np.vectorize(comb)(high, low) * (-centre[..., None]) ** abs(high - low)
    in_x = expansion @ (in_z / spread ** np.arange(4))[..., None]
    return in_x[..., 0], np.sqrt((residuals**2).mean(axis=1))
