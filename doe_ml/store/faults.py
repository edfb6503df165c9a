"""What a user is told when SQLite or the disk fails."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from doe_ml.errors import StoreError

SIGNS_OF_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns what SQLite and the disk raise into a `StoreError`."""
    try:
        yield
    except (sqlite3.DatabaseError, json.JSONDecodeError, OSError) as error:
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        if isinstance(error, OSError) or not name.startswith(SIGNS_OF_DAMAGE):
            raise unusable(path, getattr(error, "strerror", None) or str(error)) from None
        raise damaged(path, str(error)) from None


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
