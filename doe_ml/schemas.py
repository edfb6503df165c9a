"""The JSON Schemas of the study file and of the commands' output, made from the code's types."""

from collections.abc import Callable
from copy import copy
from dataclasses import fields, make_dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter

from doe_ml.analysis.findings import Findings
from doe_ml.campaign.status import status_schema
from doe_ml.planning import plan_schema
from doe_ml.runners.command.options import CommandOptions
from doe_ml.runners.constrained.options import ConstrainedOptions
from doe_ml.runners.function.options import FunctionOptions
from doe_ml.runners.karsein.options import KarseinOptions
from doe_ml.runners.sklearn.options import SklearnOptions
from doe_ml.runners.weak_labels.options import WeakLabelsOptions
from doe_ml.study.file.schema import StudyFile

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


def _findings_schema() -> dict[str, Any]:
    """Without the workings, which the JSON leaves out."""
    shown = [(one.name, one.type, copy(one)) for one in fields(Findings) if one.repr]
    plain = make_dataclass("Findings", shown, namespace={"__doc__": Findings.__doc__})
    return TypeAdapter(plain).json_schema(mode="serialization")


_MAKERS: dict[str, Callable[[], dict[str, Any]]] = {
    "study": _study_schema,
    "plan": plan_schema,
    "status": status_schema,
    "analysis": _findings_schema,
}


def json_schema(name: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_MAKERS[name]()}
