"""What the tool that wrote a table tells of its columns: Optuna, scikit-learn, MLflow or doe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from doe_ml.errors import TableError, listing, suggestion
from doe_ml.results.results import Note
from doe_ml.study.file.factors import RESERVED_NAMES
from doe_ml.tables.infer.names import hint, is_export, matches, plain, spell_rows

SPLIT = "split"  # the block that scikit-learn's folds become

_SPLIT_SCORE = re.compile(r"split(\d+)_(.+)")


@dataclass(frozen=True)
class SourceTable:
    """A table with one trial in each row, and what is known of it without looking at values."""

    frame: pd.DataFrame
    response: str
    tool: str | None = None
    # The only columns that can be factors, where known, each with its name without a prefix.
    settings: Mapping[str, str] | None = None
    blocks: Sequence[str] = ()
    observational: bool | None = None
    notes: tuple[Note, ...] = ()


def recognise(frame: pd.DataFrame, response: str, by_fold: bool) -> SourceTable:
    """Identify the tool that wrote a table. `by_fold` gives each scikit-learn fold a row."""
    names = list(frame.columns)
    if is_export(names):
        return _doe(frame, response)
    if (found := _prefixed(names, "params_")) and {"number", "state", "value"} & set(names):
        return _optuna(frame, response, found)
    if (found := _prefixed(names, "param_")) and _prefixed(names, "mean_test_"):
        return _scikit_learn(frame, response, found, by_fold)
    if (found := _prefixed(names, "params.")) and _prefixed(names, "metrics."):
        return _mlflow(frame, response, found)
    return SourceTable(frame, find_response(frame, response))


def find_response(frame: pd.DataFrame, wanted: str, among: Sequence[str] = ()) -> str:
    """The response's column. Those in `among` are tried first, and offered if none matches."""
    names = list(frame.columns)
    found = [wanted] if wanted in names else matches(wanted, among) or matches(wanted, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise TableError(f'the response "{wanted}" could be {listing(found, "or")}. Name one.')
    near = suggestion(wanted, names)
    raise TableError(
        f'the response "{wanted}" is not a column. '
        + (f"{near} " if near.endswith("?") else "")
        + response_candidates(frame, among)
    )


def response_candidates(frame: pd.DataFrame, among: Sequence[str] = ()) -> str:
    numeric = list(among) or [str(name) for name in frame.select_dtypes("number")]
    if not numeric:
        return f"No column holds only numbers; the columns are {listing(frame.columns, limit=20)}."
    numeric.sort(key=lambda name: hint(name) != "measurement")
    return f"The candidates are {listing(numeric, limit=20)}."


def _prefixed(names: Sequence[str], prefix: str) -> dict[str, str]:
    """The names with this prefix, each with what it is called without, where that is free."""
    return {
        name: name if name.removeprefix(prefix) in names else name.removeprefix(prefix)
        for name in names
        if name.startswith(prefix)
    }


def _inferred(text: str) -> tuple[Note, ...]:
    return (Note("inferred", text),)


def _doe(frame: pd.DataFrame, wanted: str) -> SourceTable:
    response = find_response(frame, wanted)
    before = frame.columns[: list(frame.columns).index(response)]
    return SourceTable(
        frame,
        response,
        "doe",
        settings={name: name for name in before if name not in RESERVED_NAMES},
        blocks=["seed"],
        observational=False,
        notes=_inferred("This is a doe export: its stages and seeds are kept."),
    )


def _optuna(frame: pd.DataFrame, wanted: str, settings: dict[str, str]) -> SourceTable:
    scores = [name for name in frame.columns if re.match(r"value$|values?_|user_attrs_", name)]
    # Its grid sampler leaves a mark, and does not look at results.
    planned = "system_attrs_grid_id" in frame.columns
    return SourceTable(
        frame,
        find_response(frame, wanted, scores),
        "Optuna",
        settings,
        observational=not planned,
        notes=_inferred(
            "This is an Optuna grid search."
            if planned
            else "This is an Optuna history. A tuner chose its trials, so it is observational."
        ),
    )


def _mlflow(frame: pd.DataFrame, wanted: str, settings: dict[str, str]) -> SourceTable:
    return SourceTable(
        frame,
        find_response(frame, wanted, list(_prefixed(list(frame.columns), "metrics."))),
        "MLflow",
        settings,
        observational=True,
        notes=_inferred("These are MLflow runs. No plan is on record, so they are observational."),
    )


def _scikit_learn(
    frame: pd.DataFrame, wanted: str, settings: dict[str, str], by_fold: bool
) -> SourceTable:
    response = find_response(frame, wanted, list(_prefixed(list(frame.columns), "mean_test_")))
    frame = _spell_none(frame, list(settings))
    notes = _inferred("These are scikit-learn search results.")
    if {"iter", "n_resources"} <= set(frame.columns):
        first = frame["iter"] == frame["iter"].min()
        if not first.all():
            text = (
                f"Only the first round of this halving search is analysed, with n_resources = "
                f"{frame['n_resources'].min()}: later rounds ({spell_rows(frame.index[~first])}) "
                "hold only its winners, on more resources. The best settings may differ there."
            )
            frame, notes = frame[first], (*notes, Note("halving", text))
    folds = {
        int(found[1]): name
        for name in frame.columns
        if (found := _SPLIT_SCORE.fullmatch(name)) and f"mean_{found[2]}" == response
    }
    if len(folds) < 2 or not by_fold:
        return SourceTable(frame, response, "scikit-learn", settings, notes=notes)
    others = frame.drop(columns=[name for name in frame.columns if _SPLIT_SCORE.fullmatch(name)])
    melted = others.iloc[np.repeat(np.arange(len(frame)), len(folds))].assign(
        **{
            SPLIT: np.tile(list(folds), len(frame)),
            response: frame[list(folds.values())].to_numpy().ravel(),
        }
    )
    notes += _inferred(f"The scores of the {len(folds)} splits are paired replicates.")
    return SourceTable(melted, response, "scikit-learn", settings, [SPLIT], notes=notes)


def _spell_none(frame: pd.DataFrame, settings: Sequence[str]) -> pd.DataFrame:
    """A parameter that is `None` and one that is absent are both blank, except in `params`."""
    if "params" not in map(plain, frame.columns):
        return frame
    whole = frame[matches("params", frame.columns)[0]].map(str)
    spelt = {}
    for name in settings:
        none = whole.str.contains(f"'{name.removeprefix('param_')}': None", regex=False)
        if none.any() and (frame[name].isna() & ~none).any():
            spelt[name] = frame[name].astype(object).mask(none, "None")
    return frame.assign(**spelt)
