"""The `doe` command. Commands import what they need when they run, so that help is quick."""

import sys
from io import TextIOWrapper

import typer

from doe_ml.cli import analyze, ask_tell, export, init, plan, run, schema, status
from doe_ml.errors import DoeError

BAD_INPUT = 2

app = typer.Typer(
    help="Design of experiments for machine learning: which settings matter, and which are best.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    init.init,
    plan.plan,
    run.run,
    status.status,
    analyze.analyze,
    analyze.report,
    export.export,
    ask_tell.ask,
    ask_tell.tell,
    schema.schema,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for standard error
    try:
        app()
    except DoeError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(BAD_INPUT)
