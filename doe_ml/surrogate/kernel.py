"""The prior covariance of a response: a shrunk quadratic surface, and what it misses.

It is a sum of five parts, each with a variance of its own: the surface's slopes, its products and
its squares; a smooth curve along each numeric factor; and a Matérn 3/2 term for all the rest.
One weight for each factor scales it in every part, so an idle factor fades from them all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats

# Normal priors for the logs of the weights and variances, on the warped scale.
WEIGHT, WEIGHT_SD = 0.15, 1.0  # with two factors; weights shrink with the root of their number
VARIANCES = {"slopes": -0.7, "products": -3.0, "squares": -2.0, "curves": -0.5, "rest": 0.0}
VARIANCE_SD = 1.25
INTERCEPT = 0.3  # its variance

# The curves are sums of cosines whose sizes fall with their frequency. Their period is longer
# than the range, so that a curve may still have a slope at either end.
_ORDERS = np.arange(1, 7)
_FREQUENCIES, _PHASES, _SIZES = _ORDERS * np.pi / 2.4, _ORDERS * np.pi / 2, _ORDERS**-1.7


class Features(NamedTuple):
    """Functions of the factors, with a row for each point."""

    linear: Floats  # the numeric factors, then an indicator for each level of the others
    squares: Floats
    waves: Floats


class Basis:
    """Turns coded points into features.

    An absent factor is 0, which is the centre of a range and the average of the levels.
    """

    def __init__(self, region: Region) -> None:
        self._numeric = [column for column in region.free if region.numeric[column]]
        listed = [column for column in region.free if not region.numeric[column]]
        levels = [region.space.factors[column].domain.grid() for column in listed]
        counts = [len(one) for one in levels]
        self.columns = self._numeric + listed  # in the order of the weights
        self._listed = np.repeat(listed, counts).astype(np.intp)
        self._levels = np.concatenate([[], *levels])
        self._shares = 1 / np.repeat(counts, counts)
        self.factors, numeric = len(region.free), np.arange(len(self._numeric))
        # For each kind of feature, the factor that each of its columns belongs to.
        self.owners = (
            np.repeat(np.arange(self.factors), [1] * len(numeric) + counts),
            numeric,
            np.repeat(numeric, len(_ORDERS)),
        )

    def features(self, coded: Floats) -> Features:
        numbers, chosen = coded[:, self._numeric], coded[:, self._listed]
        numbers[np.isnan(numbers)] = 0
        indicators = np.where(np.isnan(chosen), 0, (chosen == self._levels) - self._shares)
        waves = np.cos(numbers[:, :, None] * _FREQUENCIES + _PHASES) * _SIZES
        return Features(
            linear=np.concatenate([numbers, indicators], axis=1),
            squares=1.5 * numbers * numbers - 0.5,
            waves=waves.reshape(len(coded), len(self.owners[2])),
        )

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The means and standard deviations of a kernel's parameters."""
        weights = np.full(self.factors, WEIGHT - np.log(self.factors / 2) / 2)
        sds = np.repeat([WEIGHT_SD, VARIANCE_SD], [self.factors, len(VARIANCES)])
        return np.append(weights, list(VARIANCES.values())), sds


@dataclass(frozen=True)
class Covariance:
    """A covariance matrix, with the pieces that its gradient needs."""

    total: Floats
    parts: tuple[Floats, ...]  # in the order of VARIANCES, each of variance 1
    fading: Floats  # -2/3 of the Matérn term's derivative by the squared distance


class Kernel:
    """`parameters` are the logs of the weights and of the variances, as in `Basis.prior`."""

    def __init__(self, basis: Basis, parameters: Floats) -> None:
        self.basis = basis
        self.weights, self.variances = np.split(np.exp(parameters), [basis.factors])

    def weigh(self, plain: Features) -> Features:
        """The other methods take features that have been weighed."""
        kinds = zip(plain, self.basis.owners, strict=True)
        return Features(*(columns * self.weights[owner] for columns, owner in kinds))

    def between(self, left: Features, right: Features) -> Covariance:
        slopes = left.linear @ right.linear.T
        squared = _norms(left.linear)[:, None] + _norms(right.linear) - 2 * slopes
        distance = np.sqrt(3 * np.maximum(squared, 0))
        fading = np.exp(-distance)
        parts = (
            slopes,
            slopes * slopes,
            left.squares @ right.squares.T,
            left.waves @ right.waves.T,
            (1 + distance) * fading,
        )
        total = np.full(slopes.shape, INTERCEPT)
        for variance, part in zip(self.variances, parts, strict=True):
            total += variance * part
        return Covariance(total, parts, fading)

    def variance(self, at: Features) -> Floats:
        slopes, squares, waves = map(_norms, at)
        parts = np.array([slopes, slopes * slopes, squares, waves, np.ones_like(slopes)])
        return np.asarray(INTERCEPT + self.variances @ parts)

    def gradient(self, at: Features, own: Covariance, sensitivity: Floats) -> Floats:
        """By the parameters, of a function whose derivative by `own.total` is `sensitivity`."""
        slopes, products, squares, curves, rest = self.variances
        closeness = 6 * rest * sensitivity * own.fading
        by_linear = (
            sensitivity * (2 * slopes + 4 * products * own.parts[0]) + closeness
        ) @ at.linear
        by_linear -= closeness.sum(axis=1)[:, None] * at.linear
        by_features = (
            by_linear,
            2 * squares * (sensitivity @ at.squares),
            2 * curves * (sensitivity @ at.waves),
        )
        by_weight = np.zeros(self.basis.factors)
        for by_kind, kind, owner in zip(by_features, at, self.basis.owners, strict=True):
            by_weight += np.bincount(owner, (by_kind * kind).sum(axis=0), self.basis.factors)
        return np.append(
            by_weight, self.variances * [np.vdot(sensitivity, part) for part in own.parts]
        )


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
