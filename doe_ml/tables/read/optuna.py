"""Optuna's SQLite storage as the table that `trials_dataframe()` gives, without Optuna."""

import json
import math
import sqlite3
from contextlib import closing
from typing import Any

import pandas as pd

from doe_ml.errors import TableError, listing

SIGNATURE = b"SQLite format 3\0"

_EXPORT = "Save one from Optuna with `study.trials_dataframe().to_csv('trials.csv')`."
_INFINITIES = {"INF_POS": math.inf, "INF_NEG": -math.inf}


def optuna_frame(data: bytes) -> pd.DataFrame:
    """Read the trials, by number. `attrs["objective"]` has a lone objective's direction."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.deserialize(data)
            return _study_frame(database)
        except (sqlite3.Error, ValueError, LookupError) as error:
            raise TableError(
                f"it is a database, but no study of Optuna 3 or later can be read from it "
                f"({error}). A table will do. {_EXPORT}"
            ) from None


def _study_frame(database: sqlite3.Connection) -> pd.DataFrame:
    query = database.execute
    studies = query(
        "SELECT DISTINCT study_id, study_name FROM studies JOIN trials USING (study_id)"
    )
    names = dict(studies.fetchall())
    if not names:
        return pd.DataFrame()
    if len(names) > 1:
        raise TableError(f"it holds several studies: {listing(list(names.values()))}. {_EXPORT}")
    directions = query("SELECT direction FROM study_directions WHERE study_id = ?", [*names])
    goals = [direction.lower() for (direction,) in directions]

    trials: dict[int, dict[str, Any]] = {
        trial: {"number": number, "state": state}
        for trial, number, state in query("SELECT trial_id, number, state FROM trials ORDER BY 2")
    }
    values = query("SELECT trial_id, objective, value, value_type FROM trial_values")
    for trial, objective, value, kind in values:
        name = "value" if len(goals) == 1 else f"values_{objective}"
        trials[trial][name] = _INFINITIES.get(kind, value)
    settings = "SELECT trial_id, param_name, param_value, distribution_json FROM trial_params"
    for trial, name, value, distribution in query(f"{settings} ORDER BY param_name"):
        trials[trial][f"params_{name}"] = _level(value, json.loads(distribution))
    for owner in ("user", "system"):
        attributes = query(f"SELECT trial_id, key, value_json FROM trial_{owner}_attributes")
        for trial, name, text in attributes:
            trials[trial][f"{owner}_attrs_{name}"] = json.loads(text)

    frame = pd.DataFrame(trials.values())
    frame.index = pd.Index(frame["number"], name="row")
    if goals in (["maximize"], ["minimize"]):
        frame.attrs["objective"] = {goals[0]: "value"}
    return frame


def _level(stored: float, distribution: dict[str, Any]) -> Any:
    """Optuna stores each setting as a float, and a category as its position."""
    if distribution["name"] == "CategoricalDistribution":
        return distribution["attributes"]["choices"][int(stored)]
    return int(stored) if distribution["name"].startswith("Int") else stored
