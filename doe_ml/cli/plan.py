"""`doe plan`"""

from doe_ml.cli.options import AsJson, StudyPath


def plan(study: StudyPath, as_json: AsJson = False) -> None:
    """Show a study's plan, its cost, what it can separate and its power. Spends nothing."""
    from doe_ml import planning
    from doe_ml.report.plan import print_plan
    from doe_ml.report.terminal import print_json

    planned = planning.plan(study)
    if as_json:
        print_json(planned.to_dict())
    else:
        print_plan(planned)
