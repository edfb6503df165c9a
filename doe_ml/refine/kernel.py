"""The prior covariance of a response: a shrunk quadratic surface, and what it misses.

It is a sum of five parts, each with a variance of its own: the surface's slopes, its products and
its squares; a smooth curve along each numeric factor; and a Matérn 5/2 term for all the rest.
One weight for each factor scales it in every part, so an idle factor fades from them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats

# Normal priors for the logs of the weights and variances, in standardised heights.
WEIGHT, WEIGHT_SD = 0.0, 0.7  # with two factors; weights shrink with the root of their number
VARIANCES = {"slopes": -1.5, "products": -4.0, "squares": -2.0, "curves": 0.0, "rest": 0.3}
VARIANCE_SD = 1.0
BEND_SD = 0.5  # how far a factor's scale may be stretched toward one end
LEVEL_SPACING = 1.0  # of a categorical factor's indicators
INTERCEPT = 1.0  # its variance

# The curves are sums of cosines whose sizes fall with their frequency. Their period is longer
# than the range, so that a curve may still have a slope at either end.
_ORDERS = np.arange(1, 7)
_FREQUENCIES, _PHASES, _SIZES = _ORDERS * np.pi / 2.4, _ORDERS * np.pi / 2, _ORDERS**-1.7


class Inputs:
    """Coded points as the kernel's inputs: numeric factors first, then an indicator per level.

    An absent factor is 0, which is the centre of a range and the average of the levels.
    """

    def __init__(self, region: Region) -> None:
        self._numeric = [column for column in region.free if region.numeric[column]]
        listed = [column for column in region.free if not region.numeric[column]]
        levels = [region.space.factors[column].domain.grid() for column in listed]
        counts = np.array([len(one) for one in levels], dtype=np.intp)
        self._listed = np.repeat(np.array(listed, dtype=np.intp), counts)
        self._levels = np.concatenate([[], *levels])
        self._shares = np.repeat(1 / counts, counts)
        self.numerics, self.factors = len(self._numeric), len(region.free)
        # Which factor each input belongs to.
        self.owner = np.repeat(np.arange(self.factors), [1] * self.numerics + counts.tolist())

    def __call__(self, coded: Floats) -> Floats:
        chosen = coded[:, self._listed]
        indicators = ((chosen == self._levels) - self._shares) * LEVEL_SPACING + 0 * chosen
        inputs = np.concatenate([coded[:, self._numeric], indicators], axis=1)
        inputs[np.isnan(inputs)] = 0
        return inputs

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The means and standard deviations of a kernel's parameters."""
        counts = [self.factors, self.numerics, len(VARIANCES)]
        weight = WEIGHT - np.log(self.factors / 2) / 2
        means = np.concatenate([np.repeat([weight, 0.0], counts[:2]), list(VARIANCES.values())])
        return means, np.repeat([WEIGHT_SD, BEND_SD, VARIANCE_SD], counts)


class Features(NamedTuple):
    """Weighted functions of the inputs, with a row for each point."""

    linear: Floats
    squares: Floats
    waves: Floats


@dataclass(frozen=True)
class Covariance:
    """A covariance matrix, with the pieces that its gradient needs."""

    total: Floats
    parts: tuple[Floats, ...]  # in the order of VARIANCES, each of variance 1
    decay: Floats  # the Matérn term's derivative by the squared distance


class Kernel:
    """`parameters` are log weights, bends and log variances, as in `Inputs.prior`."""

    def __init__(self, inputs: Inputs, parameters: Floats) -> None:
        self.inputs = inputs
        self.weights = np.exp(parameters[: inputs.factors])[inputs.owner]
        self.bends = np.tanh(parameters[inputs.factors : -len(VARIANCES)])
        self.variances = np.exp(parameters[-len(VARIANCES) :])

    def features(self, points: Floats) -> Features:
        bent, numerics = self._bent(points), self.inputs.numerics
        weights = self.weights[:numerics]
        waves = np.cos(bent[:, :, None] * _FREQUENCIES + _PHASES) * (weights[:, None] * _SIZES)
        return Features(
            linear=np.concatenate([bent, points[:, numerics:]], axis=1) * self.weights,
            squares=(1.5 * bent * bent - 0.5) * weights,
            waves=waves.reshape(len(points), numerics * len(_ORDERS)),
        )

    def between(self, left: Features, right: Features) -> Covariance:
        slopes = left.linear @ right.linear.T
        squared = _norms(left.linear)[:, None] + _norms(right.linear) - 2 * slopes
        distance = np.sqrt(5 * np.maximum(squared, 0))
        fading = np.exp(-distance)
        near = (1 + distance) * fading
        parts = (
            slopes,
            slopes * slopes,
            left.squares @ right.squares.T,
            left.waves @ right.waves.T,
            near + 5 / 3 * squared * fading,
        )
        total = np.full(slopes.shape, INTERCEPT)
        for variance, part in zip(self.variances, parts, strict=True):
            total += variance * part
        return Covariance(total, parts, -5 / 6 * near)

    def variance(self, at: Features) -> Floats:
        slopes = _norms(at.linear)
        parts = [
            slopes,
            slopes * slopes,
            _norms(at.squares),
            _norms(at.waves),
            np.ones_like(slopes),
        ]
        return np.asarray(INTERCEPT + self.variances @ np.array(parts))

    def gradient(self, points: Floats, at: Features, own: Covariance, pull: Floats) -> Floats:
        """By the parameters, of a function whose derivative by `own.total` is `pull`."""
        slopes, products, squares, curves, rest = self.variances
        numerics, bent = self.inputs.numerics, self._bent(points)
        spacing = 4 * rest * pull * own.decay
        by_linear = (pull * (2 * slopes + 4 * products * own.parts[0]) - spacing) @ at.linear
        by_linear += spacing.sum(axis=1)[:, None] * at.linear
        by_squares = 2 * squares * (pull @ at.squares)
        by_waves = (2 * curves * (pull @ at.waves)).reshape(*bent.shape, len(_ORDERS))

        by_weight = (by_linear * at.linear).sum(axis=0)
        by_weight[:numerics] += (by_squares * at.squares).sum(axis=0)
        by_weight[:numerics] += np.einsum("ijk,ijk->j", by_waves, at.waves.reshape(by_waves.shape))
        sines = np.sin(bent[:, :, None] * _FREQUENCIES + _PHASES)
        by_bent = by_linear[:, :numerics] + 3 * bent * by_squares
        by_bent -= (by_waves * sines) @ (_SIZES * _FREQUENCIES)
        by_bend = (by_bent * (1 - points[:, :numerics] ** 2) / 2).sum(axis=0)
        return np.concatenate([
            np.bincount(self.inputs.owner, by_weight),
            by_bend * self.weights[:numerics] * (1 - self.bends**2),
            self.variances * [np.vdot(pull, part) for part in own.parts],
        ])  # fmt: skip

    def _bent(self, points: Floats) -> Floats:
        """The numeric inputs, stretched toward one end. The ends and the order stay."""
        numeric = points[:, : self.inputs.numerics]
        return np.asarray(numeric + self.bends * (1 - numeric * numeric) / 2)


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
