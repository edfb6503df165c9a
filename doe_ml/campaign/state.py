"""A study with its rounds and results. Only this joins the schedule to a store."""

from collections.abc import Collection, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from doe_ml.results.rounds import DesignRound, SearchRound
from doe_ml.runners.protocol import Runner
from doe_ml.stages.budget import Account
from doe_ml.stages.schedule import Schedule, Step, new_design
from doe_ml.store.paths import Layout
from doe_ml.store.reader import read_stored
from doe_ml.store.scrub import scrub
from doe_ml.store.writer import Writer, writing
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Trial

if TYPE_CHECKING:
    from doe_ml.analysis.findings import Findings


class StudyState:
    """Starts from whatever is stored. Without a `store` to write to, it advances in memory.

    Whether replicates overlap is declared by the `runner`, or else known from the last run.
    """

    def __init__(
        self,
        study: Study,
        runner: Runner | None = None,
        store: Writer | None = None,
        design: DesignRound | None = None,
    ) -> None:
        if store:
            store.reinstate(study.metric)
        stored = read_stored(study)
        self._overlap = getattr(runner, "overlap", None) if runner else stored.overlap
        overlap = study.overlap or self._overlap
        self.study = replace(study, overlap=overlap, keyed_ids=stored.keyed_ids)
        self.store, self.rounds = store, stored.rounds
        self.outcomes: MutableMapping[str, Outcome] = stored.outcomes
        self._schedule = Schedule(self.study, design, stored.past)

    @property
    def design(self) -> DesignRound:
        return self._schedule.design_round(self.rounds)

    def trials(self) -> list[Trial]:
        """Every trial that belongs to the study as it now stands, in run order."""
        return self._schedule.trials(self.rounds)

    def account(self) -> Account:
        """The same trials by what they are for, and what the budget has left."""
        return self._schedule.account(self.rounds)

    def begin(self, code: Mapping[str, str], again: Collection[str], runs_trials: bool) -> None:
        """Start a run. The trials in `again` lose their results, and are pending once more."""
        if self.store:
            self.store.begin(self.study, self._overlap, code, again, runs_trials)
        for trial in again:
            del self.outcomes[trial]

    def advance(self) -> Step:
        """Issue rounds until some trial is pending. With none pending, the study is finished."""
        while True:
            step = self._schedule.next(self.rounds, self.outcomes)
            if isinstance(step.issue, SearchRound):  # told results meet no check before this
                done = (one.metrics for one in self.outcomes.values() if one.status == "done")
                self.study.refuse_refining_on_test(next(done, {}))
            if step.issue:
                self.rounds.append(step.issue)
            if self.store:
                self.store.plan(self.trials(), step.issue)
            if step.pending or not step.issue:
                return step

    def findings(self, **options: Any) -> "Findings":
        """Analyse what has finished so far."""
        return self._schedule.findings(self.rounds, self.outcomes, **options)


@contextmanager
def open_study(
    study: Study, runner: Runner | None = None, restart: bool = False, short: bool = False
) -> Iterator[StudyState]:
    """Lock the store beside a study's file, to advance the study. A mapping has no store."""
    if study.path is None:
        yield StudyState(study, runner)
        return
    layout = Layout.beside(study.path)
    # Planned first, so that a study that cannot be planned changes nothing on disk.
    design = new_design(study) if restart or not layout.database.exists() else None
    with writing(layout, restart, short) as store:
        scrub(layout, study.mask)
        yield StudyState(study, runner, store, design)
