"""The format of the store, and the one way to open it.

Every later release must read what this one writes. To change the tables, add a step to
`MIGRATIONS` and leave the earlier steps as they are. docs/store.md describes each column.
"""

import json
import logging
import math
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from doe_ml.errors import StoreError
from doe_ml.store.paths import Layout
from doe_ml.store.salvage import salvage

APPLICATION_ID = int.from_bytes(b"doe1")
PATIENCE = 600  # seconds to wait for SQLite's own lock, which is held for milliseconds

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


@contextmanager
def reading(layout: Layout) -> Iterator[sqlite3.Connection]:
    """One consistent view of a store, which is empty where there is none.

    The view `results` has the attempts that count, with those still in the spool. The writer
    waits while this is open, so fetch the rows and work on them afterwards.
    """
    with _current_format(layout.database) as database:
        database.execute("CREATE TEMP TABLE spooled AS SELECT * FROM attempts LIMIT 0")
        if layout.database.exists():
            copy_spool(layout.spool, database, "spooled")
        for statement in (
            "DELETE FROM spooled WHERE id <= (SELECT max(id) FROM attempts)",
            "CREATE INDEX spooled_trials ON spooled (trial)",
            "CREATE TEMP VIEW results AS SELECT * FROM attempts NOT INDEXED WHERE counts "
            "UNION ALL SELECT * FROM spooled WHERE counts",
        ):
            database.execute(statement)
        yield database


def copy_spool(spool: Path, database: sqlite3.Connection, table: str) -> None:
    """Insert the spool's lines as attempts, up to one that a kill or a full disk cut short."""
    rows = []
    with suppress(FileNotFoundError, ValueError):
        for line in spool.read_bytes().splitlines():
            rows.append(json.loads(line))
    database.executemany(f"INSERT OR IGNORE INTO {table} {ADD_ATTEMPT}", rows)


@contextmanager
def _current_format(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        with closing(sqlite3.connect(":memory:")) as empty:
            _migrate(empty, 0)
            yield empty
        return
    with explained(path), closing(_connect(path)) as database:
        database.execute("BEGIN")
        if _is_cut_short(database, path):
            with closing(_salvaged(path)) as copy:
                _warn(f"{path} is cut short. {_recovered(copy)} `doe run` repairs the file.")
                yield copy
            return
        version = _checked_format(database, path)
        if version == len(MIGRATIONS):
            yield database
            return
        # Only the holder of the lock may upgrade the file, so a reader upgrades a copy.
        with closing(sqlite3.connect(":memory:")) as copy:
            database.backup(copy)
            _migrate(copy, version)
            yield copy


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create, check, repair or upgrade a store. The caller holds the study's lock."""
    with explained(path):
        if not path.exists():
            with closing(sqlite3.connect(":memory:")) as empty:
                _migrate(empty, 0)
                _install(empty, path)
        elif not _is_sound(path):
            _repair(path)
        database = _connect(path)
        try:
            version = _checked_format(database, path)
            database.execute("PRAGMA synchronous = FULL")
            _migrate(database, version)
        except BaseException:
            database.close()
            raise
        return database


def _install(database: sqlite3.Connection, path: Path) -> None:
    """Written aside and renamed, so that a store without its tables is always damage."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with closing(sqlite3.connect(draft)) as file:
        database.backup(file)
    draft.rename(path)


def _is_sound(path: Path) -> bool:
    with closing(_connect(path)) as database:
        if _is_cut_short(database, path):
            return False
        try:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(_SIGNS_OF_DAMAGE):
                return False
            raise


def _is_cut_short(database: sqlite3.Connection, path: Path) -> bool:
    # Without this pragma, SQLite refuses a file that lacks whole pages.
    database.execute("PRAGMA writable_schema = ON")
    pages, page_size = (_pragma(database, name) for name in ("page_count", "page_size"))
    database.execute("PRAGMA writable_schema = OFF")
    return path.stat().st_size < pages * page_size


def _repair(path: Path) -> None:
    with closing(_salvaged(path)) as sound:
        names = (path.with_suffix(f".damaged-{number}.sqlite") for number in count(1))
        kept = shutil.copyfile(path, next(name for name in names if not name.exists()))
        _install(sound, path)
        _warn(f"{path} was damaged, and is kept as {kept.name}. {_recovered(sound)}")


def _salvaged(path: Path) -> sqlite3.Connection:
    """A store in memory, with all that can be read of the damaged one at `path`."""
    with closing(_connect(path)) as database:
        database.execute("PRAGMA writable_schema = ON")
        version = _checked_format(database, path)
    sound = sqlite3.connect(":memory:")
    for step in MIGRATIONS[:version]:
        sound.executescript(step)
    if not version or not salvage(path.read_bytes(), sound):
        sound.close()
        raise damaged(path, "none of its results can be read")
    sound.executescript(
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}"
    )
    _migrate(sound, version)
    return sound


def _recovered(database: sqlite3.Connection) -> str:
    (results,) = database.execute("SELECT count(*) FROM attempts WHERE counts").fetchone()
    return f"Results recovered: {results:,}. Any others are pending again."


@cache  # one command opens the store several times
def _warn(message: str) -> None:
    logging.getLogger("doe_ml").warning("warning: %s", message)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns what SQLite and the disk raise into a `StoreError`."""
    try:
        yield
    except (sqlite3.DatabaseError, json.JSONDecodeError, OSError) as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if isinstance(error, OSError) or not name.startswith(_SIGNS_OF_DAMAGE):
            raise unusable(path, getattr(error, "strerror", None) or str(error)) from None
        raise damaged(path, str(error)) from None


_SIGNS_OF_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


def unusable(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"cannot use {path}: {cause}. Finished trials are safe. "
        "Check the free space and the permissions there, then run the same command again."
    )


def damaged(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"{path} is damaged ({cause}), and was left untouched. "
        "`doe run` recovers any results that can still be read. If there are none, restore it from "
        "a copy, or set it aside and start again with `doe run --restart`."
    )


def encode_metrics(metrics: Mapping[str, float]) -> str:
    """Write metrics as JSON, with NaN and infinity as text."""
    return json.dumps({k: v if math.isfinite(v) else str(v) for k, v in metrics.items()})


def decode_metrics(text: str) -> dict[str, float]:
    return {k: float(v) if isinstance(v, str) else v for k, v in json.loads(text).items()}


def _connect(path: Path) -> sqlite3.Connection:
    # Readers too ask for `rw`: after a kill in mid-commit, whoever comes first must roll back.
    # The journal stays in rollback mode, as WAL is unsafe on the network disks of clusters.
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=PATIENCE, uri=True)
    database.execute("PRAGMA temp_store = MEMORY")  # reading must work on a full disk
    return database


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _checked_format(database: sqlite3.Connection, path: Path) -> int:
    owner, version = _pragma(database, "application_id"), _pragma(database, "user_version")
    if owner != APPLICATION_ID:
        raise damaged(path, "it does not hold doe's results")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} is from a newer version of doe (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}), and was left untouched. Upgrade doe-ml."
        )
    return version


def _migrate(database: sqlite3.Connection, version: int) -> None:
    for reached, step in enumerate(MIGRATIONS[version:], start=version + 1):
        database.executescript(
            f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {reached}; COMMIT;"
        )
