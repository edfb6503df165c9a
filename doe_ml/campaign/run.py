"""The one run loop: lock, ask the stages, execute, record."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent
from typing import TYPE_CHECKING, Any

from doe_ml.campaign.early_failures import EarlyFailures
from doe_ml.campaign.notices import check_renamed
from doe_ml.campaign.progress import RunProgress, Watcher
from doe_ml.campaign.state import StudyState, open_study
from doe_ml.errors import DoeError, RunnerError, StoreError, TrialsFailedError, listing
from doe_ml.execution.choose import Placement
from doe_ml.execution.local.worker import SETTING_UP
from doe_ml.execution.logs import last_lines
from doe_ml.execution.protocol import Attempt, Executor, Task
from doe_ml.results.results import study_results
from doe_ml.runners.function.runner import CallableRunner
from doe_ml.runners.protocol import Job
from doe_ml.runners.registry import callable_setup, open_runner
from doe_ml.secrets import Masker
from doe_ml.store.credentials import refuse_new_credentials
from doe_ml.store.lock import already_running, holder
from doe_ml.store.paths import Layout
from doe_ml.store.provenance import Code
from doe_ml.store.reader import Scores, judged
from doe_ml.store.resume import to_run_again
from doe_ml.store.scrub import mask_log
from doe_ml.study.levels import spell_settings
from doe_ml.study.study import Study
from doe_ml.study.trials import Trial

if TYPE_CHECKING:
    from doe_ml.analysis.findings import Findings

TRIES = 3  # for a trial whose worker is killed from outside
EXPLORED, MOST_FAILURES = 12, 36  # candidates, and trials, that may fail before any has worked
TICK = 0.05  # seconds between looks at the clock while trials run


def run_study(
    study: Study,
    function: Callable[..., Any] | None = None,
    *,
    workers: int | None = None,
    gpus: str | Sequence[int] | None = None,
    scheduler: Any = None,
    retry_failed: bool = False,
    keep_results: bool = False,
    restart: bool = False,
    watcher: Watcher | None = None,
    notify: Callable[[str], object] = lambda notice: None,
) -> "Findings":
    """Do whatever is still to do, through all stages.

    A study from a file keeps its results beside it; one from a mapping keeps none. A `function`
    takes the place of the study's runner. It runs in this process, unless a timeout or the
    `Placement` calls for workers. Raises `TrialsFailedError` if no trial succeeds.
    `notify` is given what the user must be told about the store.
    """
    placement = Placement(workers, gpus, scheduler)
    _check_options(keep_results, restart)
    layout = Layout.beside(study.path) if study.path else None
    if layout and (who := holder(layout)):
        raise already_running(layout, who)
    if not restart:
        check_renamed(study, "add --restart", notify)
    if function is None:
        setup, runner = open_runner(study)
    else:
        setup = callable_setup(study)
        runner = CallableRunner(function, setup)
    code = Code(study, getattr(runner, "files", ()), function)
    files = dict.fromkeys(code.own_files) if keep_results else code.own_files

    with ExitStack() as stack:
        home = layout or stack.enter_context(_scratch(study))
        executor = placement.executor(study, setup, runner, function, files, home.jobs)
        state = stack.enter_context(open_study(study, runner, restart))
        again: set[str] = set()
        if store := state.store:
            trials = state.trials()
            if not (keep_results or any(trial.id in state.outcomes for trial in trials)):
                refuse_new_credentials(study, store.last_fixed())
            again = to_run_again(store, code, trials, state.outcomes, retry_failed, keep_results)
        state.begin(code.digests, again, runs_trials=True)
        state.outcomes = Scores(study, state.outcomes)
        run = _Run(state, executor, home, again, code if store else None, keep_results)
        with closing(run):  # no trial may outlive the lock
            run.to_the_end(watcher or (lambda progress: None))
    if layout and not run.attempts:
        notify(
            f"No trial ran: the study is finished, and these are the results in {layout.folder}. "
            "A restart would run it afresh."
        )
    return state.findings()


@contextmanager
def _scratch(study: Study) -> Iterator[Layout]:
    shared = study.folder if study.cluster else None  # a cluster's nodes have their own /tmp
    with TemporaryDirectory(prefix="doe-", dir=shared, ignore_cleanup_errors=True) as folder:
        yield Layout(Path(folder))


def _check_options(keep_results: bool, restart: bool) -> None:
    if SETTING_UP in os.environ:  # or each worker would start workers of its own, without end
        raise RunnerError(
            "the script that holds the trial's function starts a study when it is imported. "
            'Put that call under `if __name__ == "__main__":`.'
        )
    if keep_results and restart:
        raise DoeError("--keep-results keeps the results that --restart sets aside. Choose one.")


@dataclass
class _Run:
    """Executes a study's pending trials, round after round."""

    state: StudyState
    executor: Executor
    layout: Layout
    retried: set[str]
    code: Code | None  # None where no results are kept
    keep_results: bool  # then an edit does not stop the run
    attempts: int = 0
    kills: Counter[str] = field(default_factory=Counter)
    logs: dict[str, Path] = field(default_factory=dict)  # of the trials under way
    mask: Masker = field(init=False)  # the study's, and the secrets that workers have told of

    def __post_init__(self) -> None:
        self.mask = self.state.study.mask

    def close(self) -> None:
        """End the trials under way."""
        self.executor.close()
        for log in self.logs.values():
            mask_log(log, self.mask)
        if self.code and self.state.store:
            self.code.note_state()
            with suppress(StoreError):  # if the disk is full, that has been said
                self.state.store.revise(self.code.digests)

    def to_the_end(self, watcher: Watcher) -> None:
        state, study = self.state, self.state.study
        progress = RunProgress(study)
        # A small opening may lie wholly where trials fail, which refinement goes on to leave.
        tolerated = min(EXPLORED * study.candidate_cost, MOST_FAILURES) if study.refine else 0
        while True:
            step = state.advance()
            account = state.account()
            progress.plan(trials := account.trials, state.outcomes, account.uncharged)
            # Untried trials go first, so that a study that was stopped in error still gets on.
            pending = sorted(step.pending, key=lambda trial: trial.id in self.retried)
            self._execute(pending, progress, watcher)
            if progress.best is None and (not pending or progress.failed >= tolerated):
                raise self._nothing_works(trials, progress)
            if not pending:
                break
        if state.store:
            state.store.end("finished", step.stopped)

    def _execute(self, pending: Sequence[Trial], progress: RunProgress, watcher: Watcher) -> None:
        """Run the trials, or as many as it takes to see that none will succeed."""
        study, waiting = self.state.study, deque(pending)
        progress.stage = pending[0].stage if pending else progress.stage
        required = [rule.metric for rule in study.require]
        early = EarlyFailures(study.space, pending, required) if progress.best is None else None
        running: dict[str, Trial] = {}
        edited: list[str] = []
        watched = study.folder if self.code else None
        while True:
            # A stop waits for the trials under way: failures are quick, and successes slow.
            stopping = bool(edited or (early and early.should_stop))
            for _ in range(0 if stopping else min(self.executor.room(len(waiting)), len(waiting))):
                if edited := self._edited():
                    stopping = True
                    break
                trial = waiting.popleft()
                running[trial.id], progress.stage = trial, trial.stage
                settings = {**study.fixed, **trial.settings}
                places = self.code.mentions.places if self.code else ()
                job = Job(settings, trial.seed, self.layout.files(trial.id), watched, places)
                self.logs[trial.id] = self.layout.log(trial.id)
                self.executor.submit(Task(trial.id, job, self.logs[trial.id]))
            over = not running and (stopping or not waiting)
            progress.stalled = not (running or over)
            if pending:
                watcher(progress)
            if over:
                break
            if self.state.store:
                self.state.store.save(running)
            for answer in self.executor.collect(TICK):
                attempt = self._received(answer)
                self._learn(answer, attempt.outcome.status == "done")
                trial, edited = running.pop(attempt.trial), self._edited()
                if not self._record(trial, attempt, edited):
                    waiting.appendleft(trial)
                    continue
                progress.add(trial, attempt.outcome)
                study.refuse_refining_on_test(attempt.outcome.metrics)
                if early:
                    early.see(attempt.outcome)
        if early and early.unreported:  # raises, with the line and the nearest name
            study_results(study, pending, self.state.outcomes)
        if edited:
            raise StoreError(
                f"{listing(edited)} changed during the run, so it was stopped, and the trials that "
                "were under way do not count. Undo the edit and run again, or add --keep-results "
                "or --restart. If trials write such a file themselves, add --keep-results."
            )

    def _edited(self) -> list[str]:
        return self.code.edited() if self.code and not self.keep_results else []

    def _learn(self, attempt: Attempt, done: bool) -> None:
        """Watch the files that a trial used."""
        if self.code and self.state.store and (files := attempt.outcome.files):
            before = self.code.watched
            self.code.learn(files, done, trusting=self.keep_results)
            if before != self.code.watched:
                self.state.store.revise(self.code.digests)

    def _received(self, attempt: Attempt) -> Attempt:
        """Judge an attempt, and mask its log."""
        study = self.state.study
        self.attempts += 1
        if not attempt.secrets <= self.mask.secrets:
            self.mask = Masker(also=self.mask.secrets | attempt.secrets)
        mask_log(self.logs.pop(attempt.trial), self.mask)
        outcome = judged(attempt.outcome, study.metric)
        if outcome.files:
            outcome = replace(outcome, files=None)
        return attempt if outcome is attempt.outcome else replace(attempt, outcome=outcome)

    def _record(self, trial: Trial, attempt: Attempt, edited: Sequence[str]) -> bool:
        """False if the trial gets another try."""
        if attempt.killed:
            self.kills[trial.id] += 1
        counts = not edited and (not attempt.killed or self.kills[trial.id] >= TRIES)
        if edited:
            cause = f"{listing(edited)} changed while the trial ran."
            attempt = replace(
                attempt, outcome=replace(attempt.outcome, status="failed", error=cause)
            )
        if self.state.store:
            if attempt.packages:
                self.state.store.meet(attempt.host, attempt.packages)
            self.state.store.record(trial, attempt.outcome, attempt.host, counts)
        if counts:
            self.state.outcomes[trial.id] = attempt.outcome
        return counts

    def _nothing_works(self, trials: Sequence[Trial], progress: RunProgress) -> TrialsFailedError:
        failed = [(t, self.state.outcomes[t.id]) for t in trials if t.id in self.state.outcomes]
        trial, outcome = (progress.failures or failed)[0]
        if len(failed) < len(trials):
            head = f"the first {len(failed)} trials all failed alike, so the study was stopped."
        else:
            head = f"all {len(failed)} trials failed." if failed[1:] else "the only trial failed."
        lines = [head, f"{spell_settings(trial.settings)}: {outcome.error}"]
        log = self.layout.log(trial.id)
        if output := last_lines(log):
            lines += [
                f"The end of {log if self.state.store else 'its log'}:",
                indent(output, "    "),
            ]
        if self.state.store:
            self.state.store.end("failing")
            option = "" if progress.failures else " with --retry-failed"
            lines.append(f"Fix the cause and run the study again{option}. They will be retried.")
        return TrialsFailedError("\n".join(lines))
