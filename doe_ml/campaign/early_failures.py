"""Noticing that a study's first trials all fail alike, before its budget goes the same way."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from doe_ml.study.space import Space
from doe_ml.study.trials import Outcome, Trial

FEWEST, MOST = 5, 12  # like failures that it takes
PARTS = 4  # a factor with more levels than this is cut into as many parts
SAMPLE = 200  # trials that show which levels there are
_PARTICULARS = re.compile(r"0x[0-9a-f]+|-?\d[\d.e+-]*|'[^']*'|\"[^\"]*\"|\bt[a-z2-7]{12}\b")


class EarlyFailures:
    """Stops a run once enough trials have failed in one way, and none has ended in any other.

    It also stops it once as many have succeeded, and none has reported a required metric.
    """

    def __init__(
        self, space: Space, pending: Sequence[Trial], required: Iterable[str] = ()
    ) -> None:
        self._needed = _trials_to_cover(space, pending[:SAMPLE])
        self._kinds: set[str] = set()
        self._seen = self._done = 0
        self._awaited = set(required)

    def see(self, outcome: Outcome) -> None:
        self._seen += 1
        if outcome.status == "done":
            self._done += 1
            self._awaited.difference_update(outcome.metrics)
        if len(self._kinds) < 2:
            self._kinds.add(kind_of(outcome.status, outcome.error))

    @property
    def unreported(self) -> bool:
        return bool(self._awaited) and self._done >= self._needed

    @property
    def should_stop(self) -> bool:
        alike = len(self._kinds) == 1 and "done" not in self._kinds
        return (alike and self._seen >= self._needed) or self.unreported


def kind_of(status: str, error: str | None) -> str:
    """The same for failures that differ only in their numbers and quoted values."""
    if error is None:
        return status
    return f"{status}: " + _PARTICULARS.sub("#", error.partition("\n")[0])


def _trials_to_cover(space: Space, trials: Sequence[Trial]) -> int:
    """How many trials it takes to visit every part of every factor.

    Until then, like failures may only mean that one model or one end of a range is bad.
    """
    needed = FEWEST
    for column in space.encode([trial.settings for trial in trials]).T:
        levels, rank = np.unique(column, return_inverse=True)
        parts = rank * min(len(levels), PARTS) // max(len(levels), 1)
        needed = max(needed, np.unique(parts, return_index=True)[1].max(initial=0) + 1)
    return min(int(needed), MOST)
