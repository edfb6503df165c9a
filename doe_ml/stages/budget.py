"""Which of the stored rounds' trials belong to the study as it now stands.

Rounds are only ever appended, while the study may be edited. The budget pays for the design, then
for one confirmation, then for superseded confirmations, and last for refinement's candidates.
Trials that are inherited from before an edit always belong. They use up refinement's share, but
leave it a quarter of the budget, so that the edited study can explore what is new in it.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import accumulate, dropwhile
from typing import Any, NamedTuple

from doe_ml.results.rounds import ConfirmRound, DesignRound, ProbeRound, Round, SearchRound
from doe_ml.study.levels import Settings, identity
from doe_ml.study.study import UNBUDGETED_CANDIDATES, Study
from doe_ml.study.trials import Trial

EXPLORING = 4  # inherited trials leave one part in so many of the budget to refinement


@dataclass(frozen=True)
class Account:
    """The trials of a study, by what they are for."""

    design: list[Trial]
    inherited: list[Trial]  # from before an edit, and still inside the study
    uncharged: int  # so many of them come on top of the budget
    refine: list[Trial]  # the probes too
    rounds: list[SearchRound]  # of refinement, with only the candidates that are in `refine`
    superseded: list[Trial]  # earlier confirmations: charged, but not analysed
    confirmation: ConfirmRound | None  # the one that followed exactly this search
    confirm: list[Trial]
    unfunded: list[Trial]  # of refinement, which the budget no longer covers
    room: int  # the candidates that refinement may still add
    spare: int  # the trials that a new confirmation may take

    @property
    def search(self) -> list[Trial]:
        return self.design + self.inherited + self.refine

    @property
    def trials(self) -> list[Trial]:
        return self.search + self.superseded + self.confirm


class _Issued(NamedTuple):
    round: SearchRound
    settings: Settings
    trials: list[Trial]


class Ledger:
    """Turns rounds into trials under one design. It caches, as it is asked after every round."""

    def __init__(self, study: Study, design: DesignRound, earlier: Iterable[Trial] = ()) -> None:
        """`earlier` are the trials from before an edit that fit the study."""
        self.study = study
        self.design = study.trials("design", design.points)
        self._designed = frozenset(map(identity, design.points))
        self._design_round, self._earlier = design, list(earlier)
        self.fixed = digest(study.identifying)
        self._refining: dict[str, list[Trial] | None] = {}

    def account(self, rounds: Sequence[Round]) -> Account:
        study = self.study
        own = [one for one in rounds if not isinstance(one, DesignRound) and self._is_own(one)]
        offered = self._offered(
            [one for one in own if isinstance(one, SearchRound) and study.refine]
        )
        confirmations = [one for one in own if isinstance(one, ConfirmRound)]
        earlier = _distinct(
            trial
            for one in confirmations
            for trial in self.confirming(one.points)
            if trial.replicate <= one.seeds
        )
        # The baseline's confirmation is the same every time, and lies within the reserve.
        baseline = {trial.id for trial in self.confirming([study.complete_baseline or {}])}
        charged = [trial for trial in earlier if trial.id not in baseline]

        funds = self._budget(len(charged)) - len(self.design)
        for_refining = funds - study.confirm_cost - len(charged)
        spent = list(accumulate((len(one.trials) for one in offered), initial=0))
        kept, last = bisect_right(spent, max(for_refining, 0)) - 1, None
        if confirmations and study.confirm:
            # The last confirmation is not superseded while its search is still the whole search.
            refined, searched = confirmations[-1].refined, confirmations[-1].searched
            cost = max(study.confirm_cost, len(self.confirming(confirmations[-1].points)))
            if (
                kept <= refined <= len(offered)
                and spent[refined] + cost <= funds
                and trials_digest(self.design + _trials(offered[:refined])) == searched
            ):
                kept, last = refined, confirmations[-1]

        confirm = self.confirming(last.points, last.once) if last else []
        funds -= spent[kept]
        current = {trial.id for trial in confirm}
        superseded = [t for t in (earlier if last else charged) if t.id not in current]
        reserved = len(confirm) if last and not last.once else study.confirm_cost
        superseded = superseded[: max(funds - reserved, 0)]
        spare = funds - len(superseded) - len(confirm)
        refine, unfunded = _trials(offered[:kept]), _trials(offered[kept:])
        inherited = self._inherited(rounds, refine, offered[kept:])
        charge = self._charge(len(inherited), spare - (reserved - len(confirm)))
        covered = {trial.id for trial in inherited}
        return Account(
            design=self.design,
            inherited=inherited,
            uncharged=len(inherited) - charge,
            refine=refine,
            rounds=_regroup(offered[:kept]),
            superseded=superseded,
            confirmation=last,
            confirm=confirm,
            unfunded=[trial for trial in unfunded if trial.id not in covered],
            room=max(for_refining - charge - spent[kept], 0) // study.candidate_cost,
            spare=spare - charge,
        )

    def confirming(self, candidates: Iterable[Settings], once: bool = False) -> list[Trial]:
        """The candidates that are still in the study, on the confirmation's fresh seeds."""
        if not self.study.confirm:
            return []
        space = self.study.space
        inside = filter(space.choices.contains, candidates)
        return _seeded(_distinct(self.study.trials("confirm", space.cross(inside))), once)

    def _inherited(
        self, rounds: Sequence[Round], refine: list[Trial], unfunded: Sequence[_Issued]
    ) -> list[Trial]:
        """The earlier trials that the study does not have already.

        What a new design crowds out of the budget is inherited; what a lowered budget cuts is not.
        """
        if not self._earlier:
            return []
        since = {id(one) for one in dropwhile(lambda one: one != self._design_round, rounds)}
        cut = _trials([one for one in unfunded if id(one.round) in since])
        taken = {trial.id for trial in self.design + refine + cut}
        return [trial for trial in self._earlier if trial.id not in taken]

    def _charge(self, inherited: int, unspent: int) -> int:
        """How many of the inherited trials the budget pays for."""
        if (budget := self.study.budget) is None:
            return 0
        most = budget - len(self.design) - self.study.confirm_cost - budget // EXPLORING
        return max(min(inherited, most, unspent), 0)

    def _offered(self, rounds: Sequence[SearchRound]) -> list[_Issued]:
        """The candidates that are inside the study, each with the trials that it adds.

        It may add few or none: after an edit the design may have run it, and candidates share
        points where a factor exists in only some contexts.
        """
        seen: set[str] = set()
        offered: dict[str, _Issued] = {}
        for one in rounds:
            for settings in one.points:
                repeat = one.repeat if isinstance(one, ProbeRound) else None
                if (key := identity([settings, repeat])) not in self._refining:
                    self._refining[key] = self._trials_of(settings, repeat)
                if (trials := self._refining[key]) is not None and key not in offered:
                    trials = _seeded(trials, one.once)
                    offered[key] = _Issued(one, settings, [t for t in trials if t.id not in seen])
                    seen.update(trial.id for trial in trials)
        return list(offered.values())

    def _trials_of(self, candidate: Settings, repeat: int | None) -> list[Trial] | None:
        space = self.study.space
        if not space.choices.contains(candidate):
            return None
        if repeat is not None:
            return self.study.trials("probe", space.cross([candidate]), repeat=repeat)
        new = [point for point in space.cross([candidate]) if identity(point) not in self._designed]
        return self.study.trials("refine", new)

    def _is_own(self, one: SearchRound | ConfirmRound) -> bool:
        return one.fixed == self.fixed and one.seed in self.study.seeds

    def _budget(self, superseded: int) -> int:
        study = self.study
        refining = UNBUDGETED_CANDIDATES * study.candidate_cost
        return study.budget or len(self.design) + refining + superseded + study.confirm_cost


def digest(value: Any) -> str:
    return blake2b(identity(value).encode(), digest_size=10).hexdigest()


def trials_digest(trials: Iterable[Trial]) -> str:
    return digest(sorted(trial.id for trial in trials))


def _seeded(trials: list[Trial], once: bool) -> list[Trial]:
    return [trial for trial in trials if trial.replicate == 1] if once else trials


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    return list({trial.id: trial for trial in trials}.values())


def _trials(offered: Sequence[_Issued]) -> list[Trial]:
    return [trial for one in offered for trial in one.trials]


def _regroup(offered: Sequence[_Issued]) -> list[SearchRound]:
    grouped: dict[int, tuple[SearchRound, list[Settings]]] = {}
    for one, candidate, _ in offered:
        grouped.setdefault(id(one), (one, []))[1].append(candidate)
    return [
        one if len(points) == len(one.points) else replace(one, points=tuple(points))
        for one, points in grouped.values()
    ]
