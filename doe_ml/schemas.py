"""The JSON Schemas of the study file and of the commands' output, made from the code's types."""

from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter

from doe_ml.analysis.value import Findings
from doe_ml.planning import plan_schema
from doe_ml.status import status_schema
from doe_ml.study.schema import StudyFile

_MAKERS: dict[str, Callable[[], dict[str, Any]]] = {
    "study": StudyFile.model_json_schema,
    "plan": plan_schema,
    "status": status_schema,
    "analysis": lambda: TypeAdapter(Findings).json_schema(mode="serialization"),
}


def json_schema(name: str) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_MAKERS[name]()}
