"""The karsein runner's options, and what can be checked without importing JAX or the data."""

from pathlib import Path

from pydantic import Field

from doe_ml.errors import DoeError, suggestion
from doe_ml.models.settings.karsein import read_settings
from doe_ml.runners.karsein.movielens import is_movielens, movielens_files
from doe_ml.runners.options import blaming, read_options
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import missing_file
from doe_ml.study.file.schema import Name, Section
from doe_ml.study.levels import Level

BUILT_IN = "clicks"
TEST_METRICS = ("test_auc", "test_log_loss")
METRICS = (
    "auc", "log_loss", *TEST_METRICS, "parameters", "pruned_share", "pruned_auc", "best_epoch",
    "train_rows_per_s", "compile_seconds",
)  # fmt: skip


class KarseinOptions(Section):
    data: Name = BUILT_IN
    rows: int = Field(default=100_000, ge=100, le=20_000_000)  # of the built-in log
    target: Name | None = None
    positive_from: float | None = None
    positive: Level = None
    groups: Name | None = None
    drop: list[Name] = Field(default=[])
    numeric: list[Name] = Field(default=[])
    categorical: list[Name] = Field(default=[])
    multi_valued: dict[Name, Name] = Field(default={})  # the separator of each such column
    held_out: float = Field(default=0.1, gt=0, le=0.4)  # for validation, and as much for test


def read_karsein_options(setup: Setup) -> KarseinOptions:
    """Check the options, the settings and the objective."""
    options = read_options(KarseinOptions, setup)
    if options.positive is not None and options.positive_from is not None:
        raise setup.error("the runner has both positive and positive_from. Keep one.", "positive")
    if "rows" in setup.options and options.data != BUILT_IN:
        raise setup.error(f"rows is for the built-in `data: {BUILT_IN}`. Remove it.", "rows")
    if options.target and "data" not in setup.options:
        raise setup.error("the runner has a target, but no table. Add `data: table.csv`.", "target")
    if setup.metric not in METRICS:
        advice = suggestion(setup.metric, METRICS)
        raise setup.error(f"the karsein runner has no metric {setup.metric}. {advice}")
    given = [(name, level) for name, levels in setup.levels.items() for level in levels]
    for name, level in (*given, *setup.fixed.items()):
        try:
            read_settings({name: level})
        except DoeError as error:
            raise setup.setting_error(str(error), name) from None
    return options


def data_path(options: KarseinOptions, setup: Setup) -> Path | None:
    return None if options.data == BUILT_IN else setup.folder / Path(options.data).expanduser()


def data_files(options: KarseinOptions, setup: Setup) -> tuple[Path, ...]:
    if (path := data_path(options, setup)) is None:
        return ()
    if not path.exists():
        offer = f" The built-in data is `{BUILT_IN}`." if options.data.isidentifier() else ""
        raise setup.error(missing_file(path) + offer, "data")
    if is_movielens(path):
        with blaming(setup, "data"):
            return movielens_files(path)
    if not options.target:
        raise setup.error("a table needs `target: COLUMN`, the column to predict.", "data")
    return (path,)
