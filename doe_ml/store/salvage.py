"""Copying what can still be read of a damaged database into a sound one."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count, product
from typing import Any

from doe_ml.study.trials import trial_id

LONGEST_GAP = 5000  # unreadable rows in a row, after which a table is taken to have ended
_JSON = {"packages", "code", "running", "points", "notes", "metrics", "settings", "fixed"}
_RUN = "started, ended, ending, host, pid, workers, git_commit, packages, code, overlap"


def salvage(content: bytes, sound: sqlite3.Connection) -> int:
    """Fill the empty store `sound` from a damaged file's bytes. Gives the number of attempts."""
    with closing(sqlite3.connect(":memory:")) as damaged, sound:
        damaged.deserialize(_padded(content))
        damaged.row_factory = sqlite3.Row
        for run in _rows(damaged, "runs"):
            _add(sound, "runs", run | {"running": "[]"})
        for host in _rows(damaged, "hosts"):
            _add(sound, "hosts", host)
        for number, issued in enumerate(_rows(damaged, "rounds"), 1):
            if issued["number"] != number or not _add(sound, "rounds", issued):
                break  # each round follows from those before it, and will be issued again
        torn = [one for one in _rows(damaged, "attempts") if not _add(sound, "attempts", one)]
        for attempt in torn:
            _add(sound, "attempts", attempt | _identity(attempt, sound))
        sound.execute(
            "INSERT INTO runs (id, started, host, pid, workers, packages, code) "
            "SELECT DISTINCT run, 0, '', 0, 1, '{}', '{}' FROM attempts "
            "WHERE run NOT IN (SELECT id FROM runs)"
        )
        # The plan is only a cache. A last run that has planned nothing has it made afresh.
        sound.execute(f"INSERT INTO runs ({_RUN}) SELECT {_RUN} FROM runs ORDER BY id DESC LIMIT 1")
    return int(sound.execute("SELECT count(*) FROM attempts").fetchone()[0])


def _padded(content: bytes) -> bytes:
    """Fill a file that was cut short with zeros, as SQLite would refuse all of it.

    The header's fields are those of https://www.sqlite.org/fileformat.html.
    """
    page_size, pages = int.from_bytes(content[16:18]), int.from_bytes(content[28:32])
    return content.ljust(min(page_size * pages, 2**30), b"\0")


def _rows(database: sqlite3.Connection, table: str) -> Iterator[dict[str, Any]]:
    """Fetch each row by itself, so that a bad page costs only the rows that it holds."""
    last_read = 0
    for number in count(1):
        with suppress(sqlite3.DatabaseError):
            row = database.execute(f"SELECT * FROM {table} WHERE rowid = ?", (number,)).fetchone()
            if row:
                last_read = number
                yield dict(row)
        if number - last_read > LONGEST_GAP:
            return


def _add(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> bool:
    """Insert a row if it is whole. Each ends in JSON, which no longer parses once it is cut."""
    try:
        for name in _JSON & row.keys():
            json.loads(row[name])
        database.execute(
            f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", [*row.values()]
        )
    except (ValueError, TypeError, sqlite3.IntegrityError):
        return False
    return True


def _identity(attempt: dict[str, Any], database: sqlite3.Connection) -> dict[str, Any]:
    """Find the seed and settings that end a torn attempt's row, from the hash that is its id."""
    start = str(attempt["settings"]).partition("\0")[0]
    rounds = (json.loads(points) for (points,) in database.execute("SELECT points FROM rounds"))
    points = [point for issued in rounds for point in issued if json.dumps(point).startswith(start)]
    others = database.execute("SELECT DISTINCT seed, fixed FROM attempts").fetchall()
    seeds = {attempt["seed"]} if start else {attempt["seed"], *(seed for seed, _ in others)}
    for point, seed, fixed in product(points, seeds, {"{}", *(fixed for _, fixed in others)}):
        if trial_id(point, json.loads(fixed), seed) == attempt["trial"]:
            host = None if "\0" in str(attempt["host"]) else attempt["host"]
            return {"host": host, "seed": seed, "settings": json.dumps(point), "fixed": fixed}
    return {}
