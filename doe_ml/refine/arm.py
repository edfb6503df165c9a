"""One tuning problem: the whole study, or one level of its `compare` factors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.refine.feasibility import Feasibility
from doe_ml.results.candidates import Evidence
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.levels import Settings, identity
from doe_ml.study.trials import Round
from doe_ml.surrogate.gp import Surrogate, fit_surrogate

CONTENDERS = 500  # of more candidates than this, only those with the best scores are judged
CAUTION = 0.5  # standard errors by which a candidate's fitted score is lowered, to name a winner


@dataclass(frozen=True)
class Arm:
    level: Settings  # of the compare factors; empty where there are none
    whole: Region  # all that the level allows, which the surrogate covers
    region: Region  # the same with negligible factors held, where proposals come from
    tried: Evidence
    rounds: list[Round]  # of refinement, in all arms

    @cached_property
    def name(self) -> str:
        return identity(self.level)

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """None until the results differ. The last round's fit is where this one starts."""
        tried = self.tried
        if not self.whole.free or not tried.worked.any() or np.ptp(tried.score) == 0:
            return None
        fits = (one.notes["fits"] for one in reversed(self.rounds))
        start = next((fit[self.name] for fit in fits if self.name in fit), None)
        return fit_surrogate(self.whole, tried.coded, tried.score, start)

    @cached_property
    def feasibility(self) -> Feasibility:
        return Feasibility.fitted(self.whole, self.tried)

    @cached_property
    def eligible(self) -> Mask:
        """The tried candidates that worked and met the requirements."""
        return np.asarray(self.tried.worked & (self.tried.shortfall == 0))

    @cached_property
    def heights(self) -> tuple[Floats, Floats]:
        """The surrogate's mean and standard error at each tried candidate that could win."""
        tried, error = self.tried, np.zeros(len(self.tried.score))
        if self.surrogate is None:
            return tried.score, error
        mean = np.full(len(tried.score), -np.inf)
        rows = np.lexsort((-tried.score, tried.shortfall))[:CONTENDERS]
        mean[rows], error[rows] = self.surrogate.predict(tried.coded[rows])
        return mean, error

    @cached_property
    def fitted(self) -> Floats:
        """The score that the fit gives each tried candidate; -inf where it cannot win."""
        mean, _ = self.heights
        scores = self.surrogate.scores(mean) if self.surrogate else mean
        return np.where(self.eligible, scores, -np.inf)

    @cached_property
    def best(self) -> int:
        """The winner among the tried candidates: by the fit, not by the luckiest trial.

        Where none meets the requirements, it is the nearest miss.
        """
        mean, error = self.heights
        return int(
            np.lexsort((CAUTION * error - mean, self.tried.shortfall, ~self.tried.worked))[0]
        )

    @property
    def winner(self) -> Floats:
        """The winner as a coded matrix of one row."""
        return self.tried.coded[[self.best]]
