"""scikit-learn's `cv_results_`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from doe_ml.errors import TableError
from doe_ml.results.results import Note
from doe_ml.tables.infer.folds import count_folds
from doe_ml.tables.infer.names import matches, spell_rows
from doe_ml.tables.infer.notes import inferred
from doe_ml.tables.read.literals import read_mapping
from doe_ml.tables.tools.source import Request, SourceTable, find_response, own_columns, prefixed

SPLIT = "split"  # the block that the folds become

_SPLIT_SCORE = re.compile(r"(?i)split(\d+)_(.+)")
_MEAN_SCORE = re.compile(r"(?i)mean_(test|train)_(.+)")


def read(frame: pd.DataFrame, request: Request) -> SourceTable | None:
    settings = prefixed(frame, "param_")
    if not prefixed(frame, "mean_test_") or not (settings or own_columns(frame, ["params"])):
        return None
    notes = [inferred("These are scikit-learn search results.")]
    if typed := _from_params(frame):
        frame = frame.drop(columns=list(settings)).assign(**typed)
        settings = prefixed(frame, "param_")
    elif not settings:
        return None
    elif own_columns(frame, ["params"]):
        text = "Not every cell of params can be read, so settings such as 1 and 1.0 look alike."
        notes.append(Note("untyped_settings", text))
    frame, response = _with_response(frame, request)
    source = SourceTable(
        frame,
        response,
        "scikit-learn",
        settings,
        # Only scikit-optimize's Bayesian search writes its settings so.
        drawn=not str(frame.iloc[0].get("params")).startswith("OrderedDict"),
        notes=tuple(notes),
        typed=bool(typed),
        blank_is_none=True,
    )
    source = _first_round(source)
    return _by_fold(source) if request.by_fold else source


def _from_params(frame: pd.DataFrame) -> Mapping[str, "pd.Series[Any]"]:
    """A `param_` column has one type, so 1 becomes 1.0 and `None` a blank. `params` keeps them."""
    column = own_columns(frame, ["params"]).get("params")
    cells = [read_mapping(cell) for cell in frame[column].tolist()] if column else []
    if len(rows := [cell for cell in cells if cell is not None]) < len(frame):
        return {}
    return {
        f"param_{name}": pd.Series([row.get(name, np.nan) for row in rows], frame.index, object)
        for name in dict.fromkeys(name for row in rows for name in row)
    }


def _with_response(frame: pd.DataFrame, request: Request) -> tuple[pd.DataFrame, str]:
    """Every score is better when greater, as a loss is negated. Its plain name turns it back."""
    scores, wanted = prefixed(frame, "mean_test_"), request.response
    losses = {
        re.sub("(?i)neg_", "", name): name for name in frame.columns if "_neg_" in name.lower()
    }
    tested = [name for name, column in losses.items() if column in scores]
    found = [] if not wanted or matches(wanted, frame.columns) else matches(wanted, tested)
    if len(found) == 1:
        if request.maximize:
            raise TableError(f"{wanted} is a loss, so lower is better. Give --minimize {wanted}.")
        turned = {name: -pd.to_numeric(frame[old], errors="coerce") for name, old in losses.items()}
        return frame.assign(**turned), found[0]
    response = find_response(frame, wanted, scores)
    if not request.maximize and (score := _MEAN_SCORE.fullmatch(response)):
        loss = score[2].lower().startswith("neg_") and score[1].lower() == "test"
        raise TableError(
            f"scikit-learn's scores are all better when greater, as it negates losses, so the "
            f"least {response} is the worst. Give --maximize {wanted}"
            + (f", or --minimize {score[2][4:]}." if loss else ".")
        )
    return frame, response


def _first_round(source: SourceTable) -> SourceTable:
    frame = source.frame
    if len(own := own_columns(frame, ("iter", "n_resources"))) < 2:
        return source
    if (first := frame[own["iter"]] == frame[own["iter"]].min()).all():
        return source
    text = (
        f"Only the first round of this halving search is analysed, with n_resources = "
        f"{frame[own['n_resources']].min()}: later rounds ({spell_rows(frame.index[~first])}) "
        "hold only its winners, on more resources. The best settings may differ there."
    )
    return replace(source, frame=frame[first], notes=(*source.notes, Note("halving", text)))


def _by_fold(source: SourceTable) -> SourceTable:
    """A row for each candidate on each split."""
    frame, response = source.frame, source.response
    splits = {name: found for name in frame.columns if (found := _SPLIT_SCORE.fullmatch(name))}
    own = {
        int(found[1]): name
        for name, found in splits.items()
        if f"mean_{found[2]}".lower() == response.lower()
    }
    if len(own) < 2:
        return source
    scores = frame[[own[split] for split in sorted(own)]]
    others = frame.drop(columns=list(splits))
    melted = others.iloc[np.repeat(np.arange(len(frame)), len(own))].assign(
        **{SPLIT: np.tile(sorted(own), len(frame)), response: scores.to_numpy().ravel()}
    )
    folds = count_folds(scores.apply(pd.to_numeric, errors="coerce").to_numpy(float))
    text = f"The scores of the {len(own)} splits are paired replicates."
    if folds.count == len(own) > 4 and folds.count % 2 == 0:  # the scores seldom rule this out
        half = folds.count // 2
        text += f" If they are {half} folds run twice, give --test-fraction {1 / half:.2g}."
    return replace(
        source,
        frame=melted,
        blocks=[SPLIT],
        notes=(*source.notes, inferred(text)),
        folds=folds,
    )
