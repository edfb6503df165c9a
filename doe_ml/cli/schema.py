"""`doe schema`."""

import json
from typing import Annotated, Literal

import typer


def schema(
    name: Annotated[
        Literal["study", "plan", "status", "analysis"],
        typer.Argument(help="The study file, or what a command prints with --json."),
    ] = "study",
) -> None:
    """Print the JSON Schema of the study file, or of a command's output."""
    from doe_ml.schemas import json_schema

    print(json.dumps(json_schema(name), indent=2))
