"""What `doe status` and `doe export` ask of a store, beyond its rounds and outcomes."""

import json
import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from doe_ml.store.database import decode_metrics, explained, reading
from doe_ml.store.layout import Layout
from doe_ml.store.lock import holder
from doe_ml.store.provenance import study_digest
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Stage


class Result(NamedTuple):
    trial: str
    seed: int
    settings: Settings
    outcome: Outcome


@dataclass(frozen=True)
class Overview:
    """A store without its settings and metrics, which take most of the time to read."""

    plan: list[tuple[str, Stage]] | None  # None if the study has been edited since it was run
    values: dict[str, tuple[float | None, float | None]]  # by trial: objective, seconds
    started: bool = False
    finished: bool = False
    stopped: str | None = None
    workers: int = 1
    holder: str | None = None
    running: frozenset[str] = frozenset()


def read_overview(study: Study, layout: Layout) -> Overview:
    who = holder(layout)
    with reading(layout) as database:
        if (last := _last_run(database)) is None:
            return Overview(None, {}, holder=who)
        current = last["planned_for"] == study_digest(study)
        plan = database.execute("SELECT trial, stage FROM plan").fetchall() if current else None
        rows = database.execute(
            "SELECT trial, (SELECT value FROM json_each(metrics) WHERE key = ? AND type != 'text'),"
            " seconds FROM results",
            (study.metric,),
        )
        return Overview(
            plan=plan,
            values={trial: (value, seconds) for trial, value, seconds in rows},
            started=True,
            finished=current and last["ending"] == "finished",
            stopped=last["stopped"] if current else None,
            workers=last["workers"],
            holder=who,
            running=frozenset(json.loads(last["running"]) if who else ()),
        )


def read_running(layout: Layout) -> frozenset[str]:
    """The trials under way. What a killed run had under way is pending."""
    with reading(layout) as database:
        last = _last_run(database)
        return frozenset(json.loads(last["running"]) if last and holder(layout) else ())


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
    """By trial: the host, the git commit, and the package versions as JSON."""
    with reading(layout) as database:
        runs = {
            run: rest
            for run, *rest in database.execute("SELECT id, git_commit, packages FROM runs")
        }
        rows = database.execute("SELECT trial, host, run FROM results")
        return {trial: (host, runs[run][0], runs[run][1]) for trial, host, run in rows}


def _last_run(database: sqlite3.Connection) -> dict[str, Any] | None:
    cursor = database.execute("SELECT * FROM runs ORDER BY id DESC LIMIT 1")
    row = cursor.fetchone()
    return dict(zip((name for name, *_ in cursor.description), row, strict=True)) if row else None
