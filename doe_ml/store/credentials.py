"""Telling a key or a password that was replaced from an edit that can change a result."""

from collections.abc import Mapping
from typing import Any

from doe_ml.errors import StoreError, listing
from doe_ml.secrets import MASK, credentials, map_texts
from doe_ml.study.study import Study


def without_credentials(value: Any) -> Any:
    """A copy of JSON data that stays the same when a key or a password in it is replaced."""

    def blank(name: str, text: str) -> str:
        for credential in credentials(name, text):
            text = text.replace(credential, MASK)
        return text

    return map_texts(value, blank)


def refuse_new_credentials(study: Study, stored: Mapping[str, Any] | None) -> None:
    """Stop before all trials are repeated for the sake of a new key, which is part of their ids.

    `stored` holds the fixed settings of an earlier trial.
    """
    fixed = dict(study.fixed)
    now = study.mask.within(fixed)
    if stored and stored != now and _agrees(without_credentials(fixed), now, stored):
        names = [name for name in now if now[name] != stored[name]]
        raise StoreError(
            f"the secret in {listing(names)} under `fixed` has changed. Fixed settings are part of "
            "a trial, so every trial would run again. To keep the results, put the old value back, "
            "let the code take the new one from the environment, and add --keep-results. "
            "Otherwise add --restart."
        )


def _agrees(blank: Any, new: Any, old: Any) -> bool:
    """Whether two masked values differ only where `blank` has lost a credential."""
    if isinstance(blank, dict) and isinstance(old, dict) and blank.keys() == old.keys():
        return all(_agrees(blank[key], new[key], old[key]) for key in blank)
    return bool(new == old or (blank == MASK and str(old).startswith(MASK)))
