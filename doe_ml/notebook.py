"""The findings as a Python caller gets them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.prediction import Prediction, prediction
from doe_ml.study.study import Study


class Analysis(Findings):
    """The findings of a study or a table. In a notebook they show as a report."""

    @classmethod
    def of(cls, findings: Findings, study: Study | None = None) -> "Analysis":
        """Wrap `findings`. `study` is where they came from, which a report describes."""
        return replace(cls(**vars(findings)), workings=replace(findings.workings, study=study))

    def predict(self, settings: Mapping[str, Any]) -> Prediction:
        """The expected score at these settings, with its 95% interval.

        A factor that is left out takes its best value, and a context is averaged over. Each figure
        is None where the trials cannot say.
        """
        return prediction(self, settings)

    def _repr_html_(self) -> str:
        from doe_ml.report.page.document import Report

        return Report(self).fragment()
