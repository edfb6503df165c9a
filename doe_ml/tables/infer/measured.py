"""Which columns were set and which were measured, in a table that does not say.

A column's name and values speak first, and its place among the others second.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import dropwhile, pairwise, takewhile

import numpy as np

from doe_ml.errors import TableError, listing
from doe_ml.study.domains import Floats
from doe_ml.study.levels import is_number
from doe_ml.tables.infer.columns import Column, combinations_of, count_combinations
from doe_ml.tables.infer.names import hint, names_a_choice, names_an_outcome, plain
from doe_ml.tables.infer.tuned import unevenness

MAX_USUAL_REPEATS = 5  # more rows at each point of a grid suggest a search within it
FEW, MAX_USUAL_LEVELS = 3, 5  # levels of a factor
COPY, CLOSE = 0.98, 0.9  # rank correlations with the response


@dataclass(frozen=True)
class Layout:
    """The columns that can be factors, and the response, in the order that puts settings first."""

    order: Sequence[str]
    exported: bool = False  # by a tool that writes out all that was logged
    fixed: bool = False  # and that lets no setting follow a logged value
    alphabetical: bool = True  # within the settings, and within the logged values
    settings: Collection[str] = ()  # which its rules show to be parameters


class _Role(Enum):
    SET = auto()
    LISTED = auto()  # has a few tidy values, as most settings and some results do
    OPEN = auto()
    DOUBTFUL = auto()  # its signs conflict, so the user must say
    MEASURED = auto()


def find_measurements(
    columns: Sequence[Column],
    factors: Sequence[Column],
    blocks: Sequence[Column],
    response: tuple[str, Floats],
    layout: Layout,
) -> set[str]:
    """The names of those `columns` that were measured. `factors` are known to have been set.

    Raises `TableError`, with the candidates, where that cannot be told.
    """
    name, values = response
    unnamed = [column for column in columns if not _named_as_result(column)]
    plan = [*factors, *(column for column in unnamed if not _scattered(column))]
    # In a plain table, a few levels before the response need no test, which would be slow.
    early = set() if layout.exported else set(layout.order[: layout.order.index(name)])
    roles = {c.name: _Role.SET for c in unnamed if c.name in early and len(c.levels) <= FEW}
    for column in (column for column in columns if column.name not in roles):
        roles[column.name] = _own_role(column, plan, [*factors, *unnamed], blocks, values)
    if layout.exported:
        # These tools round nothing, so a few short decimals were typed by someone.
        typed = (c for c in columns if roles[c.name] is _Role.OPEN and c.numeric and _tidy(c))
        roles |= {c.name: _Role.LISTED for c in typed if any(level % 1 for level in c.levels)}
        roles |= _by_blanks(columns, roles, values)
    roles |= dict.fromkeys([*layout.settings, *(column.name for column in factors)], _Role.SET)
    roles[name] = _Role.MEASURED
    roles |= _by_round_values(columns, plan, roles, name, layout)
    if layout.exported:
        ranges = {c.name for c in columns if _scattered(c) and not c.listed}
        roles |= _place_in_export(roles, name, layout, ranges)
    else:
        # A nested setting comes last in a frame made from dictionaries, so it is not counted.
        whole = {c.name for c in columns if _scattered(c) and c.filled[np.isfinite(values)].all()}
        whole -= _late_settings(columns, roles, name, layout)
        roles |= _place_in_table(roles, name, layout, whole)

    def having(*wanted: _Role) -> list[str]:
        return [column.name for column in (*factors, *columns) if roles[column.name] in wanted]

    if doubtful := having(_Role.DOUBTFUL):
        raise in_doubt(doubtful, having(_Role.SET, _Role.DOUBTFUL))
    return set(having(_Role.MEASURED))


def in_doubt(doubtful: Sequence[str], candidates: Sequence[str]) -> TableError:
    return TableError(
        f"the table does not show whether {listing(doubtful)} "
        f"{'were' if len(doubtful) > 1 else 'was'} set or measured. Name the factors with "
        f"--factors. The candidates are {','.join(candidates)}."
    )


def _own_role(
    column: Column,
    plan: Sequence[Column],
    unnamed: Sequence[Column],
    blocks: Sequence[Column],
    response: Floats,
) -> _Role:
    """`plan` are the likely settings that have few values, and `unnamed` all that may be some."""
    kind, plan = hint(column.name), [other for other in plan if other is not column]
    if kind == "progress" and _named_as_result(column):
        return _progress_role(column, unnamed, blocks)
    if not column.mostly_numbers:
        return _Role.SET
    if kind == "measurement":
        planned = not _scattered(column) and _varied_by_plan(column, plan, blocks)
        return _Role.SET if planned else _Role.MEASURED
    copies = _copies_of_full_grid([*plan, *blocks])
    # A full grid leaves room for one more factor only if that is balanced within it.
    extra = len(column.levels) > FEW and copies == 1
    if kind == "setting":  # such as the `n_estimators` at which each run stopped
        extra = extra and len(plan) > 1 and (_scattered(column) or int(np.ptp(column.counts)) > 1)
        if not extra:
            return _Role.SET
        picked = _round(column) and _tidy(column) and not names_an_outcome(column.name)
        return _Role.LISTED if picked else _Role.DOUBTFUL
    if _scattered(column):
        closeness = _closeness(column, response)
        if closeness > COPY or (len(plan) + len(blocks) > 1 and 0 < copies <= MAX_USUAL_REPEATS):
            return _Role.MEASURED
        return _Role.DOUBTFUL if closeness > CLOSE else _Role.OPEN
    if extra and np.ptp(column.counts):
        return _Role.MEASURED
    others = [other for other in unnamed if other is not column]
    if others and _varied_by_plan(column, others, blocks):
        return _Role.SET
    return _Role.LISTED if len(column.levels) <= FEW or _tidy(column) else _Role.OPEN


def _progress_role(column: Column, others: Sequence[Column], blocks: Sequence[Column]) -> _Role:
    """An `epoch` is where a run got to, unless a plan varied it."""
    if not column.numeric:  # a flag, and stopping early may be a switch as well as an outcome
        if _balanced(column, others) and not np.ptp(column.counts):
            return _Role.SET
        return _Role.DOUBTFUL if "stop" in plain(column.name) else _Role.MEASURED
    if column.repeats and _varied_by_plan(column, others, blocks):
        # With every epoch of every run, the rows are no trials.
        gaps = np.diff(column.levels)
        every = len(gaps) >= (FEW if gaps.max(initial=0) == 1 else MAX_USUAL_LEVELS)
        every = every and not np.ptp(gaps)
        return _Role.DOUBTFUL if every else _Role.SET
    counted = any(plain(other.name).endswith(f"{plain(column.name)}s") for other in others)
    if counted or not column.name.isalpha() or not column.listed:
        return _Role.MEASURED
    if not any(level % 5 for level in column.levels):
        return _Role.LISTED
    return _Role.DOUBTFUL if len(column.levels) <= FEW else _Role.MEASURED


def _by_blanks(
    columns: Sequence[Column], roles: Mapping[str, _Role], response: Floats
) -> dict[str, _Role]:
    """A run that logged nothing has its settings, and no more."""
    silent = ~np.isfinite(response)
    for column in columns:
        silent &= ~column.filled | (roles[column.name] is not _Role.MEASURED)
    settings = [column.filled for column in columns if roles[column.name] is _Role.SET]
    silent &= 2 * np.sum(settings, axis=0) > len(settings)  # or else it lacks those too
    # A range may have been a setting by its name alone.
    unsure = [c for c in columns if roles[c.name] is not _Role.SET or _scattered(c)]
    unsure = [c for c in unsure if roles[c.name] is not _Role.MEASURED]
    found = {}
    for column in unsure if silent.any() else ():
        if column.filled[silent].all():
            found[column.name] = _Role.SET
        elif not column.filled[silent].any() and column.filled[np.isfinite(response)].all():
            found[column.name] = _Role.MEASURED
    return found


def _by_round_values(
    columns: Sequence[Column],
    plan: Sequence[Column],
    roles: Mapping[str, _Role],
    response: str,
    layout: Layout,
) -> dict[str, _Role]:
    """A few round, repeated values where settings stand outweigh a name such as `aux_loss`."""
    found, at = {}, layout.order.index(response)
    for column in (c for c in columns if roles[c.name] is _Role.MEASURED and c.repeats):
        if not (_round(column) and _tidy(column)):
            continue
        others = [other for other in plan if other is not column]
        # An epoch is always whole, and a model's size is the same in each of its rows.
        counts = hint(column.name) == "progress" and not any(x % 1 for x in column.levels)
        if counts or any(count_combinations(c, column) == count_combinations(c) for c in others):
            continue
        place = layout.order.index(column.name)
        ahead = layout.order[place : at if place < at else None]
        among = any(roles.get(name) is _Role.SET for name in ahead)
        free = bool(others) and all(_varied_by_plan(column, [other], ()) for other in others)
        # Rounding leaves a measurement in equal steps.
        steps = len(column.levels) > 2 and np.allclose(np.diff(column.levels, 2), 0)
        if among and free and not steps and place < at and not layout.exported:
            found[column.name] = _Role.SET
        elif among or place < at:
            found[column.name] = _Role.DOUBTFUL
    return found


def _late_settings(
    columns: Sequence[Column], roles: Mapping[str, _Role], response: str, layout: Layout
) -> set[str]:
    """The columns that a setting's name vouches for even after the response.

    They have round values, or the table puts its score first: most settings follow it, and not
    only ranges.
    """
    after = set(layout.order[layout.order.index(response) :])
    late = [c for c in columns if c.name in after and roles[c.name] is _Role.SET]
    named = [c for c in late if hint(c.name) == "setting" or names_a_choice(c.name)]
    named = [column for column in named if not names_an_outcome(column.name)]
    most = 2 * len(late) > sum(role is _Role.SET for role in roles.values())
    score_first = most and not all(map(_scattered, named))
    return {column.name for column in named if score_first or _round(column)}


def _place_in_table(
    roles: Mapping[str, _Role], response: str, layout: Layout, scattered: Collection[str]
) -> dict[str, _Role]:
    """People write settings before results. That counts only if this table does so."""
    order = [name for name in layout.order if name in roles]
    before, after = order[: order.index(response)], order[order.index(response) + 1 :]
    sure = (_Role.SET, _Role.LISTED)
    found = {name: _Role.SET for name in order if roles[name] in (*sure, _Role.OPEN)}
    if found.keys().isdisjoint(before):
        return found
    if any(roles[name] is _Role.SET for name in after):
        late = () if order == sorted(order) else found.keys() & after & {*scattered}
        return found | dict.fromkeys(late, _Role.DOUBTFUL)
    unsure = (_Role.OPEN, _Role.DOUBTFUL)
    found |= {name: _Role.MEASURED for name in after if roles[name] in unsure}
    found |= {name: _Role.DOUBTFUL for name in after if roles[name] is _Role.LISTED}
    # The results may have begun before the response.
    among = list(takewhile(lambda name: roles[name] not in sure, reversed(before)))
    if len(among) < len(before):
        among = list(dropwhile(lambda name: roles[name] is not _Role.MEASURED, reversed(among)))
        found |= {name: _Role.DOUBTFUL for name in among if roles[name] is _Role.OPEN}
    return found


def _place_in_export(
    roles: Mapping[str, _Role], response: str, layout: Layout, ranges: Collection[str]
) -> dict[str, _Role]:
    """The settings come first, and the logged values after them. A column between is in doubt."""
    order, at = layout.order, layout.order.index(response)
    starts = [
        place for place, (a, b) in enumerate(pairwise(order), 1) if a > b and a.lower() > b.lower()
    ]
    # Each part is sorted by name, so the second begins where the alphabet starts again.
    early = [start for start in starts if start <= at]
    restarts = layout.alphabetical and len(early) == 1 and early[0] >= FEW
    exact = (
        restarts
        and roles.get(order[early[0] - 1]) is not _Role.MEASURED
        and roles.get(order[early[0]]) not in (_Role.SET, _Role.LISTED)
    )
    if exact:
        last, first = early[0] - 1, early[0]
    else:
        first = next(
            place
            for place, name in enumerate(order)
            if roles.get(name) is _Role.MEASURED and (place == at or not _before(name, layout))
        )
        kinds = [roles.get(name, hint(name)) for name in order[:first]]
        sure = (_Role.SET, _Role.LISTED, "setting")  # the last for a column that is constant
        last = max((place for place, kind in enumerate(kinds) if kind in sure), default=-1)
    # A logged `learning_rate` has a setting's name, but stands where the alphabet has begun again.
    late = order[early[0] : last + 1] if restarts else ()
    settled = any(roles.get(n) is _Role.SET and n not in ranges for n in late)
    disputed = () if settled else [name for name in late if name in ranges]
    # Past here, not even a column that looks like a setting is one.
    end = at if layout.fixed and last >= 0 else len(order)
    end = first if exact and (layout.fixed or len(starts) == 1) else end

    def placed(place: int, role: _Role) -> _Role:
        if place <= last:
            return _Role.DOUBTFUL if order[place] in disputed else _Role.SET
        if place >= end or role is _Role.MEASURED:
            return _Role.MEASURED
        if last < 0 and place > first and role is _Role.SET and hint(order[place]) != "measurement":
            return role  # the results were moved to the front
        logged = 0 <= last < first < place and role is not _Role.SET
        return _Role.MEASURED if logged else _Role.DOUBTFUL

    return {name: placed(place, roles[name]) for place, name in enumerate(order) if name in roles}


def _before(name: str, layout: Layout) -> bool:
    """Whether a column stands before one that the tool's rules show to be a parameter."""
    return any(other in layout.settings for other in layout.order[layout.order.index(name) :])


def _named_as_result(column: Column) -> bool:
    kind = hint(column.name)
    flag = all(isinstance(level, bool) for level in column.levels[:FEW])
    return (kind == "progress" and flag) or (
        kind in ("measurement", "progress") and column.mostly_numbers
    )


def _scattered(column: Column) -> bool:
    return column.mostly_numbers and not column.repeats and len(column.levels) > FEW


def _round(column: Column) -> bool:
    """Whether its numbers are few, and such as people pick: 0.003, 0.25, 150 or 128."""

    def is_round(number: float) -> bool:
        return bool(re.match(r"\d\.[05]0*e", f"{abs(number):.9e}")) or not number % 8

    return column.numeric and column.listed and all(map(is_round, column.levels))


def _tidy(column: Column) -> bool:
    """Whether its numbers are few and short, and not the unevenly filled steps of a count."""
    numbers = [level for level in column.levels if is_number(level)]
    if not column.listed or any(x % 8 and float(f"{x:.2g}") != x for x in numbers):
        return False
    counted = all(x % 1 == 0 for x in numbers) and np.median(np.diff(numbers)) == 1
    excess = column.counts - column.counts.mean()
    return not counted or bool(excess @ excess / column.counts.mean() < 2 * len(excess))


def _varied_by_plan(column: Column, plan: Sequence[Column], blocks: Sequence[Column]) -> bool:
    """Whether a column's values show that it was set, even if it has a name such as `time`."""
    others = [*plan, *blocks]
    if not others:
        return column.repeats
    # It takes most of its levels at each combination of the others ...
    room = len(column.levels) * count_combinations(*others)
    crossed = count_combinations(column, *others) >= 0.75 * room
    # ... or, as in a fraction or a composite design, is balanced against each of them.
    return crossed or (bool(plan) and column.numeric and _balanced(column, plan))


def _balanced(column: Column, plan: Sequence[Column]) -> bool:
    """Whether its numbers, or its flags, have the same mean at every level of each other column."""
    if not column.filled.all() or not all(isinstance(x, int | float) for x in column.levels):
        return False
    values = column.spread(np.array(column.levels, dtype=float))
    values -= values.mean()
    slack = 1e-6 * np.abs(values).max()
    return all(np.abs(np.bincount(other.codes + 1, values)).max() <= slack for other in plan)


def _copies_of_full_grid(columns: Sequence[Column]) -> int:
    """How often each combination of levels occurs, if nearly all do and equally often; else 0."""
    nested = [column.counts for column in columns if not column.filled.all()]
    if len(nested) == len(columns) or any(np.ptp(own) > 1 + own.max() / 10 for own in nested):
        return 0
    cells, count = combinations_of(columns, len(columns[0].codes))
    copies = np.bincount(cells)
    # A column with blanks is nested, and does not multiply the grid.
    grid = math.prod(len(column.levels) for column in columns if column.filled.all())
    usual = int(np.median(copies))
    return usual if 10 * count >= 9 * grid and (copies == usual).mean() >= 0.9 else 0


def _closeness(column: Column, response: Floats) -> float:
    """Its rank correlation with the response; 0 if it was drawn evenly, as settings are."""
    both = column.filled & np.isfinite(response)
    distinct, ranks = np.unique(response[both], return_inverse=True)
    if not column.numeric or len(distinct) < 4 or np.ptp(column.codes[both]) == 0:
        return 0.0
    closeness = float(abs(np.corrcoef(column.codes[both], ranks)[0, 1]))
    return closeness if closeness > CLOSE and unevenness(column) < 0.05 else 0.0
