"""Which columns are blocks, and which are no factors at all, judged by names and values."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from doe_ml.errors import TableError, listing
from doe_ml.study.domains import Floats
from doe_ml.study.levels import spell
from doe_ml.tables.infer.columns import MAX_LISTED, Column, count_combinations
from doe_ml.tables.infer.dates import is_dated, is_timed
from doe_ml.tables.infer.measured import Layout, find_measurements, in_doubt
from doe_ml.tables.infer.names import hint, names_a_choice, plain

CONSTANT = "constant"
LABEL = "an id, a time or a remark"
MEASURED = "measured, not set"
UNPAIRED = "not shared between settings, so no block either"

_BLOCK_LABEL = re.compile(r"(?i)\D*\d+|[a-z]|[ivx]+")
_SEED = re.compile("seed|random_state")
_HASH_OR_FILE = re.compile(r"[0-9a-f]{6}|\.[a-z][a-z0-9]{1,3}$")
COUNTED = 0.8  # the share of its span that a counter fills, where it has gaps
LONG = 50  # points, which are more than are tried and named by hand
NARROW = 0.05  # a span of this share of the least value suits a queue's job numbers, and no search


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


def is_seed(column: Column) -> bool:
    """Of the parameters that a tool records, a seed alone is never to be chosen."""
    return _named_as_block(column) and column.numeric and bool(_SEED.search(plain(column.name)))


def may_be_block(column: Column) -> bool:
    return _named_as_block(column) and column.repeats


def find_non_parameters(columns: Sequence[Column], blocks: Sequence[Column]) -> dict[str, str]:
    """Those of a tool's parameters that cannot be factors, with the reason."""
    found = {}
    for column in columns:
        named = hint(column.name) in ("id", "remark", "block")
        if not column.varies:
            found[column.name] = CONSTANT
        elif is_seed(column):
            found[column.name] = _why_no_block(column, blocks)
        elif names_rows(column) and (named or (not column.numeric and is_dated(column))):
            found[column.name] = LABEL  # such as each run's number, or its output folder
    kept = [column for column in columns if column.name not in found]
    found |= _constant_where_set(kept, ())
    return _sparing_a_label(found, columns)


def find_non_factors(
    columns: Sequence[Column],
    factors: Sequence[Column],
    blocks: Sequence[Column],
    response: tuple[str, Floats],
    layout: Layout,
) -> dict[str, str]:
    """Those of `columns` that are not factors, with the reason. `factors` are known to be."""
    found = {c.name: reason for c in columns if (reason := _plainly_not(c, blocks, layout))}

    def kept() -> list[Column]:
        return [column for column in columns if column.name not in found]

    if len(kept()) + len(factors) > 1 and not layout.fixed:
        found |= {c.name: LABEL for c in kept() if names_rows(c)}
    found |= {column.name: LABEL for column in kept() if _remarks(column, response[1])}
    found |= _constant_where_set(kept(), factors)
    found |= dict.fromkeys(find_measurements(kept(), factors, blocks, response, layout), MEASURED)
    if not factors and not layout.exported:
        variants = [c for c in columns if found.get(c.name) == LABEL and _may_name_variants(c)]
        found |= dict.fromkeys(_beside_variants(kept(), variants, response[0], layout), MEASURED)
    if not layout.fixed:  # where it is, those that remain are the tool's parameters
        found |= _redundant(kept(), factors)
    if layout.exported and (factors or kept()):
        # Text that is new in each run, such as a prompt, is a parameter if it stands among them.
        early = {*takewhile(lambda n: n != response[0] and found.get(n) != MEASURED, layout.order)}
        for column in filter(_may_name_variants, columns):
            if column.name in early and found.get(column.name) == LABEL and names_rows(column):
                del found[column.name]
    if not layout.exported:
        labels = [column for column in columns if found.get(column.name) == LABEL]
        if compared := _what_is_compared(labels, [*factors, *kept()], blocks, response[0], layout):
            del found[compared.name]
    found = {column.name: found[column.name] for column in columns if column.name in found}
    return found if factors else _sparing_a_label(found, columns)


def find_twins(factors: Sequence[Column]) -> list[list[str]]:
    """The groups of factors that move in step."""
    groups: list[list[Column]] = []
    for column in factors:
        if group := next((one for one in groups if _relabels(column, one[0])), None):
            group.append(column)
        else:
            groups.append([column])
    return [[column.name for column in group] for group in groups if len(group) > 1]


def _sparing_a_label(found: dict[str, str], columns: Sequence[Column]) -> dict[str, str]:
    """With one row for each variant, as in an ablation, its label is all that there is."""
    if len(found) < len(columns):
        return found
    labels = [c for c in columns if found[c.name] == LABEL and not c.numeric and not is_dated(c)]
    spared = min(labels, key=lambda column: hint(column.name) is not None, default=None)
    return {name: why for name, why in found.items() if not spared or name != spared.name}


def _may_name_variants(column: Column) -> bool:
    return not hint(column.name) and _is_text(column)


def _is_text(column: Column) -> bool:
    return not (column.mostly_numbers or is_dated(column) or is_timed(column))


def _what_is_compared(
    labels: Sequence[Column],
    settings: Sequence[Column],
    blocks: Sequence[Column],
    response: str,
    layout: Layout,
) -> Column | None:
    """The one of `labels` that is a factor after all, as `model` is with one row for each model.

    Raises `TableError` if rows would pass for repeats that differ in text of unknown meaning.
    """
    texts = [column for column in labels if _is_text(column) and names_rows(column)]
    if not texts:
        return None
    others = [*settings, *blocks]
    points = count_combinations(*others) if others else 1
    # Without other settings, `_sparing_a_label` keeps a label, so there is nothing to ask.
    parting = [c for c in texts if settings and count_combinations(c, *others) > points]
    gridded = len(others) > 1 and points == math.prod(len(column.levels) for column in others)
    for column in filter(_may_be_choice, texts):
        # The runs of a grid or a search may each have a `model` that spells out their settings.
        stems = {re.split(r"[\W\d_]", spell(level))[0] for level in column.levels}
        few = len(column.levels) <= MAX_LISTED and not (gridded or _is_serial(column))
        if column in parting or not settings or few or 2 * len(stems) > len(column.levels):
            return column
    # A long search draws some points twice, which is no sign that a setting is missing.
    by_chance = points > max(LONG, len(texts[0].codes) / 2)
    late = layout.order[layout.order.index(response) :]
    doubtful = [
        column.name
        for column in parting
        if hint(column.name) not in ("id", "remark", "block")
        and not (by_chance or _is_serial(column))
        and not (column.name in late and any(" " in spell(level) for level in column.levels))
    ]
    if doubtful:
        raise TableError(
            f"some rows have the same settings but differ in {listing(doubtful)}, which may be a "
            "setting or a label of repeats. Name the factors with --factors. The candidates are "
            f"{','.join([*doubtful, *(column.name for column in settings)])}."
        )
    return None


def _may_be_choice(column: Column) -> bool:
    """Whether it has a setting's name. A few numbered levels, such as b0 to b5, may be meant."""
    few = len(column.levels) <= MAX_LISTED and not hint(column.name)
    return names_a_choice(column.name) and (few or not _is_serial(column))


def _is_serial(column: Column) -> bool:
    """Whether its words are hashes or files, or count the rows, as `exp1` and `calm-owl-2` do."""
    words = [spell(level) for level in column.levels]
    if all(map(_HASH_OR_FILE.search, words)):
        return True
    numbers = {int(found[-1]) for word in words if (found := re.findall(r"\d{1,18}", word))}
    return len(numbers) == len(words) and _are_close(min(numbers), max(numbers), len(words))


def _are_close(least: float, most: float, rows: int) -> bool:
    """Whether whole numbers lie as close together as those of a counter."""
    return most - least < max(rows / COUNTED, NARROW * least)


def _beside_variants(
    kept: Sequence[Column], variants: Sequence[Column], response: str, layout: Layout
) -> list[str]:
    """In an ablation, further scores with odd names must not oust the variant as the factor."""
    if not variants or any(c.repeats or hint(c.name) or not c.mostly_numbers for c in kept):
        return []
    names, place = [column.name for column in kept], layout.order.index
    if all(place(variants[0].name) < place(response) < place(name) for name in names):
        return names
    if all(column.listed for column in kept):  # more rows are a search, whose runs have names
        raise in_doubt(names, [variants[0].name, *names])
    return []


def _named_as_block(column: Column) -> bool:
    """Not so a `block` that is basic or bottleneck, nor a `split` that is 0.2 or 0.3."""
    if hint(column.name) != "block":
        return False
    if column.numeric:
        return all(level % 1 == 0 for level in column.levels)
    also_a_setting = plain(column.name) in ("block", "split", "run", "trial")
    return not also_a_setting or all(_BLOCK_LABEL.fullmatch(spell(v)) for v in column.levels)


def _why_no_block(column: Column, blocks: Sequence[Column]) -> str:
    if twin := next((block for block in blocks if _relabels(column, block)), None):
        return f"the same grouping as {twin.name}"
    return "not named in --block" if column.repeats else LABEL


def _plainly_not(column: Column, blocks: Sequence[Column], layout: Layout) -> str | None:
    if not column.varies:
        return CONSTANT
    if is_seed(column) if layout.exported else _named_as_block(column):
        return _why_no_block(column, blocks)
    if column.name in layout.settings:
        return None
    kind = hint(column.name)
    label = (
        (is_dated(column) and not (kind == "setting" and column.numeric))
        or is_timed(column)
        or (kind == "remark" and not layout.fixed)
        or (kind in ("id", "remark") and not column.repeats)
        or (column.numeric and column.name.startswith("Unnamed: "))  # the index of a saved frame
    )
    return LABEL if label else None


def names_rows(column: Column) -> bool:
    """Text that hardly repeats, or a count of the rows, of which some may have been deleted."""
    rows, levels = len(column.codes), column.levels
    if not column.mostly_numbers:
        return len(levels) > max(0.8 * rows, 2)
    return numbers_rows(column) and _are_close(levels[0], levels[-1], rows)


def numbers_rows(column: Column) -> bool:
    distinct = len(column.levels) >= max(len(column.codes), 5) and hint(column.name) != "setting"
    return distinct and column.numeric and all(level % 1 == 0 for level in column.levels)


def _remarks(column: Column, response: Floats) -> bool:
    """A word beside a few rows, or beside the failed ones only, as an error message is."""
    few = not column.mostly_numbers and column.filled.mean() < 0.1 and not column.repeats
    return bool(few or not np.isfinite(response[column.filled]).any())


def _constant_where_set(columns: Sequence[Column], factors: Sequence[Column]) -> dict[str, str]:
    listed = [c for c in (*factors, *columns) if len(c.levels) > 1 and c.listed and c.repeats]
    return {
        column.name: "constant where it is set"
        for column in columns
        if len(column.levels) == 1 and any(_determines(other, column) for other in listed)
    }


def _redundant(columns: Sequence[Column], factors: Sequence[Column]) -> dict[str, str]:
    """Columns that say nothing which the others do not."""
    found: dict[str, str] = {}
    kept = list(factors)
    for column in sorted(columns, key=lambda column: hint(column.name) == "id"):
        if twin := next((other for other in kept if _relabels(column, other)), None):
            found[column.name] = f"in step with {twin.name}, whose effect includes its own"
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
