"""One tuning problem: the whole study, or one level of its `compare` factors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.refine.evidence import Evidence
from doe_ml.refine.kriging import Surrogate
from doe_ml.refine.propose import standing
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.levels import Settings, identity
from doe_ml.study.trials import Round


@dataclass(frozen=True)
class Arm:
    level: Settings  # of the compare factors; empty where there are none
    region: Region
    tried: Evidence
    rounds: list[Round]  # of refinement, in all arms

    @cached_property
    def name(self) -> str:
        return identity(self.level)

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """None until the results differ. The last round's fit is where this one starts."""
        if not self.region.free or not self.tried.worked.any() or np.ptp(self.tried.score) == 0:
            return None
        fits = (one.notes["fits"] for one in reversed(self.rounds))
        start = next((fit[self.name] for fit in fits if self.name in fit), None)
        return Surrogate(self.region, self.tried, start, np.random.default_rng(len(self.rounds)))

    @cached_property
    def ranking(self) -> Ints:
        """The tried candidates, best first: those that failed least, and of them by the fit."""
        tried = self.tried
        merit = standing(self.surrogate, tried.coded) if self.surrogate else tried.score
        return np.lexsort((-merit, tried.failed == 1))

    @cached_property
    def predicted(self) -> Floats:
        """The fit's score for each tried candidate."""
        if self.surrogate is None:
            return self.tried.score
        return self.surrogate.natural(self.surrogate.predict(self.tried.coded)[0].mean(0))

    @property
    def winner(self) -> Floats:
        """The best tried candidate, as a matrix of one row."""
        return self.tried.coded[self.ranking[:1]]
