"""The one way to open a store: to read it, or to create, repair or upgrade it."""

import json
import logging
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

from doe_ml.errors import StoreError
from doe_ml.store.faults import SIGNS_OF_DAMAGE, damaged, explained
from doe_ml.store.format import ADD_ATTEMPT, APPLICATION_ID, MIGRATIONS, migrate
from doe_ml.store.paths import Layout
from doe_ml.store.salvage import salvage

PATIENCE = 600  # seconds to wait for SQLite's own lock, which is held for milliseconds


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
            migrate(empty, 0)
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
            migrate(copy, version)
            yield copy


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create, check, repair or upgrade a store. The caller holds the study's lock."""
    with explained(path):
        if not path.exists():
            with closing(sqlite3.connect(":memory:")) as empty:
                migrate(empty, 0)
                _install(empty, path)
        elif not _is_sound(path):
            _repair(path)
        database = _connect(path)
        try:
            version = _checked_format(database, path)
            database.execute("PRAGMA synchronous = FULL")
            migrate(database, version)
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
            if error.sqlite_errorname.startswith(SIGNS_OF_DAMAGE):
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
    migrate(sound, version)
    return sound


def _recovered(database: sqlite3.Connection) -> str:
    (results,) = database.execute("SELECT count(*) FROM attempts WHERE counts").fetchone()
    return f"Results recovered: {results:,}. Any others are pending again."


@cache  # one command opens the store several times
def _warn(message: str) -> None:
    logging.getLogger("doe_ml").warning("warning: %s", message)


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
