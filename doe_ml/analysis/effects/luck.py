"""How much of a factor's effect may be peculiar to the few seeds that it was seen on.

A seed may suit one model or optimiser. So the effect varies over seeds, as in a random-effects
model, and its standard deviation, the luck, has a posterior. Probes on other seeds that agree with
the search speak for little luck, and so does a winner whose score hardly varies over seeds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, softmax

from doe_ml.study.domains import Floats

# The prior. Half of all factors have luck, from the noise up to so many times the winner's spread
# over seeds, and to no less than so many times the noise.
SPREADS, NOISES, STEPS = 4, 64, 13
DF = 10  # of a probe's miss, since the surrogate errs in other ways too


@dataclass(frozen=True)
class Luck:
    """All sizes are in standard deviations of the noise."""

    sizes: Floats  # that it may have, from 0 up
    chances: Floats

    @classmethod
    def of(cls, numeric: bool, misses: Floats, errors: Floats, spread: float, df: int) -> "Luck":
        """`misses` are the probes' departures from the other trials, with their standard `errors`.

        `spread` is the standard deviation of the winner's score over seeds, on `df`.
        """
        sizes = np.append(0, np.geomspace(1, max(SPREADS * spread, NOISES), STEPS))
        prior = 1 / sizes[1:] if numeric else np.ones(STEPS)  # along a range, much luck is rare
        logs = np.log(np.append(prior.sum(), prior))
        variances = errors**2 + 2 * sizes[:, None] ** 2  # the luck of both seeds
        logs -= np.sum(np.log(variances) + (DF + 1) * np.log1p(misses**2 / variances / DF), 1) / 2
        # A seed may also shift all scores alike, so the spread only bounds the luck. A tilt moves
        # each end of a range by half its size, and two categories have a luck each.
        ratios = np.minimum(spread**2 / (1 + sizes**2 / (4 if numeric else 2)), 1)
        return cls(sizes, softmax(logs - df / 2 * (ratios - 1 - np.log(ratios))))

    def reaches(self, size: float) -> float:
        """The chance that luck alone makes an effect so large."""
        return float(self.chances[1:] @ (2 * ndtr(-size / self.sizes[1:])))

    def draws(self, count: int) -> Floats:
        """Fixed draws of what it adds to an effect."""
        rng = np.random.default_rng(1)
        sizes = self.sizes[np.searchsorted(np.cumsum(self.chances[:-1]), rng.random(count))]
        return np.asarray(sizes * rng.normal(size=count))
