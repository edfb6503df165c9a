"""The sklearn runner's options, and what can be checked without importing scikit-learn."""

from pathlib import Path

from pydantic import Field

from doe_ml.errors import suggestion
from doe_ml.runners.data.datasets import BUNDLED
from doe_ml.runners.options import read_options
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import missing_file
from doe_ml.study.file.schema import Name, Section
from doe_ml.study.levels import Level, spell


class SklearnOptions(Section):
    model: Name | None = None
    models: dict[Name, Name] = Field(default={})
    steps: dict[Name, Name] = Field(default={})
    data: Name | None = None
    dataset: Name | None = None
    target: Name | None = None
    positive: Level = None
    groups: Name | None = None
    drop: list[Name] = Field(default=[])
    categorical: list[Name] = Field(default=[])
    test_fraction: float = Field(default=0.3, gt=0, lt=1)
    folds: int | None = Field(default=None, ge=2, le=1000)
    metrics: list[Name] = Field(default=[])


def read_sklearn_options(setup: Setup) -> SklearnOptions:
    options = read_options(SklearnOptions, setup)
    for one, other in ("model", "models"), ("data", "dataset"), ("test_fraction", "folds"):
        if one in setup.options and other in setup.options:
            raise setup.error(f"the runner has both {one} and {other}. Keep one.", other)
    for step in options.steps:
        if step in ("model", "dataset", *options.models):
            raise setup.error(f"a step cannot be named {step}. Rename it.", "steps", step)
        if not all(isinstance(level, bool) for level in _levels(step, setup)):
            problem = f"{step} switches the step of that name, so it must be true or false."
            raise setup.setting_error(problem, step)
    return options


def model_paths(options: SklearnOptions, setup: Setup) -> dict[str, str]:
    """The import path of each model that the study uses, by its level of the factor `model`."""
    listed = {"model": options.model} if options.model else options.models
    levels = [spell(level) for level in _levels("model", setup)]
    if not listed and not levels:
        raise setup.error("the runner needs a model, such as `model: sklearn.svm.SVC`.")
    if len(listed) > 1 and not levels:
        raise setup.error(
            f"nothing chooses among the models. Add the factor `model: [{', '.join(listed)}]`.",
            "models",
        )
    if options.model and levels:
        problem = "model is both a setting and a runner option. Name each level under `models`."
        raise setup.setting_error(problem, "model")
    for level in levels:
        if level not in listed and "." not in level:
            advice = suggestion(level, listed) if listed else "Give its import path there."
            raise setup.setting_error(f"{level} is not under `models`. {advice}", "model")
    _refuse_conditional("model", setup)
    return {level: listed.get(level, level) for level in levels} or listed


def data_sources(options: SklearnOptions, setup: Setup) -> dict[str, Path | None]:
    """The file of each data set that the study uses, by its name; None for a bundled one."""
    option = options.data or options.dataset
    key = "data" if options.data else "dataset"
    levels = [spell(level) for level in _levels("dataset", setup)]
    if option and levels:
        raise setup.error(f"dataset is a setting, so the runner needs no {key}. Keep one.", key)
    if not option and not levels:
        raise setup.error(
            "the runner needs data: `data: table.csv` with `target: COLUMN`, or `dataset:` with "
            f"one of {', '.join(BUNDLED)}."
        )
    _refuse_conditional("dataset", setup)
    sources: dict[str, Path | None] = {}
    for name in [option] if option else levels:
        path = setup.folder / Path(name).expanduser()
        if name not in BUNDLED and not path.is_file():
            problem = missing_file(path)
            if name.isidentifier():
                problem = f"{name} is not a file or a bundled data set. {suggestion(name, BUNDLED)}"
            raise setup.error(problem, key) if option else setup.setting_error(problem, "dataset")
        sources[name] = None if name in BUNDLED else path
    if any(sources.values()) and not options.target:
        raise setup.error("a table needs `target: COLUMN`, the column to predict.", key)
    for name in ("target", "groups", "drop", "categorical"):
        if name in setup.options and not any(sources.values()):
            raise setup.error(f"{name} is for a table, not a bundled data set. Remove it.", name)
    return sources


def _levels(name: str, setup: Setup) -> tuple[Level, ...]:
    return (setup.fixed[name],) if name in setup.fixed else setup.levels.get(name, ())


def _refuse_conditional(name: str, setup: Setup) -> None:
    if name in setup.when:
        raise setup.setting_error(f"every trial needs a {name}. Remove its `when`.", name)
