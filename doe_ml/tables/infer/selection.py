"""The factors and blocks of a table: those that the user named, and those inferred for the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from doe_ml.errors import TableError, listing
from doe_ml.results.results import Note
from doe_ml.study.file.schema import MAX_FACTORS
from doe_ml.tables.infer import roles
from doe_ml.tables.infer.columns import Column, read_column
from doe_ml.tables.infer.doubts import check_roles
from doe_ml.tables.infer.measured import Layout, find_measurements, in_doubt
from doe_ml.tables.infer.names import hint
from doe_ml.tables.infer.notes import left_out_notes, parameter_notes
from doe_ml.tables.infer.ranges import is_unrounded, was_sampled
from doe_ml.tables.infer.response import Response
from doe_ml.tables.options import Choices
from doe_ml.tables.tools.source import SourceTable


@dataclass(frozen=True)
class Selection:
    factors: list[Column]
    blocks: list[Column]
    left_out: dict[str, str]  # the reason, by column
    notes: Sequence[Note] = ()


def select(source: SourceTable, choices: Choices, response: Response) -> Selection:
    """Decide which columns are factors and blocks, and why the others are neither."""

    def read(names: Sequence[str]) -> list[Column]:
        return [
            read_column(choices.label(name), source.frame[name], source.tool, source.typed)
            for name in names
        ]

    if choices.exact_terms:
        given = _checked(Selection(read(choices.factors or []), read(choices.block), {}), source)
        scored = np.isfinite(response.values)
        if len(source.frame) > 1 and not any(c.take(scored).varies for c in given.factors):
            raise TableError(
                f"every result has the same {listing(_names(given.factors))}, so --terms has "
                "nothing to fit. Name a column that varies."
            )
        return given

    # To call a column categorical or logarithmic is to call it a factor.
    named = choices.factors or list(dict.fromkeys([*choices.categorical, *choices.log]))
    named = [name for name in named if name not in choices.block]
    blocks = read(choices.block or [name for name in source.blocks if name not in named])
    taken = {source.response, response.status_column, *named, *choices.block, *source.blocks}
    layout = source.layout or Layout(list(source.frame.columns))
    known = layout.order if source.settings is None else source.settings
    rest = [name for name in known if name not in taken and name in source.frame.columns]
    if choices.factors is not None:
        rest = [name for name in rest if hint(choices.label(name)) == "block"]
    others, factors = read(rest), read(named)
    # What a tool calls a parameter is a factor, whatever its name.
    declared = source.settings is not None or layout.exported
    suspects = list(filter(roles.is_seed, others)) if declared else others
    suspected = [] if choices.block or source.tool == "doe" else roles.find_blocks(suspects)

    left_out: dict[str, str] = {}
    notes: list[Note] = []
    if choices.factors is None:
        others, grouping = [c for c in others if c not in suspected], [*blocks, *suspected]
        if source.tool == "doe":
            left_out = _not_varied_by_study(others, factors, blocks, response, source)
        elif source.settings is not None:
            left_out = roles.find_non_parameters([*factors, *others], grouping)
            left_out = {name: why for name, why in left_out.items() if name not in _names(factors)}
        else:
            scores = (source.response, response.values)
            left_out = roles.find_non_factors(others, factors, grouping, scores, layout)
        kept = [column for column in others if column.name not in left_out]
        possible = {*known, *named}
        place = {choices.label(n): at for at, n in enumerate(source.frame.columns) if n in possible}
        factors = sorted([*factors, *kept], key=lambda column: place[column.name])
        if declared and source.tool != "doe" and len(factors) <= MAX_FACTORS:
            notes = parameter_notes(
                _names(filter(roles.may_be_block, kept)), roles.find_twins(factors)
            )
        if source.settings is None:
            notes += check_roles(factors, others, grouping, left_out, scores, layout)
    for column in suspected:
        if roles.pairs_rows(column, factors):
            blocks.append(column)
        else:
            left_out[column.name] = roles.UNPAIRED
    return _checked(Selection(factors, blocks, left_out, notes), source)


def _names(columns: Iterable[Column]) -> list[str]:
    return [column.name for column in columns]


def _not_varied_by_study(
    columns: Sequence[Column],
    named: Sequence[Column],
    blocks: Sequence[Column],
    response: Response,
    source: SourceTable,
) -> dict[str, str]:
    """An export has the factors and then the metrics, of which the response may not be first."""
    varied, frame = [column for column in columns if column.varies], source.frame
    stage = frame["stage"].astype(str).to_numpy()
    if (stage == "design").all():
        # Only the first metric need be found, and no one's objective is an `epoch` or a `step`.
        counters = [name for name in _names(varied) if hint(name) == "progress"]
        sampled = [c.name for c in varied if hint(c.name) != "measurement" and was_sampled(c)]
        layout = Layout([source.response, *_names(varied)], settings=[*counters, *sampled])
        scores = (source.response, response.values)
        measured = find_measurements(varied, named, blocks, scores, layout)
        kept = list(takewhile(lambda column: column.name not in measured, varied))
        if doubtful := _names(filter(is_unrounded, kept[1:])):
            raise in_doubt(doubtful, _names([*named, *kept]))
    elif (confirming := stage == "confirm").any():
        # Refinement makes factors look as irregular as metrics. But each confirming seed gets the
        # same few settings, so a column with more values than that is measured.
        settings = frame["seed"][confirming].value_counts().max()
        measured = {c.name for c in varied if len(set(c.codes[confirming])) > settings}
    else:
        measured = {c.name for c in varied if hint(c.name) == "measurement" and not c.listed}
    factors = list(takewhile(lambda column: column.name not in measured, varied))
    return {
        column.name: roles.MEASURED if column.varies else roles.CONSTANT
        for column in columns
        if column not in factors
    }


def _checked(selection: Selection, source: SourceTable) -> Selection:
    if not selection.factors:
        if len(source.frame) == 1:
            raise TableError("the table has one row to analyse, so nothing can be compared.")
        reasons = [note.text for note in left_out_notes(selection.left_out)]
        advice = " ".join(reasons) or "Give each setting that you varied a column."
        raise TableError(f"no column looks like a factor, so nothing can be compared. {advice}")
    for column in (*selection.factors, *selection.blocks):
        if not column.levels:
            raise TableError(f"{column.name} is blank in every row. Leave it out of the options.")
    if len(selection.factors) > MAX_FACTORS:
        raise TableError(
            f"there are {len(selection.factors):,} factors, and the limit is {MAX_FACTORS}. "
            "Name those that you varied with --factors."
        )
    return selection
