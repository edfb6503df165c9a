"""The format of the store.

Every later release must read what this one writes. To change the tables, add a step to
`MIGRATIONS` and leave the earlier steps as they are. docs/store.md describes each column.
"""

import json
import math
import sqlite3
from collections.abc import Mapping

APPLICATION_ID = int.from_bytes(b"doe1")

# Step n turns format n into format n + 1. A new store is format 0.
MIGRATIONS = [
    """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        started REAL NOT NULL,
        ended REAL,
        ending TEXT,
        stopped TEXT,
        host TEXT NOT NULL,
        pid INTEGER NOT NULL,
        workers INTEGER NOT NULL,
        git_commit TEXT,
        packages TEXT NOT NULL,
        code TEXT NOT NULL,
        overlap REAL,
        planned_for TEXT,
        running TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE rounds (
        number INTEGER PRIMARY KEY,
        stage TEXT NOT NULL,
        points TEXT NOT NULL,
        notes TEXT NOT NULL
    );
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        trial TEXT NOT NULL,
        counts INTEGER NOT NULL,
        status TEXT NOT NULL,
        metrics TEXT NOT NULL,
        error TEXT,
        seconds REAL,
        ended REAL NOT NULL,
        host TEXT,
        seed INTEGER NOT NULL,
        settings TEXT NOT NULL,
        fixed TEXT NOT NULL
    );
    CREATE UNIQUE INDEX one_result ON attempts (trial) WHERE counts;
    CREATE TABLE hosts (
        run INTEGER NOT NULL REFERENCES runs,
        host TEXT NOT NULL,
        packages TEXT NOT NULL,
        PRIMARY KEY (run, host)
    );
    CREATE TABLE plan (
        position INTEGER PRIMARY KEY,
        trial TEXT NOT NULL,
        stage TEXT NOT NULL
    );
    """
]
SPOOLED = (
    "id", "run", "trial", "counts", "status", "metrics", "error", "seconds", "ended", "host",
    "seed", "settings", "fixed",
)  # fmt: skip
ADD_ATTEMPT = f"({', '.join(SPOOLED)}) VALUES ({', '.join('?' * len(SPOOLED))})"


def encode_metrics(metrics: Mapping[str, float]) -> str:
    """Write metrics as JSON, with NaN and infinity as text."""
    return json.dumps({k: v if math.isfinite(v) else str(v) for k, v in metrics.items()})


def decode_metrics(text: str) -> dict[str, float]:
    return {k: float(v) if isinstance(v, str) else v for k, v in json.loads(text).items()}


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Bring a store from the format `version` to the present one."""
    for reached, step in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(
            f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {reached}; COMMIT;"
        )
