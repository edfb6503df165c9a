"""`doe run`."""

import signal
from typing import Annotated

import typer

from doe_ml.cli.options import StudyPath

SOME_FAILED = 1
INTERRUPTED = 130

Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="How many trials run at once. Default: 1, one a GPU, or all of a cluster."
    ),
]
Gpus = Annotated[
    str | None, typer.Option(metavar="0,1", help="The GPUs to use. Each worker sees one of them.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address or .json file."),
]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Run the trials that gave no result again.")
]
KeepResults = Annotated[
    bool, typer.Option("--keep-results", help="Go on although the code or the data has changed.")
]
Restart = Annotated[
    bool, typer.Option("--restart", help="Set the stored results aside and start again.")
]


def run(
    study: StudyPath,
    workers: Workers = None,
    gpus: Gpus = None,
    scheduler: Scheduler = None,
    retry_failed: RetryFailed = False,
    keep_results: KeepResults = False,
    restart: Restart = False,
) -> None:
    """Run whatever is still to do, through all stages, and print the findings."""
    from doe_ml.store.lock import require_posix

    require_posix()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
    # Python runs a handler only after SQLite's commit, so Ctrl-Z leaves the store open to readers.
    signal.signal(signal.SIGTSTP, lambda *_: signal.raise_signal(signal.SIGSTOP))
    from doe_ml.campaign.run import run_study
    from doe_ml.errors import TrialsFailedError
    from doe_ml.report.terminal.console import console, text
    from doe_ml.report.terminal.progress import showing_progress
    from doe_ml.study.file.load import load_study

    try:
        loaded = load_study(study)
        with showing_progress() as watcher:
            analysis = run_study(
                loaded,
                workers=workers,
                gpus=gpus,
                scheduler=scheduler,
                retry_failed=retry_failed,
                keep_results=keep_results,
                restart=restart,
                watcher=watcher,
                notify=lambda notice: typer.echo(notice, err=True),
            )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished trials are kept, and `doe run` continues.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    except TrialsFailedError as error:
        console(stderr=True).print(text(f"error: {error}"), soft_wrap=True)
        raise typer.Exit(SOME_FAILED) from None

    from doe_ml.report.terminal.findings import print_findings

    print_findings(analysis)
    if analysis.trials.failed:
        advice = "`doe status` shows the failed trials, and `--retry-failed` runs them again."
        typer.echo(advice, err=True)
        raise typer.Exit(SOME_FAILED)
