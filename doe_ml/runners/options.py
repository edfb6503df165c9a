"""A runner's options, checked against a pydantic model."""

from typing import TypeVar

from pydantic import BaseModel

from doe_ml.errors import RunnerError
from doe_ml.runners.protocol import Setup
from doe_ml.study.file.source import Location
from doe_ml.study.file.validation import validate

Options = TypeVar("Options", bound=BaseModel)


def read_options(model: type[Options], setup: Setup) -> Options:
    """Raises `RunnerError` with the line of each fault, and a suggestion for a misspelt key."""

    def refuse(faults: list[tuple[Location, str]]) -> RunnerError:
        errors = (setup.error(f"{setup.type} runner: {text}", *at) for at, text in faults)
        return RunnerError("\n".join(map(str, errors)))

    return validate(model, dict(setup.options), refuse)
