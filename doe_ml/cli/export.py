"""`doe export`."""

from pathlib import Path
from typing import Annotated

import typer

from doe_ml.cli.options import StudyPath

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .jsonl file."),
]
Details = Annotated[
    bool,
    typer.Option("--details", help="Add each trial's seconds, error, host, commit and packages."),
]


def export(study: StudyPath, output: Output = None, details: Details = False) -> None:
    """Write every trial with its settings and metrics, as CSV on standard output."""
    from doe_ml.campaign.status import list_trials
    from doe_ml.outputs import TableLedger
    from doe_ml.store.paths import Layout
    from doe_ml.study.file.load import load_study
    from doe_ml.tables.export import export_to

    listing = list_trials(load_study(study), details)
    export_to(listing, output, TableLedger(Layout.beside(study).outputs))
