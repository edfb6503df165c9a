"""A report on disk: the page or the Markdown, and the figures' own files."""

import os
from pathlib import Path

from doe_ml.outputs import write_documents
from doe_ml.report.figures.figure import render
from doe_ml.report.page.document import Report


def write(report: Report, output: Path, figures: Path | None) -> None:
    """Write a report. Markdown's figures go into a folder beside it, unless one is named."""
    contents, folder = {}, figures
    if output.suffix.lower() == ".md":
        folder = figures or output.with_name(f"{output.stem}-figures")
        text = report.markdown(Path(os.path.relpath(folder, output.parent)).as_posix())
    else:
        text = report.html()
    for figure in report.figures:
        if folder:
            contents[folder / f"{figure.name}.svg"] = render(figure.panels, "svg")
        if figures:
            contents[figures / f"{figure.name}.pdf"] = render(figure.panels, "pdf")
    # Nothing is written until everything is drawn, so that an older report outlives a failure.
    write_documents({**contents, output: text.encode()})
