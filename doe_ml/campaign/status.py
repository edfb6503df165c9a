"""Where a study stands, in brief or trial by trial. Nothing here writes, or needs the runner."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from doe_ml.store.paths import Layout
from doe_ml.store.queries import (
    Activity,
    Result,
    StageTally,
    read_activity,
    read_origins,
    read_results,
    read_stale,
    read_tallies,
)
from doe_ml.store.reader import judged
from doe_ml.study.study import Study
from doe_ml.study.trials import Ending, Stage
from doe_ml.tables.export import Listing

if TYPE_CHECKING:
    from doe_ml.campaign.state import StudyState

State: TypeAlias = Literal["not started", "running", "unfinished", "finished"]


@dataclass(frozen=True)
class Counts:
    """Trials by their status."""

    total: int
    done: int = 0
    failed: int = 0
    timeout: int = 0
    crashed: int = 0
    running: int = 0
    pending: int = 0


@dataclass(frozen=True)
class BestTrial:
    """The best single trial. It is observed and not confirmed, so it flatters."""

    id: str
    seed: int
    settings: dict[str, Any]
    value: float


@dataclass(frozen=True)
class Failure:
    id: str
    seed: int
    settings: dict[str, Any]
    status: Ending
    error: str
    log: str | None


@dataclass(frozen=True)
class Status:
    """What `doe status --json` prints."""

    state: State
    holder: str | None
    response: str
    budget: int | None
    trials: Counts
    stages: dict[Stage, Counts]
    outside: int
    best: BestTrial | None
    failures: list[Failure]
    seconds: float
    seconds_left: float | None
    stopped: str | None
    stale: list[str]  # what has changed since the stored results were made

    def to_dict(self) -> dict[str, Any]:
        failures = [dict(vars(failure)) for failure in self.failures]  # asdict is slow on many
        return asdict(replace(self, failures=[])) | {"failures": failures}


def status_schema() -> dict[str, Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(Status).json_schema(mode="serialization")


def read_status(study: Study) -> Status:
    """The stored plan is used while it is the study's, which keeps this quick."""
    layout = _layout(study)
    activity = read_activity(study, layout)
    trials = None if activity.planned else _read(study).trials()
    tallies, stored = read_tallies(study, layout, activity.running, trials)
    leader = (max if study.maximize else min)((t.best for t in tallies if t.best), default=None)
    failed = [trial for tally in tallies for trial in tally.failed]
    results = read_results(layout, [*failed, leader[1]] if leader else failed)
    # A retry or a restart may have begun between the two reads.
    failures = {t: _failure(results[t], study, layout) for t in failed if t in results}
    best = None
    if leader and (result := results.get(leader[1])):
        best = BestTrial(result.trial, result.seed, dict(result.settings), leader[0])

    counts = _counts(tallies, failures)
    left = counts.pending + counts.running
    ended, seconds = counts.total - left, sum(tally.seconds for tally in tallies)
    return Status(
        state=_state(activity),
        holder=activity.holder,
        response=study.metric,
        budget=study.budget,
        trials=counts,
        stages={tally.stage: _counts([tally], failures) for tally in tallies},
        outside=stored - ended,
        best=best,
        failures=list(failures.values()),
        seconds=seconds,
        seconds_left=left * seconds / ended / activity.workers if seconds and left else None,
        stopped=activity.stopped,
        stale=read_stale(study, layout),
    )


def list_trials(study: Study, details: bool = False) -> Listing:
    """Every trial of the study in run order, the pending ones too."""
    layout = _layout(study)
    running, state = read_activity(study, layout).running, _read(study)
    origins = read_origins(layout) if details else None
    return Listing(study, state.trials(), state.outcomes, running, origins)


def _layout(study: Study) -> Layout:
    assert study.path is not None, "only a study from a file has a store"
    return Layout.beside(study.path)


def _read(study: Study) -> "StudyState":
    from doe_ml.campaign.state import StudyState  # a stored plan spares this import

    return StudyState(study)


def _state(activity: Activity) -> State:
    if activity.holder:
        return "running"
    if not activity.started:
        return "not started"
    return "finished" if activity.finished else "unfinished"


def _failure(result: Result, study: Study, layout: Layout) -> Failure:
    outcome, log = judged(result.outcome, study.metric), layout.log(result.trial)
    return Failure(
        id=result.trial,
        seed=result.seed,
        settings=dict(result.settings),
        status=outcome.status,
        error=study.mask(outcome.error or ""),
        log=str(log) if log.exists() else None,
    )


def _counts(tallies: Sequence[StageTally], failures: Mapping[str, Failure]) -> Counts:
    counts: Counter[str] = Counter()
    for tally in tallies:
        counts.update(done=tally.done, running=tally.running)
        counts.update(failures[trial].status for trial in tally.failed if trial in failures)
    total = sum(tally.total for tally in tallies)
    return Counts(total=total, pending=total - counts.total(), **counts)
