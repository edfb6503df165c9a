"""How far a run has come: what the run loop tells whoever watches it."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Stage, Trial


class RunProgress:
    """Counts cover the whole study, also the trials that earlier runs finished."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.stage: Stage = "design"
        self.planned = self.finished = self.failed = 0
        self.best: float | None = None  # of single trials, so it flatters
        self.stalled = False  # no trial is under way, for want of a worker
        self.failures: list[tuple[Trial, Outcome]] = []  # of this run
        self._began = time.monotonic()
        self._ran = self._uncharged = 0
        self._pace = 0.0

    def plan(
        self, trials: Sequence[Trial], outcomes: Mapping[str, Outcome], uncharged: int = 0
    ) -> None:
        """`uncharged` of the trials are from before an edit, and come on top of the budget."""
        self._uncharged = uncharged
        self.planned, self.finished, self.failed, self.best = len(trials), 0, 0, None
        for trial in trials:
            if trial.id in outcomes:
                self._count(outcomes[trial.id])

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self._count(outcome)
        if outcome.status != "done":
            self.failures.append((trial, outcome))
        self._ran += 1
        self._pace = (time.monotonic() - self._began) / self._ran

    @property
    def open_ended(self) -> bool:
        """Whether the search and its probes may end before `total` is reached."""
        return self.study.refine is not None and self.stage != "confirm"

    @property
    def total(self) -> int:
        if self.stage == "confirm":
            return self.planned
        if self.study.refine and self.study.budget:
            return max(self.study.budget + self._uncharged, self.planned)
        return self.planned + self.study.confirm_cost

    @property
    def seconds_left(self) -> float | None:
        """At the pace of this run so far; None until it has finished a trial."""
        if not self._ran:
            return None
        since_last = time.monotonic() - self._began - self._pace * self._ran
        return max(self._pace * (self.total - self.finished) - since_last, 0)

    def _count(self, outcome: Outcome) -> None:
        self.finished += 1
        if outcome.status != "done":
            self.failed += 1
            return
        value = outcome.metrics[self.study.metric]
        if self.best is None or (value > self.best if self.study.maximize else value < self.best):
            self.best = value


Watcher: TypeAlias = Callable[[RunProgress], object]  # called after each trial, and while one runs
