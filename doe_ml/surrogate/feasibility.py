"""The chance that a point meets the study's requirements, from a surrogate for each of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from doe_ml.designs.region import Region
from doe_ml.results.candidates import Candidates
from doe_ml.study.domains import Floats
from doe_ml.surrogate.gp import Surrogate, fit_surrogate
from doe_ml.surrogate.likelihood import Observations

_WARPED = np.linspace(-12, 12, 4801)  # all that a surrogate can tell apart, finely


@dataclass(frozen=True)
class Feasibility:
    """Surrogates of the slack, each with the warped score at which that is zero."""

    bounds: tuple[tuple[Surrogate, float], ...]

    @classmethod
    def fitted(cls, region: Region, tried: Candidates) -> "Feasibility":
        bounds = []
        for slack in tried.slack.T:
            known = np.isfinite(slack)
            # A metric that has not varied yet says nothing of where to go.
            if region.free and known.any() and np.ptp(slack[known]) > 0:
                surrogate = fit_surrogate(region, Observations.of(tried.coded[known], slack[known]))
                bounds.append((surrogate, float(np.interp(0, surrogate.scores(_WARPED), _WARPED))))
        return cls(tuple(bounds))

    def chance(self, coded: Floats) -> Floats:
        """Never quite 0, so that even among hopeless points the least hopeless stands out."""
        chance = np.ones(len(coded))
        for surrogate, zero in self.bounds:
            mean, error = surrogate.posterior(coded)
            z = (mean - zero) / error
            chance *= np.maximum(ndtr(z), 1e-9 / (1 + z**2))
        return chance
