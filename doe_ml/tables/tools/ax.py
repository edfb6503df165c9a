"""Ax's summary of an experiment: its own columns, the metrics, and then the parameters."""

import re

import pandas as pd

from doe_ml.tables.infer.measured import Layout
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.tools.source import Request, SourceTable, own_columns, unmarked

ROUND_DIGITS, DRAWN_DIGITS = 4, 7

_OWN = (
    *("trial_index", "arm_name", "trial_status", "status_reason", "fail_reason", "reason"),
    *("generation_node", "generation_method", "generator_model", "is_feasible", "Unnamed: 0"),
)


def read(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    own = own_columns(frame, _OWN)
    if not {"trial_index", "arm_name"} <= own.keys():
        return None
    response, order = unmarked(frame, own.values(), request)
    known = set()
    if order[-1] != response:  # if it is, someone has moved the metrics to the end
        order.reverse()
        later, stem = order[: order.index(response)], re.escape(order[0].rstrip("0123456789"))
        known = {name for name in later if re.fullmatch(rf"{stem}\d+", name)} | {order[0]}
        if len(known) == 1:  # unless they are x1, x2 and so on
            known |= {*_round_at_centre(frame, own.get("generation_node"), later)}
    return SourceTable(
        frame,
        response,
        "Ax",
        layout=Layout(order, exported=True, fixed=True, alphabetical=False, settings=known),
        observational=True,
        notes=(inferred("These are Ax trials. A tuner chose them, so they are observational."),),
        states=frame[own["trial_status"]].astype(str) if "trial_status" in own else None,
    )


def _round_at_centre(frame: pd.DataFrame, node: str | None, names: list[str]) -> list[str]:
    """Ax starts at the centre of each range, which is a round number among drawn ones."""
    if node is None or not (centre := frame[node].eq("CenterOfSearchSpace").to_numpy()).any():
        return []

    def rounded(values: "pd.Series[float]", digits: int) -> "pd.Series[bool]":
        return values.map(lambda x: abs(float(f"{x:.{digits}g}") - x) <= 1e-12 * abs(x))

    return [
        str(name)
        for name, values in frame[names].select_dtypes("float").items()
        if rounded(values[centre], ROUND_DIGITS).all()
        and values[centre].iloc[0] not in (values.min(), values.max())
        and rounded(values.dropna(), DRAWN_DIGITS).mean() < 0.5
    ]
