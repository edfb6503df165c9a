"""An arm while it is being refined."""

from dataclasses import dataclass, field
from functools import cached_property

from doe_ml.analysis.winner.winner import Arm
from doe_ml.designs.region import Region
from doe_ml.results.rounds import RefineRound
from doe_ml.study.levels import identity
from doe_ml.surrogate.feasibility import Feasibility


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
