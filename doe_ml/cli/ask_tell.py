"""`doe ask` and `doe tell`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doe_ml.cli.export import Output
from doe_ml.cli.options import StudyPath

if TYPE_CHECKING:
    from doe_ml.campaign.ask_tell import Receipt

RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Ask again for the trials that gave no result.")
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Correct stored results. The earlier attempts are kept.")
]
Table = Annotated[
    Path, typer.Argument(metavar="TABLE", help="A column `trial`, and one for each metric.")
]
FINISHED = "The study is finished. `doe analyze` shows the findings."


def ask(study: StudyPath, output: Output = None, retry_failed: RetryFailed = False) -> None:
    """Write the pending trials as CSV, to be run elsewhere. With no rows, the study is finished."""
    from doe_ml.campaign.ask_tell import ask_study
    from doe_ml.outputs import TableLedger
    from doe_ml.store.paths import Layout
    from doe_ml.study.file.load import load_study
    from doe_ml.tables.export import PendingTrials, export_to

    loaded = load_study(study)
    trials = ask_study(loaded, retry_failed, lambda notice: typer.echo(notice, err=True))
    orders = PendingTrials(loaded, trials)
    export_to(orders, output, TableLedger(Layout.beside(study).outputs))
    advice = f"Add each trial's {loaded.metric} in a column of that name, then use `doe tell`."
    typer.echo(f"{len(orders.trials):,} pending. {advice}" if orders.trials else FINISHED, err=True)


def tell(study: StudyPath, table: Table, replace: Replace = False) -> None:
    """Store the results of trials that were run elsewhere. Telling twice is harmless."""
    from doe_ml.campaign.ask_tell import tell_study
    from doe_ml.report.terminal.console import console, text
    from doe_ml.study.file.load import load_study

    receipt = tell_study(load_study(study), table, replace)
    for line in (*receipt.notes, *_sentences(receipt)):
        console().print(text(line), soft_wrap=True)


def _sentences(receipt: "Receipt") -> list[str]:
    failed = f", {receipt.failed:,} of them failures" if receipt.failed else ""
    known = f" Already known: {receipt.known:,}." if receipt.known else ""
    replaced = f" Corrections among them: {receipt.replaced:,}." if receipt.replaced else ""
    lines = [f"New results: {receipt.stored:,}{failed}.{replaced}{known}"]
    if receipt.blank:
        lines.append(
            f"Rows with no result: {receipt.blank:,}. They stay pending. "
            "If such a trial has ended, write failed in a column named status."
        )
    return [*lines, f"{receipt.pending:,} pending; see `doe ask`." if receipt.pending else FINISHED]
