"""The findings as a Python caller gets them."""

from dataclasses import replace

from doe_ml.analysis.findings import Findings
from doe_ml.study.study import Study


class Analysis(Findings):
    """The findings of a study or a table. In a notebook they show as a report."""

    @classmethod
    def of(cls, findings: Findings, study: Study | None = None) -> "Analysis":
        """Wrap `findings`. `study` is where they came from, which a report describes."""
        return replace(cls(**vars(findings)), workings=replace(findings.workings, study=study))

    def _repr_html_(self) -> str:
        from doe_ml.report.page.document import Report

        return Report(self).fragment()
