"""The JSON Schemas of the study file and of the commands' output, made from the code's types."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, TypeAdapter

from doe_ml.analysis.value import Findings
from doe_ml.planning import plan_schema
from doe_ml.runners.command_options import CommandOptions
from doe_ml.runners.constrained_options import ConstrainedOptions
from doe_ml.runners.function_options import FunctionOptions
from doe_ml.runners.karsein_options import KarseinOptions
from doe_ml.runners.sklearn_options import SklearnOptions
from doe_ml.runners.weak_labels_options import WeakLabelsOptions
from doe_ml.status import status_schema
from doe_ml.study.schema import StudyFile

_RUNNER_OPTIONS: dict[str, type[BaseModel]] = {
    "function": FunctionOptions,
    "command": CommandOptions,
    "sklearn": SklearnOptions,
    "karsein": KarseinOptions,
    "constrained": ConstrainedOptions,
    "weak_labels": WeakLabelsOptions,
}


def _study_schema() -> dict[str, Any]:
    """With the options of each built-in runner. A plug-in's type and options pass unchecked."""
    schema = StudyFile.model_json_schema()
    runner = schema["properties"]["runner"]
    runner["properties"] = {"type": {"anyOf": [{"enum": [*_RUNNER_OPTIONS]}, {"type": "string"}]}}
    runner["allOf"] = []
    for kind, model in _RUNNER_OPTIONS.items():
        options = model.model_json_schema()
        schema["$defs"] |= options.pop("$defs", {})
        options["properties"]["type"] = {"const": kind}
        chosen = {"type": "object", "properties": {"type": {"const": kind}}, "required": ["type"]}
        runner["allOf"].append({"if": chosen, "then": options})
    return schema


_MAKERS: dict[str, Callable[[], dict[str, Any]]] = {
    "study": _study_schema,
    "plan": plan_schema,
    "status": status_schema,
    "analysis": lambda: TypeAdapter(Findings).json_schema(mode="serialization"),
}


def json_schema(name: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_MAKERS[name]()}
