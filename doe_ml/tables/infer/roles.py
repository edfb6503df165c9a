"""Which columns are blocks, other metrics or no factors at all, judged by names and values."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from doe_ml.errors import TableError, listing
from doe_ml.study.domains import Floats
from doe_ml.study.levels import spell
from doe_ml.tables.infer.columns import Column, combinations_of, count_combinations
from doe_ml.tables.infer.names import hint, plain
from doe_ml.tables.infer.tuned import unevenness

CONSTANT = "constant"
LABEL = "an id, a time or a remark"
MEASURED = "measured, not set"
UNPAIRED = "not shared between settings, so no block either"

_TIMESTAMP = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}|(\d+ days? )?\d\d?:\d\d:\d\d"
)
_BLOCK_LABEL = re.compile(r"(?i)\D*\d+|[a-z]|[ivx]+")
MAX_USUAL_REPEATS = 5  # more rows at each point of a grid suggest a search within it


def find_blocks(columns: Sequence[Column]) -> list[Column]:
    """The columns that are named as seeds, folds or the like, and label groups of rows."""
    blocks: list[Column] = []
    # Of two columns for one grouping, the seed says more than the replicate's number.
    for column in sorted(columns, key=lambda column: "seed" not in plain(column.name)):
        if hint(column.name) != "block" or not column.repeats or len(column.levels) < 2:
            continue
        words = {plain(spell(level)) for level in column.levels}
        if "train" in words and words & {"test", "val", "valid", "validation", "dev"}:
            raise TableError(
                f"{column.name} mixes scores on {listing(column.levels)} data, whose average would "
                f"mislead. Keep the rows of one, or name {column.name} in --factors or --block."
            )
        if _named_as_block(column) and not any(_relabels(column, block) for block in blocks):
            blocks.append(column)
    return blocks


def pairs_rows(block: Column, factors: Sequence[Column]) -> bool:
    """Say whether a block is crossed with each factor. Nested in one, it would hide it."""
    if re.search("block|fold", plain(block.name)):
        return True
    varied = [factor for factor in factors if factor.varies]
    return all(count_combinations(block, factor) > count_combinations(block) for factor in varied)


def find_non_factors(
    columns: Sequence[Column],
    factors: Sequence[Column],
    blocks: Sequence[Column],
    response: Floats,
    *,
    after_response: Collection[str],
    all_settings: bool,
) -> dict[str, str]:
    """Those of `columns` that are not factors, with the reason. `factors` are known to be.

    `all_settings` says that the tool which wrote the table recorded the columns as settings.
    """
    found = {c.name: reason for c in columns if (reason := _plainly_not(c, blocks, all_settings))}

    def kept() -> list[Column]:
        return [column for column in columns if column.name not in found]

    if not all_settings:
        alone = len(kept()) + len(factors) == 1
        found |= {column.name: LABEL for column in kept() if not alone and _names_rows(column)}
        found |= {column.name: LABEL for column in kept() if _remarks(column, response)}
        measured = find_measurements(kept(), factors, blocks, response, after_response)
        found |= dict.fromkeys(measured, MEASURED)
    found |= _redundant(kept(), factors)
    if not factors and not kept():
        # One row for each variant, as in an ablation: its label is all that there is.
        labels = [c for c in columns if found[c.name] == LABEL and not c.numeric and not _dated(c)]
        if labels:
            del found[min(labels, key=lambda column: hint(column.name) is not None).name]
    return {column.name: found[column.name] for column in columns if column.name in found}


def _named_as_block(column: Column) -> bool:
    """Not so a `block` that is basic or bottleneck, nor a `split` that is 0.2 or 0.3."""
    if hint(column.name) != "block":
        return False
    if column.numeric:
        return all(level % 1 == 0 for level in column.levels)
    also_a_setting = plain(column.name) in ("block", "split", "run", "trial")
    return not also_a_setting or all(_BLOCK_LABEL.fullmatch(spell(v)) for v in column.levels)


def _plainly_not(column: Column, blocks: Sequence[Column], is_setting: bool) -> str | None:
    if not column.varies:
        return CONSTANT
    if _named_as_block(column):
        if twin := next((block for block in blocks if _relabels(column, block)), None):
            return f"the same grouping as {twin.name}"
        return "not named in --block" if column.repeats else LABEL
    kind = hint(column.name)
    label = (
        _dated(column)
        or (kind == "remark" and not is_setting)
        or (kind in ("id", "remark") and not column.repeats)
        or (column.numeric and column.name.startswith("Unnamed: "))  # the index of a saved frame
    )
    return LABEL if label else None


def _dated(column: Column) -> bool:
    return not column.numeric and all(_TIMESTAMP.match(spell(v)) for v in column.levels[:20])


def _names_rows(column: Column) -> bool:
    """Text that hardly repeats, or a count of the rows."""
    rows, levels = len(column.codes), column.levels
    if not column.mostly_numbers:
        return len(levels) > max(0.8 * rows, 2)
    counts_rows = len(levels) == rows > 4 and levels in ([*range(rows)], [*range(1, rows + 1)])
    return counts_rows and hint(column.name) != "setting"


def _remarks(column: Column, response: Floats) -> bool:
    """A word beside a few rows, or beside the failed ones only, as an error message is."""
    few = not column.mostly_numbers and column.filled.mean() < 0.1 and not column.repeats
    return bool(few or not np.isfinite(response[column.filled]).any())


def _redundant(columns: Sequence[Column], factors: Sequence[Column]) -> dict[str, str]:
    """Columns that say nothing which the others do not."""
    found: dict[str, str] = {}
    kept = list(factors)
    listed = [c for c in (*factors, *columns) if len(c.levels) > 1 and c.listed and c.repeats]
    for column in sorted(columns, key=lambda column: hint(column.name) == "id"):
        if twin := next((other for other in kept if _relabels(column, other)), None):
            found[column.name] = f"in step with {twin.name}, whose effect includes its own"
        elif len(column.levels) == 1 and any(_determines(other, column) for other in listed):
            found[column.name] = "constant where it is set"
        else:
            kept.append(column)
    if len(kept) > 2:
        widest = max(kept, key=lambda column: len(column.levels))
        others = [column for column in kept if column is not widest]
        # Every range of a random search has a value for each combination, but not of a full grid.
        grid = math.prod(len(column.levels) for column in others)
        label = not widest.numeric or hint(widest.name) == "id" or len(widest.levels) == grid
        alike = count_combinations(*kept) == count_combinations(*others) == len(widest.levels)
        if label and alike and widest not in factors:
            found[widest.name] = "a name for the other factors' combination"
    return found


def _relabels(column: Column, other: Column) -> bool:
    """Whether two columns group the rows alike."""
    alike = np.array_equal(np.sort(column.counts), np.sort(other.counts))
    if not alike or not np.array_equal(column.filled, other.filled):
        return False
    if len(column.levels) > 4 and column.numeric and other.numeric and hint(column.name) != "block":
        # So do any two ranges of a random search. Copies also rise or fall together.
        rising = np.array_equal(column.codes, other.codes)
        return rising or not np.ptp((column.codes + other.codes)[column.filled])
    return column.repeats and _determines(other, column)


def _determines(column: Column, other: Column) -> bool:
    return count_combinations(column, other) == count_combinations(column)


def find_measurements(
    columns: Sequence[Column],
    factors: Sequence[Column],
    blocks: Sequence[Column],
    response: Floats,
    after_response: Collection[str],
) -> set[str]:
    """The names of those `columns` that were measured. `factors` are known to have been set."""
    numbers = [column for column in columns if column.mostly_numbers]
    named = [column for column in numbers if hint(column.name) == "measurement"]
    scattered = [column for column in numbers if not column.repeats and len(column.levels) > 3]
    unnamed = [column for column in columns if column not in named]
    plan = [*factors, *(column for column in unnamed if column not in scattered)]
    # Settings are usually written before results. That counts only if this table does so.
    surely_set = [*plan, *(column for column in unnamed if hint(column.name) == "setting")]
    settings_first = any(column.name not in after_response for column in (*factors, *unnamed))
    settings_first &= not any(column.name in after_response for column in surely_set)

    def measured(column: Column) -> bool:
        if column in named:
            return column in scattered or not _varied_by_plan(column, plan, blocks)
        if hint(column.name) == "setting" or len(column.levels) <= 3:
            return False
        others = [other for other in (*plan, *blocks) if other is not column]
        copies = _copies_of_full_grid(others)
        if column not in scattered:
            # A full grid leaves room for one more factor only if that is balanced within it.
            return copies == 1 and bool(np.ptp(column.counts))
        return (
            (settings_first and column.name in after_response)
            or (len(others) > 1 and 0 < copies <= MAX_USUAL_REPEATS)
            or _tracks(column, response)
        )

    return {column.name for column in numbers if measured(column)}


def _varied_by_plan(column: Column, plan: Sequence[Column], blocks: Sequence[Column]) -> bool:
    """Whether a column that is named like a result, such as `time`, was in fact set."""
    others = [*plan, *blocks]
    if not others:
        return column.repeats
    # It takes most of its levels at each combination of the others ...
    room = len(column.levels) * count_combinations(*others)
    crossed = count_combinations(column, *others) >= 0.75 * room
    if crossed or not plan or not column.numeric or not column.filled.all():
        return crossed
    # ... or, as in a fraction or a composite design, is balanced against each of them.
    values = column.spread(np.array(column.levels, dtype=float))
    values -= values.mean()
    slack = 1e-6 * np.abs(values).max()
    return all(np.abs(np.bincount(other.codes + 1, values)).max() <= slack for other in plan)


def _copies_of_full_grid(columns: Sequence[Column]) -> int:
    """How often each combination of levels occurs, if nearly all do and equally often; else 0."""
    if not columns:
        return 0
    cells, count = combinations_of(columns, len(columns[0].codes))
    copies = np.bincount(cells)
    # A column with blanks is nested, and does not multiply the grid.
    grid = math.prod(len(column.levels) for column in columns if column.filled.all())
    usual = int(np.median(copies))
    return usual if 10 * count >= 9 * grid and (copies == usual).mean() >= 0.9 else 0


def _tracks(column: Column, response: Floats) -> bool:
    """Whether a column moves with the response, and was not drawn evenly as settings are."""
    both = column.filled & np.isfinite(response)
    distinct, ranks = np.unique(response[both], return_inverse=True)
    if not column.numeric or len(distinct) < 4 or np.ptp(column.codes[both]) == 0:
        return False
    closeness = abs(np.corrcoef(column.codes[both], ranks)[0, 1])
    return bool(closeness > 0.98 and unevenness(column) < 0.05)
