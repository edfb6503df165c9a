"""`doe analyze`."""

from typing import Any

from doe_ml.cli.options import AsJson
from doe_ml.cli.table_options import Source, with_table_options


@with_table_options
def analyze(source: Source, as_json: AsJson = False, **options: Any) -> None:
    """Say which factors matter, how sure that is, and which values are best."""
    from doe_ml import api
    from doe_ml.report.terminal.console import print_json
    from doe_ml.report.terminal.findings import print_findings

    analysis = api.analyze(source, **options)
    if as_json:
        print_json(analysis.to_dict())
    else:
        print_findings(analysis)
