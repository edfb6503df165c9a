"""Columns as the factors of a space, with no cell left unaccounted for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from doe_ml.errors import TableError, listing
from doe_ml.results.results import Note
from doe_ml.study.domains import Categories, Domain, Floats, Mask, Ordered, Range, looks_logarithmic
from doe_ml.study.levels import is_number, spell
from doe_ml.study.space import Condition, Factor, Space
from doe_ml.tables.infer.columns import BLANK, MAX_LEVELS, Column, count_combinations
from doe_ml.tables.infer.names import plain, spell_rows
from doe_ml.tables.infer.nesting import Nested
from doe_ml.tables.infer.ranges import was_range
from doe_ml.tables.options import Choices

FEW_BLANKS = 0.1  # up to this share of a range's cells are taken for gaps in the record
RARE = 4  # every other level has this many times the rows of a rare one
CONTEXT_NAMES = ("dataset", "data_set", "dataset_name")
NUMBER = "number"  # the level of `gamma_kind` at which `gamma` is a number


@dataclass(frozen=True)
class Settled:
    """Factors that are blank only where they do not exist, in the rows to keep."""

    factors: list[Nested]
    keep: Mask
    notes: list[Note]


def settle_blanks(
    factors: Sequence[Nested],
    succeeded: Mask,
    rows: "pd.Index[int]",
    *,
    blank_is_none: bool,
    exact_terms: bool,
    categorical: Collection[str],
) -> Settled:
    """Deal with the blanks that no parent explains. Some tools write `None` as a blank."""
    settled, keep, notes = [], np.ones(len(rows), dtype=bool), []
    dropped: dict[str, Mask] = {}
    filled: dict[str, Mask] = {}
    for nested in factors:
        column, blanks = nested.column, nested.unexplained
        continuous = column.name not in categorical and column.continuous
        if blanks.any():
            only_failures = not (blanks & succeeded).any()
            gaps = not blank_is_none and _are_gaps(blanks, column, continuous)
            if exact_terms and (gaps or continuous) and not only_failures:
                where = _blank_in({column.name: blanks}, rows)
                raise TableError(f"{where}. Fill those cells in, or remove the rows.")
            if gaps or only_failures:
                keep &= ~blanks
                dropped[column.name] = blanks
            else:
                column = column.with_level(blanks, None)
                filled[column.name] = blanks
        nested = replace(nested, column=column)
        if continuous and not column.numeric and not exact_terms:
            kind, numbers = _split_kinds(nested)
            settled += [kind, numbers]
            words = listing(map(spell, kind.column.levels[1:]), "or")
            text = (
                f"{column.name} is {words} in some rows and a number in others. "
                f"The factor {kind.column.name} tells which."
            )
            notes.append(Note("mixed_column", text))
        else:
            settled.append(nested)
            notes += _slips(column, rows)
    if dropped:
        text = f"{_blank_in(dropped, rows)}, which the analysis leaves out."
        notes.append(Note("blank_cells", text))
    if filled:
        text = f"{_blank_in(filled, rows)}, which is read as the level None (null)."
        notes.append(Note("inferred" if blank_is_none else "blank_cells", text))
    return Settled(settled, keep, notes)


def build_space(
    factors: Sequence[Nested], choices: Choices, designed: Mask, own: bool
) -> tuple[Space, Floats]:
    """The space, and the rows in its coded units. The `designed` rows decide the scales.

    `own` says that the rows are those of a study of doe's.
    """
    categorical, logs = (
        set(map(choices.label, some)) for some in (choices.categorical, choices.log)
    )
    coded = np.empty((len(designed), len(factors)), order="F")
    built, points = [], 0
    if own and len(factors) > 1:  # one factor's every level is a point, whether listed or not
        points = count_combinations(*(one.column.take(designed) for one in factors))
    for position, nested in enumerate(factors):
        column = nested.column
        if column.name in categorical:
            column = replace(column, numeric=False)
        log = column.name in logs or (not choices.exact_terms and _log_scaled(column, designed))
        listed = column.listed and not (own and was_range(column, designed, points, log))
        domain = _domain(column, log, listed)
        coded[:, position] = column.spread(domain.code(column.levels))
        context = plain(column.name) in CONTEXT_NAMES and not nested.when and column.listed
        built.append(Factor(column.name, domain, nested.when, "context" if context else "tune"))
    return Space(tuple(built)), coded


def check_levels(column: Column) -> None:
    if len(column.levels) > MAX_LEVELS:
        raise TableError(
            f"{column.name} has {len(column.levels):,} levels, and a categorical factor or a block "
            f"may have {MAX_LEVELS:,}. If it is an id, name the real factors with --factors."
        )


def _blank_in(blanks: Mapping[str, Mask], rows: "pd.Index[int]") -> str:
    """Say where each factor is blank, naming together those that are so in the same rows."""
    alike: dict[str, list[str]] = {}
    for name, where in blanks.items():
        alike.setdefault(spell_rows(rows[where]), []).append(name)
    return "; ".join(
        f"{listing(names)} {'are' if len(names) > 1 else 'is'} blank in {where}"
        for where, names in alike.items()
    )


def _are_gaps(blanks: Mask, column: Column, continuous: bool) -> bool:
    """Whether blanks are too few to be a level that was tried like the others."""
    if continuous:
        return bool(blanks.mean() <= FEW_BLANKS)
    return len(column.levels) > 1 and bool(RARE * blanks.sum() <= column.counts.min())


def _slips(column: Column, rows: "pd.Index[int]") -> list[Note]:
    """A word that stands once among levels that are each tried often may be a typing error."""
    if column.numeric or len(column.levels) < 3:
        return []
    once = np.flatnonzero(column.counts == 1)
    if len(once) != 1 or np.sort(column.counts)[1] < RARE:
        return []
    text = (
        f'{column.name} is "{spell(column.levels[int(once[0])])}" in '
        f"{spell_rows(rows[column.codes == once[0]])} alone. It counts as a level of its own: "
        "correct it if it is a slip."
    )
    return [Note("rare_level", text)]


def _log_scaled(column: Column, designed: Mask) -> bool:
    if not column.numeric or column.levels[0] <= 0:
        return False
    # Refinement crowds around the optimum, which hides the scale of the plan.
    planned = column.take(designed).levels
    return looks_logarithmic(planned if len(planned) > 2 else column.levels)


def _domain(column: Column, log: bool, listed: bool) -> Domain:
    levels = column.levels
    if log and not (column.numeric and levels[0] > 0):
        raise TableError(
            f"{column.name} cannot have a log scale, which needs numbers above 0 that are not "
            f"categorical: it has {listing(map(spell, levels))}. Remove it from --log."
        )
    if not column.numeric or len(levels) == 1:
        check_levels(column)
        return Categories(tuple(levels))
    if listed:
        return Ordered(tuple(levels), log)
    if set(map(type, levels)) == {int}:
        return Range(levels[0], levels[-1], log, integer=True)
    return Range(float(levels[0]), float(levels[-1]), log)


def _split_kinds(nested: Nested) -> tuple[Nested, Nested]:
    """A range that is sometimes `auto` or `None`, as a choice with the range nested in it."""
    column = nested.column
    worded = np.array([not is_number(level) for level in column.levels])
    kinds = np.append(np.where(worded, np.cumsum(worded), 0), BLANK)[column.codes]
    words = [level for level in column.levels if not is_number(level)]
    kind = Column(f"{column.name}_kind", kinds, [NUMBER, *words], numeric=False)
    numbers = column.recoded(np.where(kinds == 0, column.codes, BLANK))
    return replace(nested, column=kind), Nested(numbers, (Condition(kind.name, (NUMBER,)),))
