"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's YAML file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
