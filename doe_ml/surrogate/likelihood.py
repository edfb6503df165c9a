"""How well the surrogate's parameters explain some scores, and the parameters that do it best."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.surrogate.kernel import Basis, Features, Kernel
from doe_ml.surrogate.warp import Warp

# Normal priors, as mean and standard deviation, for the logs of these.
NOISE = -4.5, 1.75  # a variance on the warped scale
KNEE = 1.0, 1.0
FARTHEST = 5.0  # prior standard deviations that a parameter may stray
SHIFT = 1.0  # the variance of what other seeds add: so large that only the data decide it
JITTER = 1e-9  # of the largest variance, so that the covariance can always be factored


@dataclass(frozen=True)
class Observations:
    """Candidates' scores, as their gaps to the best in units of the median gap."""

    coded: Floats
    gaps: Floats
    errors: Floats  # the variance of each one's noise, against a usual candidate's
    block: Ints  # 0 on the search's seeds; each other set of seeds has a number
    top: float
    unit: float
    noise: tuple[float, float] | None = None  # its standard deviation by repeats, and their df
    shifted: bool = False  # those repeats also hold a shift between seeds, so it is only a bound

    @classmethod
    def of(cls, coded: Floats, scores: Floats) -> "Observations":
        """For scores that are not all equal, on the same seeds."""
        gaps, count = scores.max() - scores, len(scores)
        unit = float(np.quantile(gaps[gaps > 0], 0.5, method="lower"))
        block = np.zeros(count, dtype=np.intp)
        return cls(coded, gaps / unit, np.ones(count), block, float(scores.max()), unit)

    def thinned(self, most: int, best: int) -> "Observations":
        """At most so many: the `best`, and others evenly by rank, down to the worst."""
        if len(self.gaps) <= most:
            return self
        ranks = np.linspace(best, len(self.gaps) - 1, most - best).astype(np.intp)
        return self.take(np.argsort(self.gaps, kind="stable")[np.append(np.arange(best), ranks)])

    def take(self, rows: Ints) -> "Observations":
        arrays = {name: getattr(self, name)[rows] for name in ("coded", "gaps", "errors", "block")}
        return replace(self, **arrays)

    @property
    def scores(self) -> Floats:
        return self.top - self.unit * self.gaps

    @property
    def fallen(self) -> Mask:
        """Those that are nearer to the worst score than to the best."""
        return np.asarray(self.gaps > self.gaps.max() / 2)

    @property
    def loadings(self) -> Floats:
        """The warp's slope at each score, which scales a shift between seeds."""
        return np.asarray(1 / (1 + self.gaps / np.exp(KNEE[0])))

    @cached_property
    def shifts(self) -> Floats | float:
        """The covariance that comes from sharing other seeds than the search's."""
        if not self.block.any():
            return 0.0
        shared = (self.block[:, None] == self.block) & (self.block > 0)
        return np.asarray(SHIFT * shared * np.outer(self.loadings, self.loadings))


@dataclass(frozen=True)
class Likelihood:
    """A state holds the kernel's parameters, the noise and the knee, in units of their priors."""

    region: Region
    seen: Observations
    dropped: tuple[int, ...] = ()  # the weights that are held at 0

    def without(self, columns: Collection[int]) -> "Likelihood":
        return replace(self, dropped=tuple(map(self._basis.columns.index, columns)))

    @cached_property
    def prior(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each parameter."""
        others = np.transpose([NOISE, KNEE])
        means, sds = map(np.append, self._basis.prior, others)
        absent = np.isnan(self.seen.coded[:, self._basis.columns]).all(axis=0)
        means[[*self.dropped, *np.flatnonzero(absent)]] = -np.inf
        return means, sds

    def unpack(self, state: Floats) -> tuple[Kernel, float, float]:
        """The kernel, the variance of the noise, and the log of the knee."""
        means, sds = self.prior
        parameters = means + sds * state
        return Kernel(self._basis, parameters[:-2]), np.exp(parameters[-2]), parameters[-1]

    def mode(self, start: Floats, steps: int) -> tuple[Floats, float]:
        """The most probable state that so many steps find, and its `penalized` value."""
        options = {"maxfun": steps, "maxiter": steps, "ftol": 1e-4}
        found = minimize(self.penalized, start, jac=True, method="L-BFGS-B", options=options)  # type: ignore[call-overload]
        return np.clip(found.x, -FARTHEST, FARTHEST), float(found.fun)

    def penalized(self, state: Floats) -> tuple[float, Floats]:
        """The negative log posterior, and its gradient."""
        within = np.clip(state, -FARTHEST, FARTHEST)
        value, gradient = self.negative_log(within)
        return value + float(state @ state) / 2, np.where(within == state, gradient, 0) + state

    def negative_log(self, state: Floats) -> tuple[float, Floats]:
        """The negative log likelihood, and its gradient."""
        seen, (kernel, noise, log_knee) = self.seen, self.unpack(state)
        at, warp = kernel.weigh(self._features), Warp.of(seen.gaps, log_knee)
        own, errors = kernel.between(at, at), noise * seen.errors
        whitener = whitener_of(own.total + seen.shifts, errors)
        precision = whitener.T @ whitener
        dual = precision @ warp.warped
        value = warp.warped @ dual / 2 - np.log(whitener.diagonal()).sum() - warp.log_jacobian
        sensitivity = (precision - dual[:, None] * dual) / 2
        by_noise = errors @ sensitivity.diagonal()
        by_knee = dual @ warp.warped_slope - warp.log_jacobian_slope
        if seen.noise:
            # The repeats' variance is the noise's, times a chi-square over its df.
            (sd, df), scale = seen.noise, seen.unit * warp.knee * warp.spread
            ratio = max((sd / scale) ** 2 / noise, 1e-12)
            if ratio < 1 or not seen.shifted:
                value += df / 2 * (ratio - 1 - np.log(ratio))
                by_noise += df / 2 * (1 - ratio)
                by_knee += df * (1 - ratio) * (1 + warp.spread_slope)
        gradient = np.append(kernel.gradient(at, own, sensitivity), [by_noise, by_knee])
        return float(value), gradient * self.prior[1]

    def without_worst(self, state: Floats) -> Observations:
        """The observations less the one that falls furthest below what the others predict."""
        seen, (kernel, noise, log_knee) = self.seen, self.unpack(state)
        at = kernel.weigh(self._features)
        whitener = whitener_of(kernel.between(at, at).total + seen.shifts, noise * seen.errors)
        dual = whitener.T @ (whitener @ Warp.of(seen.gaps, log_knee).warped)
        worst = np.argmin(dual / np.linalg.norm(whitener, axis=0))
        return seen.take(np.delete(np.arange(len(dual)), worst))

    @cached_property
    def _basis(self) -> Basis:
        return Basis(self.region)

    @cached_property
    def _features(self) -> Features:
        return self._basis.features(self.seen.coded)


def whitener_of(covariance: Floats, errors: Floats) -> Floats:
    """The inverse of the Cholesky factor, after adding `errors` to the diagonal in place."""
    covariance.flat[:: len(errors) + 1] += errors + JITTER * covariance.diagonal().max()
    factor, _ = dpotrf(covariance.T, lower=1, overwrite_a=1)
    return np.asarray(dtrtri(factor, lower=1, overwrite_c=1)[0])
