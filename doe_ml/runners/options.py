"""Checking a runner's options, and the settings that may be factors, fixed or options."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from doe_ml.errors import RunnerError, TableError, suggestion
from doe_ml.runners.protocol import Setup
from doe_ml.study.file.source import Location
from doe_ml.study.file.validation import validate

Options = TypeVar("Options", bound=BaseModel)


def read_options(model: type[Options], setup: Setup) -> Options:
    """Validate the options. Raises `RunnerError` with each fault's line and a suggestion."""

    def refuse(faults: list[tuple[Location, str]]) -> RunnerError:
        errors = (setup.error(f"{setup.type} runner: {text}", *at) for at, text in faults)
        return RunnerError("\n".join(map(str, errors)))

    return validate(model, dict(setup.options), refuse)


def check_settings(settings: type[BaseModel], options: BaseModel, setup: Setup) -> None:
    """Check that every factor and fixed value is one of `settings`, which `options` extends."""

    def refuse_level(name: str, faults: list[tuple[Location, str]]) -> RunnerError:
        problem = faults[0][1]
        if "valid integer" in problem and name in setup.levels:
            problem += " A range needs `integer: true`."
        return setup.setting_error(problem, name)

    for name in (*setup.levels, *setup.fixed):
        if name not in type(options).model_fields:
            advice = suggestion(name, settings.model_fields)
            raise setup.setting_error(f"the runner takes no setting {name}. {advice}", name)
        if name not in settings.model_fields:
            problem = f"{name} is the same for every trial. Move it to the runner's section."
            raise setup.setting_error(problem, name)
        if name in setup.options:
            raise setup.setting_error(f"{name} is in the runner's section too. Keep one.", name)
        for level in levels_of(name, options, setup):
            validate(settings, {name: level}, partial(refuse_level, name))


def levels_of(name: str, options: BaseModel, setup: Setup) -> tuple[Any, ...]:
    """The values that a setting takes, wherever it is given; of a range, the two ends."""
    return setup.levels.get(name) or (setup.fixed.get(name, getattr(options, name)),)


def error_at(name: str, message: str, setup: Setup) -> RunnerError:
    """Make an error that points at a setting's line, wherever it is given."""
    if name in setup.fixed or name in setup.levels:
        return setup.setting_error(message, name)
    return setup.error(message, name)


@contextmanager
def blaming(setup: Setup, *keys: str) -> Iterator[None]:
    """Turn a `TableError` into a `RunnerError` at the line of an option."""
    try:
        yield
    except TableError as error:
        raise setup.error(str(error), *keys) from None
