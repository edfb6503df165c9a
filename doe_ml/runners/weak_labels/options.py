"""The weak_labels runner's options, and what can be checked before any data is read."""

from pathlib import Path
from typing import Any

from pydantic import Field

from doe_ml.errors import suggestion
from doe_ml.models.settings.weak_labels import SETTINGS_OF, Learner, Scenario
from doe_ml.runners.options import check_settings, error_at, levels_of, read_options
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import missing_file
from doe_ml.study.file.schema import Name
from doe_ml.study.levels import Level, spell

BUNDLED = ("digits", "digits_pair", "moons")

SCORES = ("accuracy", "balanced_accuracy", "log_loss")
TEST_METRICS = (*SCORES, "gain", "control_accuracy")
VALIDATION_METRICS = tuple(f"val_{score}" for score in SCORES)
METRICS = (
    *TEST_METRICS, *VALIDATION_METRICS, "realised_noise_rate", "memorised", "pseudo_coverage",
    "pseudo_accuracy", "pool_distance", "parameters", "fit_seconds",
)  # fmt: skip

_TABLE_OPTIONS = ("target", "unlabeled", "groups", "drop", "categorical")
# A setting, with the other setting that gives it an effect and the levels at which that does.
_NEEDS = {
    "q": ("loss", "gce"),
    "a": ("loss", "nce_rce"),
    "b": ("loss", "nce_rce"),
    "overlap": ("dataset", "moons"),
}
_KINDS = {"noise_kind": "noise_rate", "shift_kind": "shift"}


class TrialSettings(Learner, Scenario):
    """Each may be a factor, be fixed, or stand in the runner's section."""

    dataset: Name = "digits"


class WeakLabelsOptions(TrialSettings):
    data: Name | None = None
    target: Name | None = None
    unlabeled: Level = None
    groups: Name | None = None
    drop: list[Name] = Field(default=[])
    categorical: list[Name] = Field(default=[])
    test_fraction: float = Field(default=0.3, gt=0, lt=1)


def read_weak_labels_options(setup: Setup) -> WeakLabelsOptions:
    options = read_options(WeakLabelsOptions, setup)
    check_settings(TrialSettings, options, setup)
    for name in setup.levels:
        _refuse_idle_factor(name, options, setup)
        if setup.metric == "gain" and name not in setup.context:
            _refuse_shared_factor(name, options, setup)
    shift = max(levels_of("shift", options, setup))
    if shift > 1 and "offset" not in levels_of("shift_kind", options, setup):
        problem = f"shift is a share of the pool, so at most 1 (got {shift:g})."
        raise error_at(
            "shift", f"{problem} For standard deviations, set shift_kind: offset.", setup
        )
    if setup.metric not in METRICS:
        raise setup.error(f"no trial reports {setup.metric}. {suggestion(setup.metric, METRICS)}")
    if setup.metric in VALIDATION_METRICS and not all(levels_of("validation", options, setup)):
        raise setup.error(f"{setup.metric} needs held-out labels. Add `validation: 0.2` here.")
    return options


def data_sources(options: WeakLabelsOptions, setup: Setup) -> dict[str, Path | None]:
    """The file of each data set that the study uses, by its name; None for a bundled one."""
    key = "data" if options.data else "dataset"
    if options.data and "dataset" in (*setup.options, *setup.levels, *setup.fixed):
        raise setup.error("the study has both data and dataset. Keep one.", key)
    if "dataset" in setup.when:
        raise setup.setting_error("every trial needs a dataset. Remove its `when`.", "dataset")
    names = levels_of(key, options, setup)
    tables = {name: setup.folder / Path(name).expanduser() for name in names if name not in BUNDLED}
    for name, path in tables.items():
        if not path.is_file():
            unknown = f"{name} is not a file or a bundled data set. {suggestion(name, BUNDLED)}"
            raise error_at(key, unknown if name.isidentifier() else missing_file(path), setup)
    if tables and not options.target:
        raise setup.error("a table needs `target: COLUMN`, the column to predict.", key)
    for name in _TABLE_OPTIONS:
        if name in setup.options and not tables:
            raise setup.error(f"{name} is for a table. Add `data: table.csv`, or remove it.", name)
    return {name: tables.get(name) for name in names}


def _refuse_shared_factor(name: str, options: WeakLabelsOptions, setup: Setup) -> None:
    """The largest gain may come from the level that harms the control most."""
    methods = setup.when.get(name, {}).get("method") or levels_of("method", options, setup)
    for method in methods if name in Learner.model_fields and name != "method" else ():
        learners = (Learner.model_validate({"method": method, name: v}) for v in setup.levels[name])
        if len({one.control() for one in learners}) > 1:
            raise setup.setting_error(
                f"{name} also changes the control, so a level could win on gain by harming that. "
                f"Choose by accuracy or val_accuracy, or give {name} `role: context`.",
                name,
            )


def _refuse_idle_factor(name: str, options: WeakLabelsOptions, setup: Setup) -> None:
    """Trials would be spent on it, to find it negligible for no reason that the data gave."""

    def met(other: str) -> tuple[Any, ...]:
        return setup.when.get(name, {}).get(other) or levels_of(other, options, setup)

    readers = [method for method, names in SETTINGS_OF.items() if name in names]
    other, level = _NEEDS.get(name, (None, None))
    if readers and not set(readers) & set(met("method")):
        need = f"method is {' or '.join(readers)}, not {', '.join(map(spell, met('method')))}"
    elif other and level not in met(other):
        need = f"{other} is {level}"
    elif name in _KINDS and not any(met(_KINDS[name])):
        need = f"{_KINDS[name]} is above 0"
    else:
        return
    raise setup.setting_error(f"{name} matters only where {need}. Set that, or remove it.", name)
