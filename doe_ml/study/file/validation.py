"""Pydantic's complaints, reworded to say where, what was found, and what to try."""

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from doe_ml.errors import suggestion
from doe_ml.study.file.source import Location, dotted

Model = TypeVar("Model", bound=BaseModel)

MOST_SHOWN = 8


def validate(
    model: type[Model], data: Any, refuse: Callable[[list[tuple[Location, str]]], Exception]
) -> Model:
    """Check `data` against a model. `refuse` makes the error from (location, message) pairs."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and is the better thing to say first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise refuse([(f["loc"], _reword(f, model)) for f in faults[:MOST_SHOWN]]) from None


def _reword(fault: ErrorDetails, model: type[BaseModel]) -> str:
    location, given = fault["loc"], fault["input"]
    name, found = dotted(location), json.dumps(given, default=repr, ensure_ascii=False)[:60]
    match fault["type"]:
        case "extra_forbidden":
            inside = f" in {dotted(location[:-1])}" if location[:-1] else ""
            known = _section_at(model, location[:-1]).model_fields
            return f"unknown key {location[-1]}{inside}. {suggestion(location[-1], known)}"
        case "missing":
            return f"{name} is missing."
        case "literal_error":
            allowed = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{name} cannot be {found}. {suggestion(given, allowed)}"
        case "model_type" if location[:1] == ("factors",) and len(location) == 2:
            return (
                f"factor {location[1]} needs a list of levels, or low and high (got {found}). "
                "Write [a, b] or {low: 1, high: 9}; a setting that never changes goes in `fixed`."
            )
        case "model_type" | "dict_type":
            return f"{name} must be a mapping of `key: value` (got {found})."
        case "bool_type":
            return f"{name} must be true or false (got {found})."
        case "too_short" | "string_too_short":
            return f"{name} is empty."
        case "too_long":
            return f"{name} may have at most {fault['ctx']['max_length']} entries."
    return f"{name} {fault['msg'].replace('Input should', 'must')} (got {found})."


def _section_at(model: type[BaseModel], location: Location) -> type[BaseModel]:
    steps = list(location)
    while steps:
        annotation = model.model_fields[str(steps.pop(0))].annotation
        model, containers = next(_models_in(annotation))
        del steps[:containers]
    return model


def _models_in(annotation: Any, containers: int = 0) -> Iterator[tuple[type[BaseModel], int]]:
    """The models in a type annotation, each with the number of lists and mappings around it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, containers
    wraps = getattr(annotation, "__origin__", None) in (list, dict)
    for argument in get_args(annotation):
        yield from _models_in(argument, containers + wraps)
