"""The stores of version 0.1.0, whose trial ids include the keys and passwords under `fixed`."""

import json
import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

from doe_ml.errors import StoreError, listing
from doe_ml.secrets import MASK, without_credentials
from doe_ml.store.digests import text_digest
from doe_ml.study.fingerprint import plan_terms
from doe_ml.study.levels import identity
from doe_ml.study.study import Study
from doe_ml.study.trials import trial_id


def has_keyed_ids(study: Study, database: sqlite3.Connection, whole: Callable[[str], str]) -> bool:
    """Whether the store is such a one, made with these keys. `whole` restores stored settings."""
    if study.keyless == study.fixed:
        return False
    samples = database.execute("SELECT trial, seed, settings FROM attempts GROUP BY run").fetchall()
    planned = text_digest(identity(plan_terms(study, study.fixed)))  # perhaps with no result yet
    return any(database.execute("SELECT 1 FROM runs WHERE planned_for = ?", (planned,))) or any(
        trial == trial_id(json.loads(whole(settings)), study.fixed, seed)
        for trial, seed, settings in samples
    )


def refuse_new_credentials(study: Study, stored: Mapping[str, Any] | None) -> None:
    """For a study that finds no result: stop before all is repeated for the sake of a new key.

    `stored` holds the fixed settings of an earlier trial.
    """
    fixed = dict(study.fixed)
    now = study.mask.within(fixed)
    if stored and stored != now and _agrees(without_credentials(fixed), now, stored):
        names = [name for name in now if now[name] != stored[name]]
        raise StoreError(
            f"the secret in {listing(names)} under `fixed` has changed. Version 0.1.0 made it "
            "part of each trial, so all would run again. To keep the results, put the old value "
            "back, let the code take the new one from the environment, and add --keep-results. "
            "Otherwise add --restart."
        )


def _agrees(blank: Any, new: Any, old: Any) -> bool:
    """Whether two masked values differ only where `blank` has lost a credential."""
    if isinstance(blank, dict) and isinstance(old, dict) and blank.keys() == old.keys():
        return all(_agrees(blank[key], new[key], old[key]) for key in blank)
    return bool(new == old or (blank == MASK and str(old).startswith(MASK)))
