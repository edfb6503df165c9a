"""`doe report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from doe_ml.cli.table_options import Source, with_table_options

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="A .html or .md file. Default: NAME-report.html."
    ),
]
Figures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write each figure as SVG and PDF.")
]


@with_table_options
def report(source: Source, output: Output = None, figures: Figures = None, **options: Any) -> None:
    """Write the findings as one offline page, with figures and a profiler."""
    from doe_ml import api

    output = output or source.parent / f"{source.stem}-report.html"
    api.write_report(source, output, figures=figures, **options)
    typer.echo(f"Wrote {output}" + (f", and the figures in {figures}." if figures else "."))
