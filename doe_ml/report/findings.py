"""An analysis on the terminal: the findings in sentences, then the tables."""

from doe_ml.analysis.value import Analysis
from doe_ml.report import terminal
from doe_ml.report.sentences import caveats, findings, headline
from doe_ml.report.tables import tables


def print_findings(analysis: Analysis) -> None:
    console = terminal.console()
    lists = {
        f"Findings: {headline(analysis)}": findings(analysis),
        "Mind": caveats(analysis),
        "How the table was read": list(analysis.inferred),
    }
    gap = ""
    for title, sentences in lists.items():
        if sentences:
            console.print(terminal.text(gap + title, "bold"))
            console.print(terminal.bullets(sentences))
            gap = "\n"
    for table in tables(analysis):
        console.print(terminal.text(gap + table.title, "bold"))
        console.print(terminal.table(table.headers, table.rows, table.words))
        if table.notes:
            console.print(terminal.text(" ".join(table.notes), "dim"))
