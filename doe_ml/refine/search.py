"""An arm while it is being refined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from doe_ml.analysis.winner.winner import Arm
from doe_ml.designs.region import Region
from doe_ml.results.candidates import Candidates
from doe_ml.results.rounds import RefineRound
from doe_ml.study.domains import Floats
from doe_ml.study.levels import identity
from doe_ml.surrogate.feasibility import Feasibility
from doe_ml.surrogate.gp import Surrogate, fit_surrogate
from doe_ml.surrogate.likelihood import Observations

STEP = 0.3  # of the scores' range
FEWEST_ABOVE, MOST_ABOVE = 3, 0.6  # a count, and a share: with more, the good scores rule the fit


@dataclass(frozen=True)
class Search(Arm):
    """Its candidates are in the order in which they were tried."""

    narrowed: Region = field(kw_only=True)  # with negligible factors held: where it proposes
    rounds: list[RefineRound] = field(kw_only=True)  # of all arms

    @cached_property
    def name(self) -> str:
        return identity(self.level)

    @cached_property
    def feasibility(self) -> Feasibility:
        return Feasibility.fitted(self.region, self.tried)


def guide(
    region: Region, tried: Candidates, start: Sequence[float] | None = None
) -> Surrogate | None:
    """The surrogate that a search goes by. None while nothing has worked, or no score differs."""
    if not (region.free and tried.worked.any() and np.ptp(tried.score) > 0):
        return None
    return fit_surrogate(region, Observations.of(tried.coded, lowered_step(tried.score)), start)


def lowered_step(scores: Floats) -> Floats:
    """Shrink a step down from the good scores until it is no higher than they differ.

    A smooth surrogate misses a step by much, and would take their differences for noise too.
    """
    falling = np.sort(scores)[::-1]
    drops, above = -np.diff(falling), falling[0] - falling[:-1]
    steps = (drops > np.maximum(STEP * np.ptp(scores), above)) & (above > 0)
    steps[: FEWEST_ABOVE - 1] = steps[int(MOST_ABOVE * len(scores)) :] = False
    if not steps.any():
        return scores
    last = np.flatnonzero(steps)[-1]
    depths = np.maximum(falling[last] - scores, 0)
    return np.asarray(scores + depths * (1 - above[last] / drops[last]))
