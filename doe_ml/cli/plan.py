"""`doe plan`"""

from doe_ml.cli.options import AsJson, StudyPath


def plan(study: StudyPath, as_json: AsJson = False) -> None:
    """Show a study's plan, its cost, what it can separate and its power. Spends nothing."""
    from doe_ml import planning
    from doe_ml.report.terminal.console import print_json
    from doe_ml.report.terminal.plan import print_plan

    planned = planning.plan(study)
    if as_json:
        print_json(planned.to_dict())
    else:
        print_plan(planned)
