"""The surrogate: a Gaussian process on warped scores, fitted by its posterior mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats, Ints
from doe_ml.surrogate.kernel import Basis, Features, Kernel
from doe_ml.surrogate.warp import Warp, relative_gaps

# Normal priors for the log of the noise's variance, and for the log of the warp's knee.
NOISE, NOISE_SD = -4.5, 1.75
KNEE, KNEE_SD = 1.0, 1.0
FARTHEST = 5.0  # prior standard deviations that a parameter may stray
JITTER = 1e-9  # of the largest variance, so that the covariance can always be factored
STEPS = 12  # of the optimiser; few are needed, since each round starts where the last one ended
MOST_FITTED = 200  # candidates that the parameters are fitted to
Z = 1.96  # standard deviations in half a 95% interval
MOST_KEPT = 1000  # candidates that the surrogate rests on


@dataclass(frozen=True)
class Surrogate:
    """A fitted Gaussian process. `scores` turns its warped scale into the metric's units."""

    kernel: Kernel
    noise: float  # the variance of a candidate's warped score
    known: Features
    whitener: Floats  # the inverse of the Cholesky factor of the known points' covariance
    whitened: Floats  # their warped scores, times the whitener
    warp: Warp
    top: float  # the best score
    unit: float  # of the warp's gaps
    state: list[float]  # the parameters, for the next fit to start from

    def predict(self, coded: Floats) -> tuple[Floats, Floats, Floats]:
        """The expected score at each point, and the ends of its 95% interval."""
        mean, error = self.posterior(coded)
        return self.scores(mean), self.scores(mean - Z * error), self.scores(mean + Z * error)

    def posterior(self, coded: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of the warped score at each point."""
        _, shared, variance = self._against_known(coded)
        return shared @ self.whitened, np.sqrt(variance)

    def scores(self, warped: Floats) -> Floats:
        return self.top - self.unit * self.warp.gaps(warped)

    @property
    def noise_near_top(self) -> float:
        """The standard deviation of a good candidate's score, in the metric's units."""
        return float(self.unit * self.warp.knee * self.warp.spread * np.sqrt(self.noise))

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
    region: Region, coded: Floats, scores: Floats, start: Sequence[float] | None = None
) -> Surrogate:
    """Fit scores, which must not all be equal. `start` is the `state` of an earlier fit."""
    basis, (gaps, unit) = Basis(region), relative_gaps(scores)
    means, sds = (
        np.append(kernel, others)
        for kernel, others in zip(basis.prior, [(NOISE, KNEE), (NOISE_SD, KNEE_SD)], strict=True)
    )
    fitted = _thin(gaps, MOST_FITTED, best=0)
    plain = basis.features(coded[fitted])

    def negative_log_posterior(standard: Floats) -> tuple[float, Floats]:
        within = np.clip(standard, -FARTHEST, FARTHEST)
        value, gradient = negative_log_likelihood(means + sds * within, basis, plain, gaps[fitted])
        slopes = np.where(within == standard, gradient * sds, 0)
        return value + float(standard @ standard) / 2, slopes + standard

    resumed = start is not None and len(start) == len(means)
    steps = STEPS if resumed else 3 * STEPS
    mode = minimize(
        negative_log_posterior,
        np.array(start) if resumed else np.zeros(len(means)),
        jac=True,
        method="L-BFGS-B",
        options={"maxfun": steps, "maxiter": steps, "ftol": 1e-4},
    )
    state = np.clip(mode.x, -FARTHEST, FARTHEST).round(3)
    parameters = means + sds * state
    kernel, noise = Kernel(basis, parameters[:-2]), float(np.exp(parameters[-2]))
    warp, kept = Warp.of(gaps, parameters[-1]), _thin(gaps, MOST_KEPT, best=MOST_KEPT // 2)
    known = kernel.weigh(basis.features(coded[kept]))
    whitener = _whitener(kernel.between(known, known).total, noise)
    whitened = whitener @ warp.warped[kept]
    top = float(scores.max())
    return Surrogate(kernel, noise, known, whitener, whitened, warp, top, unit, state.tolist())


def negative_log_likelihood(
    parameters: Floats, basis: Basis, plain: Features, gaps: Floats
) -> tuple[float, Floats]:
    """Minus the log likelihood of the gaps, and its gradient.

    The parameters are the kernel's, then the logs of the noise's variance and of the knee.
    """
    kernel, noise = Kernel(basis, parameters[:-2]), np.exp(parameters[-2])
    at, warp = kernel.weigh(plain), Warp.of(gaps, parameters[-1])
    own = kernel.between(at, at)
    whitener = _whitener(own.total, noise)
    precision = whitener.T @ whitener
    dual = precision @ warp.warped
    value = warp.warped @ dual / 2 - np.log(whitener.diagonal()).sum() - warp.log_jacobian
    sensitivity = (precision - dual[:, None] * dual) / 2
    others = [noise * sensitivity.trace(), dual @ warp.warped_slope - warp.log_jacobian_slope]
    return float(value), np.append(kernel.gradient(at, own, sensitivity), others)


def _whitener(covariance: Floats, noise: float) -> Floats:
    noisy = covariance.copy()
    noisy.flat[:: len(noisy) + 1] += noise + JITTER * covariance.diagonal().max()
    factor, _ = dpotrf(noisy.T, lower=1, overwrite_a=1)
    return np.asarray(dtrtri(factor, lower=1, overwrite_c=1)[0])


def _thin(gaps: Floats, most: int, best: int) -> Ints:
    """At most so many rows: the `best`, and others evenly by rank, down to the worst."""
    if len(gaps) <= most:
        return np.arange(len(gaps))
    ranks = np.linspace(best, len(gaps) - 1, most - best).astype(np.intp)
    return np.argsort(gaps, kind="stable")[np.append(np.arange(best), ranks)]
