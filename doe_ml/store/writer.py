"""The one writer of a study's store.

A result is appended to the spool before its worker gets another trial, so no kill can lose it.
Several times a second the spool moves into SQLite in one synced commit. Syncing each result
by itself would take some 20 ms. Attempts and rounds are only ever added.
"""

import json
import os
import shutil
import socket
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

from doe_ml.errors import MAX_ERROR, StoreError
from doe_ml.results.rounds import Round, encode_round
from doe_ml.secrets import Masker, conceal_logins
from doe_ml.store.database import copy_spool, open_for_writing
from doe_ml.store.faults import explained, unusable
from doe_ml.store.format import ADD_ATTEMPT, decode_metrics, encode_metrics
from doe_ml.store.lock import locked
from doe_ml.store.paths import Layout
from doe_ml.store.provenance import git_commit, study_digest
from doe_ml.store.reader import judged
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Trial
from doe_ml.versions import package_versions

RunEnding: TypeAlias = Literal["finished", "failing", "waiting", "interrupted"]

COMMIT_INTERVAL = 0.2  # seconds
FULL_DISK = 2**20  # bytes free, below which a failure says nothing about the trial
_RETIRE = "UPDATE attempts SET counts = 0 WHERE trial = ? AND counts"
_WITHDRAW = "UPDATE attempts SET error = 'replaced by doe tell' WHERE trial = ? AND error IS NULL"


@dataclass(frozen=True)
class LastRun:
    code: Mapping[str, str]
    ending: RunEnding | None  # None if it was killed


class Writer:
    def __init__(self, layout: Layout, database: sqlite3.Connection, spool: IO[bytes]) -> None:
        self.layout = layout
        self._database = database
        self._spool = spool
        self._run = 0
        self._digest = self._fixed = ""
        self._mask = Masker()
        self._running: Collection[str] = ()
        self._planned: Sequence[Trial] = ()
        self._hosts: set[str | None] = set()
        self._unsaved = False
        self._saved = 0.0
        with self._commit():  # what a killed run left in the spool
            (last,) = database.execute("SELECT ifnull(max(id), 0) FROM attempts").fetchone()
        self._attempt_ids = count(last + 1)

    def last_run(self) -> LastRun | None:
        with explained(self.layout.database):
            query = "SELECT code, ending FROM runs ORDER BY id DESC LIMIT 1"
            rows = self._database.execute(query)
            return next((LastRun(json.loads(code), *rest) for code, *rest in rows), None)

    def last_fixed(self) -> dict[str, Any] | None:
        """The fixed settings of the latest success, with their secrets masked."""
        with explained(self.layout.database):
            query = "SELECT fixed FROM attempts WHERE status = 'done' ORDER BY id DESC LIMIT 1"
            return next((json.loads(fixed) for (fixed,) in self._database.execute(query)), None)

    def ever_done(self) -> set[str]:
        """The trials that succeeded by the objective of their day."""
        with explained(self.layout.database):
            query = "SELECT trial FROM attempts NOT INDEXED WHERE counts AND status = 'done'"
            return {trial for (trial,) in self._database.execute(query)}

    def reinstate(self, metric: str) -> None:
        """Results that were retried for want of another objective count again under their own."""

        def scores(metrics: str) -> bool:
            return judged(Outcome("done", decode_metrics(metrics)), metric).status == "done"

        with self._commit() as database:
            retired = database.execute(
                "SELECT old.id, old.trial, old.metrics, ifnull(new.metrics, '{}') "
                "FROM attempts old LEFT JOIN attempts new ON new.trial = old.trial AND new.counts "
                "WHERE NOT old.counts AND old.status = 'done' AND old.error IS NULL "
                "ORDER BY old.id"
            ).fetchall()
            for attempt, trial, old, new in retired:
                if scores(old) and not scores(new):
                    database.execute(_RETIRE, (trial,))
                    database.execute("UPDATE attempts SET counts = 1 WHERE id = ?", (attempt,))

    def begin(
        self,
        study: Study,
        overlap: float | None,
        code: Mapping[str, str],
        again: Iterable[str],
        runs_trials: bool = True,
    ) -> None:
        """Record a new run. The results of the trials in `again` are kept, but no longer count."""
        self._digest = study_digest(study)
        self._fixed = json.dumps(study.mask.within(dict(study.fixed)))
        self._mask = study.mask
        commit, packages = (
            (git_commit(study.folder), package_versions()) if runs_trials else (None, {})
        )
        with self._commit() as database:
            (self._run,) = database.execute("SELECT ifnull(max(id), 0) + 1 FROM runs").fetchone()
            database.execute(
                "INSERT INTO runs (id, started, host, pid, git_commit, packages, code, overlap, "
                "workers) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1)",
                (
                    *(self._run, time.time(), socket.gethostname(), os.getpid(), commit),
                    *(json.dumps(packages), json.dumps(code), overlap),
                ),
            )
            database.executemany(_RETIRE, zip(again))

    def plan(self, trials: Sequence[Trial], issue: Round | None) -> None:
        """Add a round, and note which trials now make up the study, for `doe status`."""
        kept = len(self._planned) if trials[: len(self._planned)] == self._planned else 0
        with self._commit() as database:
            if issue is not None:
                database.execute(
                    "INSERT INTO rounds (stage, points, notes) VALUES (?, ?, ?)",
                    tuple(map(conceal_logins, encode_round(issue))),
                )
            database.execute("DELETE FROM plan WHERE position > ?", (kept,))
            database.executemany(
                "INSERT INTO plan (trial, stage) VALUES (?, ?)",
                ((trial.id, trial.stage) for trial in trials[kept:]),
            )
            database.execute(
                "UPDATE runs SET planned_for = ? WHERE id = ?", (self._digest, self._run)
            )
        self._planned = trials

    def revise(self, code: Mapping[str, str]) -> None:
        """Store the run's digests again, as its trials have shown what they depend on."""
        with self._commit() as database:
            database.execute("UPDATE runs SET code = ? WHERE id = ?", (json.dumps(code), self._run))

    def meet(self, host: str | None, packages: Mapping[str, str]) -> None:
        """Note the package versions of another machine that runs trials."""
        if host not in self._hosts:
            self._hosts.add(host)
            with self._commit() as database:
                row = (self._run, host, json.dumps(packages))
                database.execute("INSERT INTO hosts VALUES (?, ?, ?)", row)

    def record_all(
        self, results: Collection[tuple[Trial, Outcome, str | None]], corrected: Iterable[str] = ()
    ) -> None:
        """All of the results, each with its host, or else none. They replace earlier ones.

        The earlier results of the `corrected` trials were wrong, and are never reinstated.
        """
        with self._commit() as database:
            database.executemany(_WITHDRAW, zip(corrected))
            database.executemany(_RETIRE, ((trial.id,) for trial, _, _ in results))
            rows = (self._row(*result, counts=True) for result in results)
            database.executemany(f"INSERT INTO attempts {ADD_ATTEMPT}", rows)

    def record(self, trial: Trial, outcome: Outcome, host: str | None, counts: bool = True) -> None:
        """Once this returns, the attempt survives any kill."""
        line = f"{json.dumps(self._row(trial, outcome, host, counts))}\n".encode()
        with explained(self.layout.spool):
            if outcome.error and shutil.disk_usage(self.layout.folder).free < FULL_DISK:
                raise unusable(self.layout.folder, "the disk is full")
            while line:  # a short write means a full disk, which the next write reports
                line = line[self._spool.write(line) :]
        self._unsaved = True

    def save(self, running: Collection[str]) -> None:
        """Commit if it is time to, and say which trials are under way. Call this often."""
        if time.monotonic() - self._saved < COMMIT_INTERVAL:
            return
        if self._unsaved or set(running) != self._running:
            self._running = set(running)
            with self._commit() as database:
                database.execute(
                    "UPDATE runs SET running = ?, workers = max(workers, ?) WHERE id = ?",
                    (json.dumps(list(running)), len(running), self._run),
                )
            self._saved = time.monotonic()

    def end(self, ending: RunEnding, stopped: str | None = None) -> None:
        with self._commit() as database:
            database.execute(
                "UPDATE runs SET ended = ?, ending = ?, stopped = ?, running = '[]' "
                "WHERE id = ? AND ending IS NULL",
                (time.time(), ending, stopped, self._run),
            )

    def _row(
        self, trial: Trial, outcome: Outcome, host: str | None, counts: bool
    ) -> tuple[object, ...]:
        settings = conceal_logins(json.dumps(trial.settings))
        error = outcome.error and self._mask(outcome.error)[:MAX_ERROR]
        return (
            *(next(self._attempt_ids), self._run, trial.id, int(counts)),
            *(outcome.status, encode_metrics(outcome.metrics), error, outcome.seconds),
            *(time.time(), host, trial.seed, settings, self._fixed),
        )

    @contextmanager
    def _commit(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which takes the spool along. Taking a line twice is harmless."""
        with explained(self.layout.database):
            with self._database:
                copy_spool(self.layout.spool, self._database, "attempts")
                yield self._database
            self._spool.truncate(0)
        self._unsaved = False


@contextmanager
def writing(layout: Layout, restart: bool = False, short: bool = False) -> Iterator[Writer]:
    """Lock the study and open its store, which is created if need be."""
    with locked(layout, short):
        with explained(layout.folder):
            if restart or not layout.database.exists():
                _set_aside(layout)
        with closing(open_for_writing(layout.database)) as database:
            with explained(layout.spool):
                spool = layout.spool.open("ab", buffering=0)
            with spool:
                writer = Writer(layout, database, spool)
                try:
                    yield writer
                except BaseException:
                    with suppress(StoreError):  # the first error is the one to tell
                        writer.end("interrupted")
                    raise


def _set_aside(layout: Layout) -> None:
    """Move all results to `earlier/1`, `earlier/2` and so on."""
    staying = (layout.lock, layout.outputs, layout.earlier)
    leaving = [path for path in layout.folder.iterdir() if path not in staying]
    if not leaving:
        return
    places = (layout.earlier / str(number) for number in count(1))
    place: Path = next(place for place in places if not place.exists())
    place.mkdir(parents=True)
    # The database goes first. After a kill half-way, the next run then moves the rest as well.
    for path in sorted(leaving, key=lambda path: path != layout.database):
        path.rename(place / path.name)
