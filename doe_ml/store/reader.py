"""A study's stored rounds and outcomes, for anyone to read, also while a run is going."""

import json
import math
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from functools import partial

from doe_ml.errors import suggestion
from doe_ml.results.rounds import Round, decode_round
from doe_ml.secrets import reveal_logins, reveal_within
from doe_ml.store.credentials import has_keyed_ids
from doe_ml.store.database import reading
from doe_ml.store.faults import explained
from doe_ml.store.format import decode_metrics
from doe_ml.store.paths import Layout
from doe_ml.store.provenance import study_digest
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.study.splits import tested_metrics
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, PastTrial

UNSCORED = "the stored result has no finite"  # of one that was done by another objective
# Attempts that no longer count are included, or a trial would leave the study when it is retried.
_PAST = """
SELECT trial, seed, settings, fixed FROM (SELECT * FROM attempts UNION ALL SELECT * FROM spooled)
WHERE run IN (SELECT id FROM runs WHERE planned_for IS NOT ?) GROUP BY trial ORDER BY trial
"""


@dataclass(frozen=True)
class Stored:
    rounds: list[Round]
    outcomes: dict[str, Outcome]  # by trial; also of trials that an edit has left outside the study
    overlap: float | None  # the study's own, or else what the runner declared at the last run
    past: list[PastTrial] = field(default_factory=list)  # only for a study that refines
    keyed_ids: bool = False


def read_stored(study: Study) -> Stored:
    """Empty where the study has no store. Raises `StoreError` for a damaged or newer one."""
    if study.path is None:
        return Stored([], {}, study.overlap)
    layout = Layout.beside(study.path)
    levels = [list(getattr(one.domain, "levels", ())) for one in study.space.factors]
    whole = partial(reveal_logins, source=json.dumps(levels))
    with reading(layout) as database:
        rounds = database.execute("SELECT stage, points, notes FROM rounds ORDER BY number")
        issued = rounds.fetchall()
        results = database.execute(
            "SELECT trial, status, metrics, error, seconds FROM results"
        ).fetchall()
        declared = database.execute("SELECT overlap FROM runs ORDER BY id DESC LIMIT 1").fetchone()
        past = database.execute(_PAST, (study_digest(study),)).fetchall() if study.refine else []
        keyed_ids = has_keyed_ids(study, database, whole)
    with explained(layout.database):
        return Stored(
            rounds=[decode_round(*map(whole, row)) for row in issued],
            outcomes={
                # An earlier release may have stored a secret.
                trial: judged(
                    Outcome(status, decode_metrics(metrics), error and study.mask(error), seconds),
                    study.metric,
                )
                for trial, status, metrics, error, seconds in results
            },
            overlap=study.overlap or (declared and declared[0]),
            keyed_ids=keyed_ids,
            past=[
                PastTrial(
                    trial,
                    seed,
                    reveal_within(json.loads(fixed), levels) | json.loads(whole(settings)),
                )
                for trial, seed, settings, fixed in past
            ],
        )


class Scores(MutableMapping[str, Outcome]):
    """Outcomes cut down to the objective where no more is used, at a tenth of their memory."""

    def __init__(self, study: Study, outcomes: Mapping[str, Outcome]) -> None:
        self._metric = study.metric
        self._whole = bool(study.require)  # then other metrics decide too
        self._kept: dict[str, float | Outcome] = {}
        self.update(outcomes)

    def __setitem__(self, trial: str, outcome: Outcome) -> None:
        whole = self._whole or outcome.status != "done" or tested_metrics(outcome.metrics)
        self._kept[trial] = outcome if whole else outcome.metrics[self._metric]

    def __getitem__(self, trial: str) -> Outcome:
        kept = self._kept[trial]
        return kept if isinstance(kept, Outcome) else Outcome("done", {self._metric: kept})

    def __delitem__(self, trial: str) -> None:
        del self._kept[trial]

    def __contains__(self, trial: object) -> bool:
        return trial in self._kept

    def __iter__(self) -> Iterator[str]:
        return iter(self._kept)

    def __len__(self) -> int:
        return len(self._kept)


def judged(outcome: Outcome, metric: str) -> Outcome:
    """The objective may have been edited since. A trial is done if it has a value for this one."""
    value = outcome.metrics.get(metric, math.nan)
    done = abs(value) <= MAX_MAGNITUDE
    if done == (outcome.status == "done"):
        return outcome
    if done:
        return replace(outcome, status="done", error=None)
    error = f"{UNSCORED} {metric}."
    if math.isfinite(value):
        error = f"the trial's {metric} is {value:g}, so it has diverged."
    elif metric not in outcome.metrics:
        error += f" {suggestion(metric, outcome.metrics)}"
    return replace(outcome, status="failed", error=error)
