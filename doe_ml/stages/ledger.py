"""Which of the stored rounds' trials belong to the study as it now stands.

Rounds are only ever appended, while the study may be edited. The budget pays for the design, then
for one confirmation, then for superseded confirmations, and last for refinement's candidates.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any

from doe_ml.study.levels import Settings, identity
from doe_ml.study.study import Study
from doe_ml.study.trials import Round, Trial

UNBUDGETED_CANDIDATES = 500  # refinement without a budget ends here at the latest


@dataclass(frozen=True)
class Account:
    """The trials of a study, by what they are for."""

    design: list[Trial]
    refine: list[Trial]
    rounds: list[Round]  # of refinement, with only the candidates that are in `refine`
    superseded: list[Trial]  # earlier confirmations: charged, but not analysed
    confirmation: Round | None  # the one that followed exactly this search
    confirm: list[Trial]
    room: int  # the candidates that refinement may still add
    spare: int  # the trials that a new confirmation may take

    @property
    def search(self) -> list[Trial]:
        return self.design + self.refine

    @property
    def trials(self) -> list[Trial]:
        return self.search + self.superseded + self.confirm


class Ledger:
    """Turns rounds into trials under one design. It caches, as it is asked after every round."""

    def __init__(self, study: Study, design: Round) -> None:
        self.study = study
        self.design = study.trials("design", design.points)
        self._designed = frozenset(map(identity, design.points))
        self._candidates: dict[str, list[Trial]] = {}

    @cached_property
    def stamp(self) -> dict[str, Any]:
        """The notes by which a round is later known to be of this study."""
        return {"fixed": digest(self.study.fixed), "seed": self.study.seeds[0]}

    def seal(self, account: Account) -> dict[str, Any]:
        """The notes that tie a confirmation to the search that it followed."""
        refined = sum(len(one.points) for one in account.rounds)
        searched = _digest_of(account.search)
        return self.stamp | {"refined": refined, "searched": searched, "seeds": self.study.confirm}

    def account(self, rounds: Sequence[Round]) -> Account:
        study, cost = self.study, self.study.candidate_cost
        own = [one for one in rounds if one.stage != "design" and self._is_own(one)]
        offered = self._offered([one for one in own if one.stage == "refine" and study.refine])
        confirmations = [one for one in own if one.stage == "confirm"]
        earlier = _distinct(
            trial
            for one in confirmations
            for trial in self.confirming(one.points)
            if trial.replicate <= one.notes["seeds"]
        )
        # The baseline's confirmation is the same every time, and lies within the reserve.
        baseline = {trial.id for trial in self.confirming([study.complete_baseline or {}])}
        charged = [trial for trial in earlier if trial.id not in baseline]

        funds = self._budget(len(charged)) - len(self.design)
        affordable = max(funds - study.confirm_cost - len(charged), 0) // cost
        kept, last = min(len(offered), affordable), None
        if confirmations and study.confirm:
            refined = confirmations[-1].notes["refined"]
            searched = self.design + [t for _, _, trials in offered[:refined] for t in trials]
            fits = kept <= refined and refined * cost + study.confirm_cost <= funds
            if fits and _digest_of(searched) == confirmations[-1].notes["searched"]:
                kept, last = refined, confirmations[-1]

        confirm = self.confirming(last.points) if last else []
        funds -= kept * cost
        current = {trial.id for trial in confirm}
        superseded = [t for t in (earlier if last else charged) if t.id not in current]
        superseded = superseded[: max(funds - (len(confirm) if last else study.confirm_cost), 0)]
        return Account(
            design=self.design,
            refine=[trial for _, _, trials in offered[:kept] for trial in trials],
            rounds=_regroup(offered[:kept]),
            superseded=superseded,
            confirmation=last,
            confirm=confirm,
            room=max(affordable - kept, 0),
            spare=funds - len(superseded) - len(confirm),
        )

    def confirming(self, candidates: Iterable[Settings]) -> list[Trial]:
        """The candidates that are still in the study, on the confirmation's fresh seeds."""
        if not self.study.confirm:
            return []
        space = self.study.space
        inside = filter(space.choices.contains, candidates)
        return _distinct(self.study.trials("confirm", space.cross(inside)))

    def refining(self, candidate: Settings) -> list[Trial]:
        """A candidate's trials; none if it is outside the study, or the design has run it."""
        key, space = identity(candidate), self.study.space
        if key not in self._candidates:
            points = space.cross([candidate]) if space.choices.contains(candidate) else []
            new = [point for point in points if identity(point) not in self._designed]
            self._candidates[key] = self.study.trials("refine", new, Counter())
        return self._candidates[key]

    def _offered(self, rounds: Sequence[Round]) -> list[tuple[Round, Settings, list[Trial]]]:
        seen: set[str] = set()
        offered = []
        for one in rounds:
            for candidate in one.points:
                # Candidates share a trial where a factor exists in only some contexts.
                if trials := [t for t in self.refining(candidate) if t.id not in seen]:
                    seen.update(trial.id for trial in trials)
                    offered.append((one, candidate, trials))
        return offered

    def _is_own(self, one: Round) -> bool:
        return one.notes["fixed"] == self.stamp["fixed"] and one.notes["seed"] in self.study.seeds

    def _budget(self, superseded: int) -> int:
        study = self.study
        refining = UNBUDGETED_CANDIDATES * study.candidate_cost
        return study.budget or len(self.design) + refining + superseded + study.confirm_cost


def digest(value: Any) -> str:
    return blake2b(identity(value).encode(), digest_size=10).hexdigest()


def _digest_of(trials: Iterable[Trial]) -> str:
    return digest(sorted(trial.id for trial in trials))


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    return list({trial.id: trial for trial in trials}.values())


def _regroup(offered: Sequence[tuple[Round, Settings, list[Trial]]]) -> list[Round]:
    grouped: dict[int, tuple[Round, list[Settings]]] = {}
    for one, candidate, _ in offered:
        grouped.setdefault(id(one), (one, []))[1].append(candidate)
    return [
        one if len(points) == len(one.points) else replace(one, points=tuple(points))
        for one, points in grouped.values()
    ]
