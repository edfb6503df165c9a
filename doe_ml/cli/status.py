"""`doe status`."""

import typer

from doe_ml.cli.options import AsJson, StudyPath


def status(study: StudyPath, as_json: AsJson = False) -> None:
    """Show the progress, the best trial so far and the failures. Works during a run."""
    from doe_ml.campaign.notices import left_behind, rename_notice
    from doe_ml.campaign.status import read_status
    from doe_ml.report.terminal.console import print_json
    from doe_ml.report.terminal.status import print_status
    from doe_ml.study.file.load import load_study

    loaded = load_study(study)
    found = read_status(loaded)
    if orphans := left_behind(loaded):
        typer.echo(rename_notice(loaded, orphans), err=True)
    if as_json:
        print_json(found.to_dict())
    else:
        print_status(found)
