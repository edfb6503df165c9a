"""The surrogate: a Gaussian process on warped scores, fitted by its posterior mode."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats
from doe_ml.surrogate.kernel import Features, Kernel
from doe_ml.surrogate.likelihood import Likelihood, Observations, whitener_of
from doe_ml.surrogate.warp import Warp

STEPS = 12  # of the optimiser; few are needed, since each round starts where the last one ended
MOST_OUTLIERS, OUTLIER_COST = 3, 3.0  # the cost is minus the log of a chance of 5%
MOST_FITTED = 200  # candidates that the parameters are fitted to
MOST_KEPT = 1000  # candidates that the surrogate rests on


@dataclass(frozen=True)
class Surrogate:
    """A fitted Gaussian process. `scores` turns its warped scale into the metric's units."""

    likelihood: Likelihood
    state: list[float]  # the parameters, for the next fit to start from
    kernel: Kernel
    noise: float  # the variance of a usual candidate's warped score
    warp: Warp
    seen: Observations
    known: Features
    whitener: Floats  # the inverse of the Cholesky factor of the known points' covariance
    whitened: Floats  # their warped scores, times the whitener

    def posterior(self, coded: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the warped score at each point."""
        _, shared, variance = self._against_known(coded)
        return shared @ self.whitened, np.sqrt(variance)

    def joint(self, coded: Floats) -> tuple[Floats, Floats]:
        """The means of the warped scores at some points, and their covariance."""
        at, shared, _ = self._against_known(coded)
        return shared @ self.whitened, self.kernel.between(at, at).total - shared @ shared.T

    def scores(self, warped: Floats) -> Floats:
        return self.seen.top - self.seen.unit * self.warp.gaps(warped)

    @cached_property
    def noise_near_top(self) -> float:
        """The standard deviation of a good candidate's score, in the metric's units."""
        gap = np.quantile(self.seen.gaps, 0.1)
        return float(self.seen.unit * (self.warp.knee + gap) * self.warp.spread * self.noise**0.5)

    @cached_property
    def most_noise(self) -> float:
        """The same at most: among sparse trials, the fit may have taken noise for detail."""
        errors = self.departures(np.eye(len(self.whitened)))[1]
        return self.noise_near_top * float(np.quantile(errors, 0.25) / self.noise**0.5)

    @cached_property
    def signal(self) -> float:
        """The log of how much likelier it makes the scores than mere noise does."""
        misses = self.whitened @ self.whitened - len(self.whitened)
        return float(np.log(self.whitener.diagonal()).sum() - misses / 2)

    def departures(self, patterns: Floats) -> tuple[Floats, Floats]:
        """How far the warped scores leave the fit along each column, and the standard errors.

        A column that marks one score gives its miss, as predicted by all the others.
        """
        whitened = self.whitener @ patterns
        errors = 1 / np.linalg.norm(whitened, axis=0)
        return self.whitened @ whitened * errors**2, errors

    @cached_property
    def negative_log_posterior(self) -> float:
        """The negative log posterior of its parameters."""
        return self.likelihood.penalized(np.array(self.state))[0]

    def evidence_for(self, columns: Collection[int], enough: float) -> float:
        """The log likelihood ratio of this fit to the best one without some factors.

        A run can go wrong by chance, and an idle factor would then explain it. So while the ratio
        is `enough`, the fit without may set its worst misses aside, each at a cost.
        """
        full, state, least = self.likelihood, np.array(self.state), np.inf
        value, reduced = self.negative_log_posterior, state
        for outliers in range(MOST_OUTLIERS + 1):
            if outliers:
                full = replace(full, seen=full.without(columns).without_worst(reduced))
                if not np.ptp(full.seen.gaps):
                    return min(least, OUTLIER_COST * outliers)
                state, value = full.mode(state, 3 * STEPS)
            reduced, other = full.without(columns).mode(state, 3 * STEPS)
            if (least := min(least, other - value + OUTLIER_COST * outliers)) <= enough:
                break
        return least

    def believing(self, coded: Floats) -> "Surrogate":
        """Condition on this one point giving its predicted score (the kriging believer)."""
        at, (shared,), (variance,) = self._against_known(coded)
        whitener = np.pad(self.whitener, (0, 1))
        whitener[-1] = np.append(-shared @ self.whitener, 1) / np.sqrt(variance + self.noise / 4)
        known = Features(*map(np.vstack, zip(self.known, at, strict=True)))
        return replace(self, known=known, whitener=whitener, whitened=np.append(self.whitened, 0))

    def _against_known(self, coded: Floats) -> tuple[Features, Floats, Floats]:
        at = self.kernel.weigh(self.kernel.basis.features(coded))
        shared = self.kernel.between(at, self.known).total @ self.whitener.T
        variance = self.kernel.variance(at) - np.einsum("ij,ij->i", shared, shared)
        return at, shared, np.maximum(variance, 1e-12)


def fit_surrogate(
    region: Region, seen: Observations, start: Sequence[float] | None = None, steps: int = 0
) -> Surrogate:
    """Fit scores, which must not all be equal. `start` is the `state` of an earlier fit."""
    likelihood = Likelihood(region, seen.thinned(MOST_FITTED, best=0))
    state = np.zeros(len(likelihood.prior[0]))
    if resumed := start is not None and len(start) == len(state):
        state = np.array(start)
    state = likelihood.mode(state, steps or (STEPS if resumed else 3 * STEPS))[0].round(3)
    kernel, noise, log_knee = likelihood.unpack(state)
    seen = seen.thinned(MOST_KEPT, best=MOST_KEPT // 2)
    warp, known = Warp.of(seen.gaps, log_knee), kernel.weigh(kernel.basis.features(seen.coded))
    errors = noise * seen.errors
    whitener = whitener_of(kernel.between(known, known).total + seen.shifts, errors)
    return Surrogate(
        likelihood, state.tolist(), kernel, noise, warp, seen, known, whitener,
        whitener @ warp.warped,
    )  # fmt: skip
