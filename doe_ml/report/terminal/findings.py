"""An analysis on the terminal: the findings in sentences, then the tables."""

from doe_ml.analysis.findings import Findings
from doe_ml.report.terminal.console import bullets, console, table, text
from doe_ml.report.text.sentences import caveats, conclusions, headline
from doe_ml.report.text.tables import tables


def print_findings(findings: Findings) -> None:
    out = console()
    lists = {
        f"Findings: {headline(findings)}": conclusions(findings),
        "Mind": caveats(findings),
        "How the table was read": list(findings.inferred),
    }
    gap = ""
    for title, sentences in lists.items():
        if sentences:
            out.print(text(gap + title, "bold"))
            out.print(bullets(sentences))
            gap = "\n"
    for one in tables(findings):
        out.print(text(gap + one.title, "bold"))
        out.print(table(one.headers, one.rows, one.words))
        if one.notes:
            out.print(text(" ".join(one.notes), "dim"))
