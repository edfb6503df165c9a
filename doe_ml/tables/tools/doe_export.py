"""The table of `doe export`: the trial's own columns, the factors, and then the metrics."""

import pandas as pd

from doe_ml.study.file.factors import RESERVED_NAMES
from doe_ml.tables.infer.names import is_export
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.tools.source import Request, SourceTable, find_response


def read(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    if not is_export(frame.columns):
        return None
    response = find_response(frame, request.response)
    before = frame.columns[: list(frame.columns).index(response)]
    return SourceTable(
        frame,
        response,
        "doe",
        settings={name: name for name in before if name not in RESERVED_NAMES},
        blocks=["seed"],
        observational=False,
        notes=(inferred("This is a doe export: its stages and seeds are kept."),),
        typed=True,
        blank_is_none=True,
    )
