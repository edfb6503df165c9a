"""The next round, as a pure function of the study and the finished rounds.

Planning uses this module too, so the analysis and the refinement are imported only when needed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from doe_ml.designs.build import build_design
from doe_ml.designs.design import counted
from doe_ml.designs.opening import is_opening
from doe_ml.results.repeats import ignores_seed, one_repeat_would_tell
from doe_ml.results.results import Note, Results, study_results
from doe_ml.results.rounds import Choice, ConfirmRound, DesignRound, Round, SearchRound, Stopped
from doe_ml.stages.budget import Account, Ledger, digest, trials_digest
from doe_ml.stages.inherited import fitting_trials
from doe_ml.study.fingerprint import choice_terms, design_terms
from doe_ml.study.levels import Settings, identity
from doe_ml.study.splits import tested_metrics
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, PastTrial, Trial

if TYPE_CHECKING:
    from doe_ml.analysis.findings import Findings
    from doe_ml.refine.loop import Refinement

Outcomes = Mapping[str, Outcome]


@dataclass(frozen=True)
class Step:
    """What to do now: store `issue`, then run `pending`. With neither, the study is finished."""

    issue: Round | None = None
    pending: list[Trial] = field(default_factory=list)
    stopped: Stopped | None = None


class Schedule:
    """The stages of one study. `rounds` are the stored ones, in order; `outcomes` go by id."""

    def __init__(
        self, study: Study, design: DesignRound | None = None, past: Sequence[PastTrial] = ()
    ) -> None:
        """`design` spares building the new design again. `past` ran before the study's edits."""
        self.study, self._new_design = study, design
        self._past = past if study.refine else ()  # any other study is exactly its design
        self._ledgers: dict[str, Ledger] = {}
        self._decided: tuple[str, SearchRound | Choice | None] = ("", None)

    def design_round(self, rounds: Sequence[Round]) -> DesignRound:
        """The stored design where it still applies, and otherwise a new one."""
        if stored := self._stored_design(rounds):
            return stored
        self._new_design = self._new_design or new_design(self.study)
        return self._new_design

    def trials(self, rounds: Sequence[Round]) -> list[Trial]:
        """Every trial that belongs to the study as it now stands, in run order."""
        return self.account(rounds).trials

    def account(self, rounds: Sequence[Round]) -> Account:
        """The same trials by what they are for, and what the budget has left."""
        return self._ledger(rounds).account(rounds)

    def next(self, rounds: Sequence[Round], outcomes: Outcomes) -> Step:
        ledger = self._ledger(rounds)
        account = ledger.account(rounds)
        pending = _unfinished(account.trials, outcomes)
        if self._stored_design(rounds) is None:
            return Step(self.design_round(rounds), pending)
        if pending or not (self.study.refine or self.study.confirm):
            return Step(pending=pending)

        results = self._results(self.study, rounds, account.search, outcomes)
        decided = self._decide(account, results)
        if decided is None:
            return Step()
        repeated = account.search + account.confirm
        once = ignores_seed(
            self._results(self.study, rounds, repeated, outcomes) if account.confirm else results
        )
        if isinstance(decided, SearchRound):
            issue: Round = replace(decided, fixed=ledger.fixed, seed=self.study.seeds[0], once=once)
            stopped = None
        else:
            stopped = decided.stopped
            # Where nothing shows yet that the seed matters, one fresh seed goes ahead of the rest.
            if self.study.refine and not account.confirmation and one_repeat_would_tell(results):
                once = True
            points = self._to_confirm(decided)
            held = {trial.id for trial in account.trials}
            new = [trial for trial in ledger.confirming(points, once) if trial.id not in held]
            # A lowered budget leaves trials out of the study, but they have been paid for.
            spare = account.spare - sum(trial.id in outcomes for trial in account.unfunded)
            if not self.study.confirm or _confirms(account, points, once) or len(new) > spare:
                return Step(stopped=stopped)
            issue = ConfirmRound(
                points,
                fixed=ledger.fixed,
                seed=self.study.seeds[0],
                seeds=1 if once else self.study.confirm,
                refined=sum(len(one.points) for one in account.rounds),
                searched=trials_digest(account.design + account.refine),
                evidence=self._evidence(account, results),
                choice=decided,
                once=once,
            )
        return Step(issue, _unfinished(ledger.account([*rounds, issue]).trials, outcomes), stopped)

    def findings(
        self,
        rounds: Sequence[Round],
        outcomes: Outcomes,
        goal: tuple[str, bool] | None = None,
        **model: Any,
    ) -> "Findings":
        """Analyse the finished trials, by another metric and direction if `goal` gives them."""
        ledger, study = self._ledger(rounds), self.study
        account = ledger.account(rounds)
        if goal and goal != (study.metric, study.maximize):  # no margin or confirmation applies
            study = replace(study, metric=goal[0], maximize=goal[1], margin=None)
            return self._analysis(study, rounds, account.search, outcomes, **model)
        search = self._results(self.study, rounds, account.search, outcomes)
        finished = len(search.response) == len(account.search)
        choice = self._decide(account, search) if finished else None
        if choice is None or isinstance(choice, SearchRound):
            choice = self._best_so_far(account, search)
        confirm = []
        if choice and account.confirmation:
            # A confirmation counts only for the candidates that are still the choice.
            wanted = ledger.confirming(self._to_confirm(choice), account.confirmation.once)
            held = {trial.id for trial in account.confirm}
            confirm = [trial for trial in wanted if trial.id in held]
            if len(confirm) < len(wanted) and len(wanted) - len(confirm) > account.spare:
                short = len(wanted) - len(confirm) - account.spare
                text = f"The choice has changed since it was confirmed. Raise the budget by {short}"
                note = Note("unconfirmed", f"{text} to confirm it again.")
                choice = replace(choice, notes=(*choice.notes, note))
        return self._analysis(
            study, rounds, account.search + confirm, outcomes, choice=choice, **model
        )

    def _results(
        self,
        study: Study,
        rounds: Sequence[Round],
        trials: Sequence[Trial],
        outcomes: Outcomes,
        also: Iterable[str] = (),
    ) -> Results:
        opening = is_opening(study, self.design_round(rounds).type)
        return replace(study_results(study, trials, outcomes, also), opening=opening)

    def _analysis(
        self,
        study: Study,
        rounds: Sequence[Round],
        trials: Sequence[Trial],
        outcomes: Outcomes,
        **model: Any,
    ) -> "Findings":
        from doe_ml.analysis.analyze import analyze
        from doe_ml.analysis.winner.pareto import split_goal

        also = [split_goal(text)[0] for text in model.get("pareto", ())]
        fresh = (outcomes.get(trial.id) for trial in trials if trial.stage == "confirm")
        reported = next((one.metrics for one in fresh if one and one.status == "done"), {})
        results = self._results(study, rounds, trials, outcomes, [*also, *tested_metrics(reported)])
        if self._past and (inherited := self.account(rounds).inherited):
            text = f"The analysis includes {counted(len(inherited), 'trial')} from before an edit."
            results = replace(results, notes=(Note("inherited", text),))
        return analyze(results, **model)

    def _decide(self, account: Account, results: Results) -> SearchRound | Choice | None:
        """After a finished search: more candidates, or the winner, or None if all failed."""
        evidence = self._evidence(account, results)
        if account.confirmation and account.confirmation.evidence == evidence:
            return account.confirmation.choice
        if self._decided[0] != evidence:
            if self.study.refine:
                decided = self._refinement.advance(results, account.rounds, account.room)
            else:
                decided = self._best_so_far(account, results)
            self._decided = evidence, decided
        return self._decided[1]

    def _best_so_far(self, account: Account, results: Results) -> Choice | None:
        from doe_ml.analysis.winner.winner import choose, observed_arms

        if not results.succeeded.any():
            return None
        if account.refine or account.inherited:
            return self._refinement.best_so_far(results, account.rounds)
        return choose(observed_arms(results), results)

    @cached_property
    def _refinement(self) -> "Refinement":
        from doe_ml.refine.loop import Refinement

        assert self.study.refine, "only a study that refines gets here"
        return Refinement(self.study, self.study.refine)

    def _evidence(self, account: Account, results: Results) -> str:
        """All that a decision rests on. While it is the same, a finished study stays finished."""
        scores = zip(account.search, results.score.tolist(), strict=True)
        seen = {trial.id: score.hex() for trial, score in scores}
        return digest([self._key, choice_terms(self.study), len(account.rounds), seen])

    def _to_confirm(self, choice: Choice) -> tuple[Settings, ...]:
        if not choice.meets:
            return ()
        candidates = [choice.settings, *choice.rivals, self.study.complete_baseline]
        return tuple({identity(one): one for one in candidates if one is not None}.values())

    def _ledger(self, rounds: Sequence[Round]) -> Ledger:
        design = self.design_round(rounds)
        name = design.digest
        if name not in self._ledgers:
            earlier = fitting_trials(self.study, self._past, rounds) if self._past else ()
            self._ledgers[name] = Ledger(self.study, design, earlier)
        return self._ledgers[name]

    def _stored_design(self, rounds: Sequence[Round]) -> DesignRound | None:
        study = self.study
        for one in reversed(rounds):
            if isinstance(one, DesignRound) and one.key == _design_key(study, self._key, one.type):
                cost = len(one.points) * len(study.seeds) + study.confirm_cost
                if study.budget is None or cost <= study.budget:
                    return one
        return None

    @cached_property
    def _key(self) -> str:
        return digest(design_terms(self.study))


def _unfinished(trials: Sequence[Trial], outcomes: Outcomes) -> list[Trial]:
    return [trial for trial in trials if trial.id not in outcomes]


def _confirms(account: Account, points: Sequence[Settings], once: bool) -> bool:
    last = account.confirmation
    held = last.points if last and (once or not last.once) else ()
    return set(map(identity, points)) <= set(map(identity, held))


def new_design(study: Study) -> DesignRound:
    """Build the study's design, as the round that issues it."""
    design = build_design(study)
    key = _design_key(study, digest(design_terms(study)), design.type)
    return DesignRound(design.points, design.type, design.reason, key, digest(design.points))


def _design_key(study: Study, terms: str, family: str) -> str:
    return digest([terms, study.baseline]) if family == "ofat" else terms
