"""The function runner's options. They stand apart so that workers need not import pydantic."""

from pydantic import Field

from doe_ml.study.file.schema import Name, Section


class FunctionOptions(Section):
    target: Name
    files: list[Name] = Field(default=[])
