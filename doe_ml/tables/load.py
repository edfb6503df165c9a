"""Anyone's table of results as `Results`, with a note for everything that was inferred."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from doe_ml.errors import TableError
from doe_ml.results.pruning import with_pruned
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.levels import Names, Settings, as_list
from doe_ml.study.space import Space, distinct_rows
from doe_ml.tables.infer import notes as say
from doe_ml.tables.infer.columns import MAX_LEVELS, Column
from doe_ml.tables.infer.factors import build_space, check_levels, settle_blanks
from doe_ml.tables.infer.folds import MAX_USUAL_FOLDS, Folds
from doe_ml.tables.infer.names import find_column, plain
from doe_ml.tables.infer.nesting import find_nesting
from doe_ml.tables.infer.response import Fate, passed_over, read_response
from doe_ml.tables.infer.selection import select
from doe_ml.tables.infer.tuned import looks_tuned
from doe_ml.tables.options import Choices, find_baseline, resolve
from doe_ml.tables.read.escaping import unguard
from doe_ml.tables.read.formats import check_shape, index_as_columns
from doe_ml.tables.read.header import check_distinct
from doe_ml.tables.tools.recognise import open_table, recognise
from doe_ml.tables.tools.scikit_learn import SPLIT
from doe_ml.tables.tools.source import Request, SourceTable


def load_table(
    table: str | Path | pd.DataFrame, study: str | None = None, **options: Any
) -> Results:
    """Read a frame, a file or a folder, and pass it to `table_results`. `study` is Optuna's."""
    if isinstance(table, pd.DataFrame):
        if study is not None:
            raise TableError("`study` picks from Optuna's database or journal, not from a frame.")
        return table_results(table, **options)
    if not isinstance(table, str | Path):
        raise TableError(
            f"a {type(table).__name__} cannot be analysed. Give a file's path or a DataFrame, "
            "such as `pd.DataFrame(search.cv_results_)` or `study.trials_dataframe()`."
        )
    response = options.get("maximize") or options.get("minimize")
    try:
        frame = open_table(Path(table), [str(response)] if response else [], study)
        if response is None and len(objectives := frame.attrs.get("objectives", {})) == 1:
            options |= {goal: name for name, goal in objectives.items()}
        return table_results(frame, **options)
    except TableError as error:
        raise TableError(f"{table}: {error}") from None


def table_results(
    frame: pd.DataFrame,
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    factors: Names | None = None,
    categorical: Names = (),
    log: Names = (),
    block: Names = (),
    terms: Names | None = None,
    baseline: Settings | None = None,
    margin: float | None = None,
    test_fraction: float | None = None,
    observational: bool | None = None,
    pruning: bool = True,
    metrics: Sequence[str] = (),
) -> Results:
    """A frame with one trial in each row. Messages name rows by the frame's index.

    With `terms`, the factors are those that it and `factors` name, spelt as `terms` spells them,
    and no block or log scale is inferred. `metrics` names further results to carry along.
    """
    notes = [say.inferred(text) for text in frame.attrs.get("notes", ())]
    frame = _tidy(frame)
    _check_options(maximize, minimize, margin, test_fraction)
    wanted = minimize if maximize is None else maximize
    by_fold = not as_list(terms) or SPLIT in as_list(block)
    request = Request(None if wanted is None else str(wanted), minimize is None, by_fold, pruning)
    source = recognise(frame, request)
    choices = resolve(source, factors, categorical, log, block, terms)
    # An ANOVA takes final scores only.
    usable = source.pruned_are_worse and not choices.exact_terms and observational is not False
    fate: Fate = "final" if not pruning else "evidence" if usable else "unfinished"
    response = read_response(source.frame, source.response, source.states, fate)
    if not response.finished.all():
        source, response = source.take(response.finished), response.take(response.finished)
    stage, designed = _stages(source, choices)
    columns = {name: find_column(name, list(source.frame.columns), "--pareto") for name in metrics}
    others = {
        name: read_response(source.frame, column, source.states, fate).values
        for name, column in columns.items()
    }
    dropped = set(columns.values()) - {source.response, *(choices.factors or ())}
    source = replace(source, frame=source.frame.drop(columns=list(dropped)))

    selection = select(source, choices, response)
    placeholders = not choices.exact_terms and source.tool != "doe"
    settled = settle_blanks(
        find_nesting(
            selection.factors, np.isfinite(response.values) | response.pruned, placeholders
        ),
        np.isfinite(response.last),  # a trial that reported a value had drawn all its settings
        source.frame.index,
        blank_is_none=source.blank_is_none,
        exact_terms=choices.exact_terms,
        categorical=set(map(choices.label, choices.categorical)),
    )
    space, coded = build_space(settled.factors, choices, designed, source.tool == "doe")
    overlap, assumed = _overlap(
        [] if choices.exact_terms else selection.blocks, test_fraction, source.folds
    )
    notes += [*source.notes, *say.factor_notes(space, selection.factors)]
    notes += [*say.block_notes(selection.blocks), *assumed, *say.left_out_notes(selection.left_out)]

    if choices.exact_terms and observational is None and not designed.all():
        observational = True  # the terms are fitted to a study's refinement too
    if observational is None:
        observational = True if response.pruned.any() else source.observational
    if observational is None:
        free = [n.column for at, n in enumerate(settled.factors) if at not in space.parents]
        score = response.values * (1 if minimize is None else -1)
        observational = looks_tuned(free, score, unless_planned=not source.drawn)
        notes += [say.TUNED] if observational else []
    notes += passed_over(response, source.frame.index, source.response, minimize is None)
    results = Results(
        space=space,
        coded=coded,
        response=response.values,
        metric=source.response,
        maximize=minimize is None,
        stage=stage,
        blocks={column.name: _block_labels(column) for column in selection.blocks},
        overlap=overlap,
        baseline=find_baseline(baseline or {}, space),
        margin=margin,
        observational=observational,
        opening=bool((stage == "refine").any()) and _is_hypercube(space, coded[designed]),
        notes=(*notes, *selection.notes, *settled.notes, *response.notes),
        metrics=others,
    )
    results = with_pruned(results, response.pruned, response.last, source.steps, source.curves)
    return results if settled.keep.all() else results.take(settled.keep)


def _is_hypercube(space: Space, design: Floats) -> bool:
    """Whether a study's design is tiny, or gives each point a value of its own along a range."""
    points = design[distinct_rows(design[:, ~space.is_context])[0]]
    ranges = [column for column, factor in enumerate(space.factors) if factor.numeric]
    few = len(points) < 2 * len(space.factors)
    return few or any(len(np.unique(points[:, c])) == len(points) for c in ranges)


def _tidy(frame: pd.DataFrame) -> pd.DataFrame:
    check_shape(*frame.shape)
    if frame.empty:
        raise TableError("the table has no rows of data.")
    frame = index_as_columns(frame)
    names = [
        "_".join(filter(None, map(str, name)))
        if isinstance(name, tuple)
        else unguard(str(name).strip())
        for name in frame.columns
    ]
    check_distinct(names)
    return frame.set_axis(names, axis=1)


def _check_options(
    maximize: str | None,
    minimize: str | None,
    margin: float | None,
    test_fraction: float | None,
) -> None:
    if maximize is not None and minimize is not None:
        raise TableError("give --maximize or --minimize, not both.")
    if margin is not None and not 0 < margin < math.inf:
        raise TableError(f"the margin must be a number above 0 (got {margin}).")
    if test_fraction is not None and not 0 < test_fraction < 1:
        raise TableError(f"the test fraction must lie between 0 and 1 (got {test_fraction}).")


def _stages(source: SourceTable, choices: Choices) -> tuple[NDArray[np.str_], Mask]:
    """The stage that the analysis is to see, and the rows that really belong to a plan."""
    rows = len(source.frame)
    all_design = np.broadcast_to(np.array("design"), rows)
    if source.tool != "doe":
        return all_design, np.ones(rows, dtype=bool)
    stage = source.frame["stage"].astype(str).str.lower().fillna("design").to_numpy(dtype=np.str_)
    return all_design if choices.exact_terms else stage, stage == "design"


def _block_labels(column: Column) -> Ints:
    """Seeds keep their numbers; other labels are numbered in sorted order."""
    check_levels(column)
    whole = all(type(level) is int and abs(level) < 2**63 for level in column.levels)
    if whole and column.filled.all():
        return np.array(column.levels, dtype=np.intp)[column.codes]
    return np.where(column.filled, column.codes, len(column.levels))


def _overlap(
    blocks: Sequence[Column], test_fraction: float | None, known: Folds | None
) -> tuple[float | None, list[Note]]:
    """n_test / n_train, where the blocks re-split one data set."""
    if test_fraction is not None:
        return test_fraction / (1 - test_fraction), []
    for word, most in (("fold", MAX_LEVELS), ("split", MAX_USUAL_FOLDS)):
        for column in blocks:
            name, splits = plain(column.name), len(column.levels)
            if word in name and "seed" not in name and splits > 1:
                folds = known if known and name == SPLIT else Folds(min(splits, most), sure=True)
                return 1 / (folds.count - 1), [say.fold_note(column.name, splits, folds)]
    return None, []
