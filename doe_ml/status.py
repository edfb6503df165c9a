"""Where a study stands, in brief or trial by trial. Nothing here writes, or needs the runner."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from doe_ml.store.layout import Layout
from doe_ml.store.queries import Overview, read_origins, read_overview, read_results, read_running
from doe_ml.store.stored import judged, read_stored
from doe_ml.study.study import Study
from doe_ml.study.trials import Ending, Round, Stage, Trial
from doe_ml.tables.export import Listing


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

    state: Literal["not started", "running", "unfinished", "finished"]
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def status_schema() -> dict[str, Any]:
    from pydantic import TypeAdapter

    return TypeAdapter(Status).json_schema(mode="serialization")


def read_status(study: Study) -> Status:
    """The stored plan is used while it is the study's, which keeps this quick."""
    layout = _layout(study)
    seen = read_overview(study, layout)
    plan = seen.plan or [(t.id, t.stage) for t in _trials(study, read_stored(study).rounds)]
    finished = {trial: seen.values[trial] for trial, _ in plan if trial in seen.values}
    values = {trial: value for trial, (value, _) in finished.items() if value is not None}
    winner = (max if study.maximize else min)(values, key=values.__getitem__, default=None)
    failed = [trial for trial in finished if trial not in values]
    results = read_results(layout, [*failed, winner] if winner else failed)

    failures = []
    for trial in filter(results.__contains__, failed):  # a retry may have begun meanwhile
        _, seed, settings, outcome = results[trial]
        outcome = judged(outcome, study.metric)
        log = str(path) if (path := layout.log(trial)).exists() else None
        failures.append(
            Failure(trial, seed, dict(settings), outcome.status, outcome.error or "", log)
        )
    best = None
    if winner and (result := results.get(winner)):
        best = BestTrial(winner, result.seed, dict(result.settings), values[winner])

    known = dict.fromkeys(seen.running, "running") | dict.fromkeys(values, "done")
    known |= {failure.id: failure.status for failure in failures}
    tally = Counter((stage, known.get(trial, "pending")) for trial, stage in plan)
    seconds = sum(seconds or 0.0 for _, seconds in finished.values())
    left = len(plan) - len(finished)
    return Status(
        state=_state(seen, left),
        holder=seen.holder,
        response=study.metric,
        budget=study.budget,
        trials=_counts((status, n) for (_, status), n in tally.items()),
        stages={
            stage: _counts((status, n) for (own, status), n in tally.items() if own == stage)
            for stage, _ in tally
        },
        outside=len(seen.values) - len(finished),
        best=best,
        failures=failures,
        seconds=seconds,
        seconds_left=left * seconds / len(finished) / seen.workers if finished and left else None,
        stopped=seen.stopped,
    )


def list_trials(study: Study, details: bool = False) -> Listing:
    """Every trial of the study in run order, the pending ones too."""
    layout = _layout(study)
    running, stored = read_running(layout), read_stored(study)
    origins = read_origins(layout) if details else None
    return Listing(study, _trials(study, stored.rounds), stored.outcomes, running, origins)


def _layout(study: Study) -> Layout:
    assert study.path is not None, "only a study from a file has a store"
    return Layout.beside(study.path)


def _trials(study: Study, rounds: list[Round]) -> list[Trial]:
    from doe_ml.stages.schedule import Schedule

    return Schedule(study).trials(rounds)


def _state(
    seen: Overview, left: int
) -> Literal["not started", "running", "unfinished", "finished"]:
    if seen.holder:
        return "running"
    if not seen.started:
        return "not started"
    return "finished" if seen.finished and not left else "unfinished"


def _counts(tally: Iterable[tuple[str, int]]) -> Counts:
    counts: Counter[str] = Counter()
    for status, number in tally:
        counts[status] += number
    return Counts(total=counts.total(), **counts)
