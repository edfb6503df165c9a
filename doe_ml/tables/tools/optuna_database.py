"""Optuna's SQLite storage, read without Optuna."""

import json
import math
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from doe_ml.errors import TableError
from doe_ml.tables.read.file import check_size, contents
from doe_ml.tables.tools.optuna import METRIC_NAMES, StoredStudy, StoredTrial

ATTEMPTS = 5  # at copying a database that is being written

_NOT_FINITE = {"INF_POS": math.inf, "INF_NEG": -math.inf, "NAN": math.nan}


def is_database(data: bytes) -> bool:
    return data.startswith(b"SQLite format 3\0")


def read_database(path: Path, data: bytes) -> list[StoredStudy]:
    """The studies in a file whose contents are `data`."""
    try:
        with TemporaryDirectory() as folder:
            copy = _snapshot(path.resolve(), data, Path(folder))
            with closing(sqlite3.connect(copy)) as database:
                return _studies(database)
    except OSError as error:
        raise TableError(f"it cannot be copied for reading ({error}).") from None
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise TableError(
            f"it is a database, but no study of Optuna 3 or later can be read from it ({error}). "
            "A table will do, such as `study.trials_dataframe()` or `mlflow.search_runs()`."
        ) from None


def _snapshot(path: Path, data: bytes, folder: Path) -> Path:
    """Copy the database with its logs, where the latest trials may be.

    Even a read-only connection to the original would write beside it, in WAL mode.
    """
    for attempt in range(ATTEMPTS):
        (copy := folder / str(attempt)).write_bytes(data)
        for suffix in ("-wal", "-journal"):
            with suppress(FileNotFoundError):
                check_size(Path(f"{path}{suffix}").stat().st_size)
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        if data == (data := contents(path)):
            return copy
    raise TableError("it kept changing while it was read. Try again, or when the study has ended.")


def _studies(database: sqlite3.Connection) -> list[StoredStudy]:
    query = database.execute
    studies = {
        at: StoredStudy(name) for at, name in query("SELECT study_id, study_name FROM studies")
    }
    for at, direction in query(
        "SELECT study_id, direction FROM study_directions ORDER BY objective"
    ):
        studies[at].directions.append(direction.lower())
    named = "SELECT study_id, value_json FROM study_system_attributes WHERE key = ?"
    for at, names in query(named, [METRIC_NAMES]):
        studies[at].metric_names = json.loads(names)

    trials: dict[int, StoredTrial] = {}
    for at, study, state in query("SELECT trial_id, study_id, state FROM trials ORDER BY number"):
        trials[at] = StoredTrial(state)
        studies[study].trials.append(trials[at])
    values = "SELECT trial_id, objective, value, value_type FROM trial_values"
    for at, objective, value, kind in query(values):
        trials[at].values[objective] = _NOT_FINITE.get(kind, value)
    reports = (
        "SELECT trial_id, step, intermediate_value, intermediate_value_type "
        "FROM trial_intermediate_values"
    )
    for at, step, value, kind in query(reports):
        trials[at].curve[step] = _NOT_FINITE.get(kind, value)
    settings = "SELECT trial_id, param_name, param_value, distribution_json FROM trial_params"
    for at, name, value, distribution in query(settings):
        trials[at].set_parameter(name, value, distribution)
    for owner in ("user", "system"):
        attributes = f"SELECT trial_id, key, value_json FROM trial_{owner}_attributes"
        for at, name, text in query(attributes):
            trials[at].cells[f"{owner}_attrs_{name}"] = json.loads(text)
    return list(studies.values())
