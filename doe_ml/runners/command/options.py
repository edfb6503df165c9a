"""The command runner's options. They stand apart so that workers need not import pydantic."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from doe_ml.study.file.schema import Name, Section


class MetricOptions(Section):
    pattern: Name | None = None
    take: Literal["last", "max", "min"] | None = None


_Metric = Annotated[
    MetricOptions,
    BeforeValidator(
        lambda v: {"pattern": v} if isinstance(v, str) else v,
        json_schema_input_type=MetricOptions | str,
    ),
]


class CommandOptions(Section):
    run: Name
    env: dict[Name, Any] = Field(default={})
    metrics: dict[Name, _Metric] = Field(default={})
    files: list[Name] = Field(default=[])
