"""What `doe status` and `doe export` ask of a store, beyond its rounds and outcomes."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from doe_ml.store.database import reading
from doe_ml.store.faults import explained
from doe_ml.store.format import decode_metrics
from doe_ml.store.lock import holder
from doe_ml.store.paths import Layout
from doe_ml.store.provenance import Recorded, study_digest
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Stage, Trial


class Result(NamedTuple):
    trial: str
    seed: int
    settings: Settings
    outcome: Outcome


@dataclass(frozen=True)
class Activity:
    """What the last run, which may still be going, has said of itself."""

    holder: str | None  # who is running the study now
    started: bool = False
    planned: bool = False  # the stored plan is the study's: it has not been edited since
    finished: bool = False
    stopped: str | None = None
    workers: int = 1
    running: frozenset[str] = frozenset()  # what a killed run had under way is pending


class StageTally(NamedTuple):
    stage: Stage
    total: int
    done: int
    running: int
    seconds: float
    failed: list[str]
    best: tuple[float, str] | None  # the objective, and the trial


# SQLite adds up, so that no more than the failures come to Python. The OFFSET makes it work out y
# once for each row. With one max() in a query, a bare column comes from the row that has it.
_TALLY = """
WITH trials AS (
    SELECT plan.trial, stage, ifnull(a.metrics, s.metrics) AS metrics,
        ifnull(a.seconds, s.seconds) AS seconds
    FROM plan
    LEFT JOIN attempts a ON a.trial = plan.trial AND a.counts
    LEFT JOIN spooled s ON s.trial = plan.trial AND s.counts
), valued AS (
    SELECT *, (
        SELECT value FROM json_each(metrics)
        WHERE key = :metric AND type != 'text' AND abs(value) <= :most
    ) AS y
    FROM trials LIMIT -1 OFFSET 0
)
SELECT stage, count(*), count(y),
    sum(metrics IS NULL AND trial IN (SELECT value FROM json_each(:running))), total(seconds),
    ifnull(group_concat(CASE WHEN metrics NOT NULL AND y IS NULL THEN trial END, ' '), ''),
    y, trial, max(y * :sign)
FROM valued GROUP BY stage ORDER BY instr('design refine probe confirm', stage)
"""


def read_activity(study: Study, layout: Layout) -> Activity:
    who = holder(layout)
    with reading(layout) as database:
        last = database.execute(
            "SELECT planned_for, ending, stopped, workers, running FROM runs ORDER BY id DESC"
        ).fetchone()
        if last is None:
            return Activity(who)
        digest, ending, stopped, workers, running = last
        planned = digest == study_digest(study)
        return Activity(
            holder=who,
            started=True,
            planned=planned,
            finished=planned and ending == "finished",
            stopped=stopped if planned else None,
            workers=workers,
            running=frozenset(json.loads(running) if who else ()),
        )


def read_stale(study: Study, layout: Layout) -> list[str]:
    """What has changed since the stored results were made."""
    with reading(layout) as database:
        last = database.execute(
            "SELECT code FROM runs WHERE EXISTS (SELECT 1 FROM results) ORDER BY id DESC"
        ).fetchone()
    with explained(layout.database):
        return Recorded(json.loads(last[0])).changes(study) if last else []


def read_planned_for(layout: Layout) -> str | None:
    """The digest of the study that a store was last run for."""
    with reading(layout) as database:
        last = database.execute("SELECT planned_for FROM runs ORDER BY id DESC").fetchone()
    return last[0] if last else None


def read_tallies(
    study: Study, layout: Layout, running: Collection[str], trials: Sequence[Trial] | None
) -> tuple[list[StageTally], int]:
    """Each stage of the stored plan, or of `trials` if given, and the number of stored results."""
    with reading(layout) as database:
        if trials is not None:  # a temporary table hides the stored one of its name
            database.execute("CREATE TEMP TABLE plan (trial TEXT, stage TEXT)")
            database.executemany(
                "INSERT INTO plan VALUES (?, ?)", ((t.id, t.stage) for t in trials)
            )
        sign = 1 if study.maximize else -1
        given = {"metric": study.metric, "sign": sign, "running": json.dumps(list(running))}
        rows = database.execute(_TALLY, given | {"most": MAX_MAGNITUDE}).fetchall()
        (stored,) = database.execute("SELECT count(*) FROM results").fetchone()
    tallies = [
        StageTally._make([*counts, failed.split(), None if y is None else (y, trial)])
        for *counts, failed, y, trial, _ in rows
    ]
    return tallies, stored


def read_results(layout: Layout, trials: Collection[str]) -> dict[str, Result]:
    with reading(layout) as database:
        rows = database.execute(
            "SELECT trial, seed, settings, status, metrics, error, seconds FROM results "
            "WHERE trial IN (SELECT value FROM json_each(?))",
            (json.dumps(list(trials)),),
        ).fetchall()
    with explained(layout.database):
        return {
            trial: Result(
                trial, seed, json.loads(settings), Outcome(status, decode_metrics(metrics), *rest)
            )
            for trial, seed, settings, status, metrics, *rest in rows
        }


def read_origins(layout: Layout) -> dict[str, tuple[str, str | None, str]]:
    """Map each trial to its host, its git commit, and its package versions as JSON."""
    with reading(layout) as database:
        runs = {
            run: rest
            for run, *rest in database.execute("SELECT id, git_commit, packages FROM runs")
        }
        hosts = {(run, host): own for run, host, own in database.execute("SELECT * FROM hosts")}
        return {
            trial: (host, runs[run][0], hosts.get((run, host), runs[run][1]))
            for trial, host, run in database.execute("SELECT trial, host, run FROM results")
        }
