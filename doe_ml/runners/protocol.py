"""What a runner is. Built-in runners and plug-ins come through this one door."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from doe_ml.errors import RunnerError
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
    # For a factor that exists only in some trials: the levels of other factors that it needs.
    when: Mapping[str, Mapping[str, tuple[Level, ...]]] = field(default_factory=dict)
    required: tuple[str, ...] = ()  # the metrics that `require` names
    context: tuple[str, ...] = ()  # the factors that are analysed, but never chosen
    # The settings that hold an unquoted `off` or `no`, which YAML 1.2 reads as text.
    unquoted: Mapping[str, str] = field(default_factory=dict)
    # `study.yaml:7` for the keys of the study file, such as ("runner", "target").
    places: Mapping[tuple[str | int, ...], str] = field(default_factory=dict)

    def error(self, message: str, *keys: str | int) -> RunnerError:
        """An error that points at the line of a runner's option, or else at the runner's."""
        return self._error(("runner", *keys), message)

    def setting_error(self, message: str, name: str) -> RunnerError:
        """An error that points at the line of a factor or of a fixed setting."""
        return self._error(("fixed" if name in self.fixed else "factors", name), message)

    def metric_error(self, message: str, name: str) -> RunnerError:
        """An error that points at the line which names a metric."""
        goal = "maximize" if ("maximize",) in self.places else "minimize"
        if name == self.metric or name in self.required:
            return self._error((goal if name == self.metric else "require",), message)
        return self.error(message, "metrics", name)

    def _error(self, location: tuple[str | int, ...], message: str) -> RunnerError:
        while location and location not in self.places:
            location = location[:-1]
        return RunnerError(f"{self.places[location]}: {message}" if location else message)


@dataclass(frozen=True)
class Job:
    """One trial, as a runner sees it."""

    settings: Settings  # the fixed settings, and the factors that exist in this trial
    seed: int
    folder: Path  # for the trial's own files; the runner creates it if it writes any
    watched: Path | None = None  # the study's folder, if the files that it opens are noted
    places: tuple[str, ...] = ()  # other folders in which it may open files that no hook sees


class Runner(Protocol):
    """An entry point in the group `doe_ml.runners` is called with a `Setup` and returns this.

    Raise `RunnerError`, from the constructor or from `run`, for a fault of the set-up: it stops
    the study and records no result. Any other exception from `run` fails only that trial.

    Six attributes are optional. `files` lists the scripts and data whose change makes old results
    stale. `overlap` is n_test / n_train where each seed re-splits one data set. `test_metrics`
    names the metrics that refinement may not choose by. `prepare()` is called once in each worker,
    before its first trial and outside any timeout: slow imports and loading belong there, as the
    constructor runs in the main process too. A `portable` runner is pickled for the workers
    instead of being built again there. `doe plan` builds a `plannable` class, for its `overlap`.
    """

    def run(self, job: Job) -> float | Mapping[str, float]:
        """The objective, or a mapping of metrics that includes it."""
