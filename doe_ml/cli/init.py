"""`doe init`: a commented study to start from."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from doe_ml.errors import DoeError, suggestion

TEMPLATES = Path(__file__).with_name("templates")
STUDY = Path("study.yaml")
NAMES = ("sklearn", "function", "command")


def init(
    template: Annotated[
        str,
        typer.Argument(
            help="sklearn (estimators), function (your Python) or command (a script).",
            autocompletion=lambda: NAMES,
        ),
    ] = "sklearn",
    output: Annotated[Path, typer.Option("--output", "-o", help="The study to write.")] = STUDY,
) -> None:
    """Write a commented study that runs as it is."""
    if template not in NAMES:
        raise DoeError(f"there is no template {template}. {suggestion(template, NAMES)}")
    study = output / STUDY if output.is_dir() else output
    folder = TEMPLATES / template
    files = {study: folder / STUDY} | {study.with_name(f.name): f for f in folder.glob("*.py")}
    for path in files:
        if path.exists() or path.is_symlink():
            raise DoeError(
                f"{path} exists, and was left as it is. Write the study elsewhere, "
                f"as in `doe init {template} -o other/study.yaml`."
            )
    try:
        study.parent.mkdir(parents=True, exist_ok=True)
        for path, source in files.items():
            with path.open("xb") as file:
                file.write(source.read_bytes())
    except OSError as error:
        raise DoeError(f"cannot write {error.filename} ({error.strerror}).") from None
    name = shlex.quote(str(study))
    typer.echo(
        f"Wrote {' and '.join(map(str, files))}. Next:\n\n"
        f"  doe plan {name}    see the trials, and spend nothing\n"
        f"  doe run {name}     run them, and read the findings\n\n"
        "The comments in the study say what to change for your own model."
    )
