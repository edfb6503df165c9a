"""What a runner is. Built-in runners and plug-ins come through this one door."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from doe_ml.study.levels import Level, Settings


@dataclass(frozen=True)
class Setup:
    """What a runner is built from, once in the main process and once in each worker."""

    type: str
    options: Mapping[str, Any]  # the study's `runner` section, without `type`
    folder: Path  # paths in the options are relative to this
    levels: Mapping[str, tuple[Level, ...]]  # each factor's levels; a range gives its two ends
    fixed: Settings
    metric: str


@dataclass(frozen=True)
class Job:
    """One trial, as a runner sees it."""

    settings: Settings  # the fixed settings, and the factors that exist in this trial
    seed: int
    folder: Path  # for the trial's own files; the runner creates it if it writes any


class Runner(Protocol):
    """An entry point in the group `doe_ml.runners` is called with a `Setup` and returns this.

    Raise `RunnerError`, from the constructor or from `run`, for a fault of the set-up: it stops
    the study and records no result. Any other exception from `run` fails only that trial.

    Two attributes are optional. `files` lists the scripts and data whose change makes old results
    stale. `overlap` is n_test / n_train where each seed re-splits one data set.
    """

    def run(self, job: Job) -> float | Mapping[str, float]:
        """The objective, or a mapping of metrics that includes it."""
