"""The constrained runner's options, and what can be checked before any data is read."""

from pathlib import Path

from pydantic import Field

from doe_ml.errors import suggestion
from doe_ml.models.settings.constrained import VALIDATION, Direction, Settings, Task
from doe_ml.runners.options import check_settings, error_at, levels_of, read_options
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import missing_file
from doe_ml.study.file.schema import Name
from doe_ml.study.levels import Level

COUPON = "coupon"

SCORES = {"regression": ("mse", "mae"), "classification": ("accuracy", "log_loss", "auc")}
TEST_METRICS = tuple(f"test_{score}" for scores in SCORES.values() for score in scores)
PROBES = (
    "violation_on", "violation_off", "largest_drop", "roughness", "min_output", "perturbed_loss",
    "parameters",
)  # fmt: skip
EMBEDDING_PROBES = ("embedding_min", "embedding_zeros")

_FOR_TABLES = (
    "target", "test_data", "test_fraction", "task", "positive", "split_by", "drop", "categorical",
)  # fmt: skip
_FOR_COUPONS = ("bias", "extrapolate")
_NEED_A_DIRECTION = ("directions", "mono_weight", "mono_form", "penalty_points", "enforce")


class TrialSettings(Settings):
    """Each may be a factor, be fixed, or stand in the runner's section."""

    train_rows: int | None = Field(default=None, ge=10, le=10_000_000)
    bias: float = Field(default=0.0, ge=0, le=1)
    extrapolate: bool = False


class ConstrainedOptions(TrialSettings):
    data: Name
    target: Name | None = None
    monotone: dict[Name, Direction] = Field(default={})
    task: Task | None = None
    positive: Level = None
    test_data: Name | None = None
    test_fraction: float = Field(default=0.2, gt=0, lt=1)
    validation: float = Field(default=VALIDATION, gt=0, lt=1)
    split_by: Name | None = None
    drop: list[Name] = Field(default=[])
    categorical: list[Name] = Field(default=[])

    def tables(self, folder: Path) -> dict[str, Path]:
        """The files, by the option that names each."""
        named = {} if self.data == COUPON else {"data": self.data, "test_data": self.test_data}
        return {key: folder / Path(name).expanduser() for key, name in named.items() if name}


def read_constrained_options(setup: Setup) -> ConstrainedOptions:
    if "data" not in setup.options:
        raise setup.error("the runner needs `data: table.csv` with `target`, or `data: coupon`.")
    if isinstance(setup.options.get("groups"), str):
        raise setup.error("groups is a size of smm. To keep rows together, use split_by.", "groups")
    options = read_options(ConstrainedOptions, setup)
    check_settings(TrialSettings, options, setup)
    if options.data == COUPON:
        _refuse_any(_FOR_TABLES, "is for a table, not for `data: coupon`. Remove it.", setup)
    else:
        _check_tables(options, setup)
    return options


def check_metric(task: Task, options: ConstrainedOptions, setup: Setup) -> None:
    known = [*SCORES[task], *(f"test_{score}" for score in SCORES[task]), *PROBES]
    if setup.metric in EMBEDDING_PROBES:
        if set(levels_of("model", options, setup)) != {"mlp"}:
            raise setup.error(f"only the model mlp reports {setup.metric}. Fix `model: mlp`.")
    elif setup.metric not in known:
        advice = suggestion(setup.metric, known)
        if setup.metric.removeprefix("test_") in SCORES["regression"]:
            advice = "Try log_loss, or give the runner `task: regression`."
        raise setup.error(f"this is a {task}, which has no metric {setup.metric}. {advice}")


def data_files(options: ConstrainedOptions, setup: Setup) -> tuple[Path, ...]:
    tables = options.tables(setup.folder)
    for key, path in tables.items():
        if not path.is_file():
            advice = f" The built-in task is {COUPON}." if path.name.isidentifier() else ""
            raise setup.error(missing_file(path) + advice, key)
    if tables and not options.target:
        raise setup.error("a table needs `target: COLUMN`, the column to predict.", "data")
    return tuple(tables.values())


def _check_tables(options: ConstrainedOptions, setup: Setup) -> None:
    if options.test_data:
        _refuse_any(("test_fraction",), "has no use beside test_data. Keep one.", setup)
    _refuse_any(_FOR_COUPONS, "is for `data: coupon`, not for a table. Remove it.", setup)
    if set(options.monotone.values()) <= {"free"}:
        varied = tuple(name for name in _NEED_A_DIRECTION if name in setup.levels)
        problem = "needs a monotone column. Give the runner `monotone: {COLUMN: increasing}`."
        _refuse_any(varied, problem, setup)


def _refuse_any(names: tuple[str, ...], problem: str, setup: Setup) -> None:
    for name in names:
        if name in (*setup.options, *setup.levels, *setup.fixed):
            raise error_at(name, f"{name} {problem}", setup)
