"""Taking secrets out of what is on disk: a trial's log, or a store of the first release."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from doe_ml.secrets import Masker, conceal_logins
from doe_ml.store.paths import Layout

_WITH_LOGINS = (("attempts", "settings"), ("rounds", "points"), ("rounds", "notes"))


def mask_log(log: Path, mask: Masker) -> None:
    """Take the secrets out of a log whose trial has ended."""
    if not os.access(log, os.F_OK):  # a silent trial has none, and raising would cost it more
        return
    with suppress(OSError):
        printed = log.read_bytes().decode(errors="surrogateescape")
        if (masked := mask(printed)) != printed:
            log.write_bytes(masked.encode(errors="surrogateescape"))


def scrub(layout: Layout, mask: Masker) -> None:
    """Clean the store, and those that restarts have set aside. The caller holds the lock."""
    for one in layout, *map(Layout, layout.earlier.glob("*")):
        if one.database.is_file():
            # Damage or a full disk is for the writer to explain, and the next run tries again.
            with (
                suppress(sqlite3.Error, OSError, ValueError),
                closing(sqlite3.connect(one.database)) as file,
            ):
                _scrub(one, file, mask)


def _scrub(layout: Layout, database: sqlite3.Connection, mask: Masker) -> None:
    def texts(table: str, column: str, like: str = "%") -> list[str]:
        query = f"SELECT DISTINCT {column} FROM {table} WHERE {column} LIKE ?"
        return [text for (text,) in database.execute(query, (like,))]

    fixed = {text: json.loads(text) for text in texts("attempts", "fixed")}
    earlier = Masker(*fixed.values())  # a key may have been replaced in the study since
    masked = {
        ("attempts", "fixed"): {
            text: json.dumps(mask.within(earlier.within(value))) for text, value in fixed.items()
        },
        ("attempts", "error"): {text: mask(earlier(text)) for text in texts("attempts", "error")},
    }
    for place in _WITH_LOGINS:
        masked[place] = {text: conceal_logins(text) for text in texts(*place, "%://%@%")}
    clean = all(old == new for changes in masked.values() for old, new in changes.items())
    if not (clean and layout.scrubbed.exists()):
        # The logs go first, as only the database knows an earlier secret.
        for log in layout.logs.glob("*.log"):
            mask_log(log, earlier)
            mask_log(log, mask)
        layout.scrubbed.touch()
    if clean:
        return
    database.execute("PRAGMA secure_delete = ON")
    with database:
        for (table, column), changes in masked.items():
            database.create_function(f"masked_{column}", 1, changes.get)
            value = f"ifnull(masked_{column}({column}), {column})"
            database.execute(f"UPDATE {table} SET {column} = {value}")
    database.execute("VACUUM")  # pages that SQLite has split keep copies of their rows
