"""MLflow's runs, from `search_runs()` or from the web page's download."""

import pandas as pd

from doe_ml.tables.infer.measured import Layout
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.tools.source import (
    Request,
    SourceTable,
    find_response,
    own_columns,
    prefixed,
    unmarked,
)

_OWN = ("Start Time", "Duration", "Run ID", "Name", "Source Type", "Source Name", "User", "Status")
_NOTE = inferred("These are MLflow runs. No plan is on record, so they are observational.")


def read_search(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    settings, metrics = prefixed(frame, "params."), prefixed(frame, "metrics.")
    if not (settings and metrics):
        return None
    response = find_response(frame, request.response, metrics)
    return SourceTable(frame, response, "MLflow", settings, observational=True, notes=(_NOTE,))


def read_download(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    """Its own columns, then the parameters, the metrics and the tags, each sorted by name."""
    own = own_columns(frame, _OWN)
    if not {"Run ID", "Source Type"} <= own.keys():
        return None
    response, order = unmarked(frame, own.values(), request)
    layout = Layout(order, exported=True, fixed=True)
    return SourceTable(frame, response, "MLflow", layout=layout, observational=True, notes=(_NOTE,))
