"""What a reader must know about a study's store: that it is stale, or lies under another name."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from doe_ml.errors import StoreError, listing
from doe_ml.store.paths import Layout
from doe_ml.store.provenance import study_digest
from doe_ml.store.queries import read_planned_for
from doe_ml.study.study import Study


def stale_notice(changed: Sequence[str]) -> str:
    return (
        f"These results are stale: {listing(changed)} changed since they were made. Undo that, or "
        "use `doe run` with --restart, or with --keep-results if it cannot alter a result."
    )


def left_behind(study: Study) -> list[Layout]:
    """For a study with no store yet: the stores beside it whose study file is gone."""
    if study.path is None or Layout.beside(study.path).database.exists():
        return []
    stores = map(Layout, sorted(study.folder.glob("*.doe")))
    return [one for one in stores if one.database.exists() and not one.owners]


def rename_notice(study: Study, stores: Sequence[Layout]) -> str:
    assert study.path, "only a study from a file has a store"
    names = listing(store.folder.name for store in stores)
    return (
        f"No study file goes with the results in {names}. If {study.path.name} was renamed, "
        f"rename its store to {Layout.beside(study.path).folder.name} to keep them."
    )


def check_renamed(study: Study, afresh: str, notify: Callable[[str], object]) -> None:
    """Name the stores left behind, and stop at one that was planned for this very study."""
    for store in (stores := left_behind(study)):
        planned = None
        with suppress(StoreError):  # damage to another store is no reason to stop
            planned = read_planned_for(store)
        if planned == study_digest(study):
            raise StoreError(f"{rename_notice(study, [store])} To start afresh, {afresh}.")
    if stores:
        notify(f"{rename_notice(study, stores)} First delete the one that is begun now.")
