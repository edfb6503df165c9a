"""The sentences that tell a reader how their table was understood."""

from collections.abc import Mapping, Sequence

from doe_ml.errors import listing
from doe_ml.results.results import Note
from doe_ml.study.levels import spell
from doe_ml.study.space import Space
from doe_ml.tables.infer.columns import Column
from doe_ml.tables.infer.folds import Folds


def inferred(text: str) -> Note:
    return Note("inferred", text)


TUNED = inferred(
    "A tuner may have chosen these points, so they are taken as observational. "
    "If they were planned or drawn at random, give --planned."
)


def factor_notes(space: Space, columns: Sequence[Column]) -> list[Note]:
    texts = [f"Factors: {', '.join(space.names)}."]
    logs = [factor.name for factor in space.factors if getattr(factor.domain, "log", False)]
    if logs:
        texts.append(f"On a log scale: {', '.join(dict.fromkeys(logs))}.")
    nested: dict[str, list[str]] = {}
    for factor in space.factors:
        if factor.when:
            conditions = (
                f"{condition.parent} is {listing(map(spell, condition.levels), 'or')}"
                for condition in factor.when
            )
            nested.setdefault(" and ".join(conditions), []).append(factor.name)
    texts += [
        f"{listing(names, limit=20)} exist{'s' * (len(names) == 1)} only where {where}."
        for where, names in nested.items()
    ]
    texts += [
        f"{name} is a context: it is analysed, but never chosen." for name in space.context_names
    ]
    texts += [
        f"In {column.name}, spellings that differ in letter case or spaces are read as "
        f"{listing(column.respelt)}."
        for column in columns
        if column.respelt
    ]
    return list(map(inferred, texts))


def parameter_notes(like_blocks: Sequence[str], twins: Sequence[Sequence[str]]) -> list[Note]:
    """What to mind about parameters that are factors only because their tool calls them so."""
    notes = []
    if like_blocks:
        text = (
            f"As parameters, these count as factors: {listing(like_blocks)}. If they only label "
            f"repeats, give --block {','.join(like_blocks)}."
        )
        notes.append(Note("parameter_like_block", text))
    if twins:
        text = (
            f"These move in step, so their effects cannot be told apart: "
            f"{'; '.join(map(listing, twins))}. To test them as one, keep one of them in --factors."
        )
        notes.append(Note("in_step", text))
    return notes


def date_notes(like_dates: Sequence[str]) -> list[Note]:
    text = (
        f"These look like dates, so their rows are pooled: {listing(like_dates)}. "
        "If they are settings, list them with the others in --factors."
    )
    return [Note("level_like_date", text)] if like_dates else []


def block_notes(blocks: Sequence[Column]) -> list[Note]:
    if not blocks:
        return []
    sizes = ", ".join(f"{column.name} ({len(column.levels)} levels)" for column in blocks)
    return [inferred(f"Blocks: {sizes}; --block overrides.")] + [
        Note("blank_cells", f"The rows in which {column.name} is blank make one more block.")
        for column in blocks
        if not column.filled.all()
    ]


def fold_note(name: str, splits: int, folds: Folds) -> Note:
    taken = f"{name} is taken to test on 1/{folds.count} of one data set"
    if folds.sure:
        return inferred(f"Each {taken}, which widens the intervals (--test-fraction overrides).")
    text = f"The table does not show how its {splits} splits were made. Each {taken}"
    return Note(
        "test_fraction", f"{text}, which the intervals rest on; --test-fraction settles it."
    )


def left_out_notes(reasons: Mapping[str, str]) -> list[Note]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    groups = "; ".join(
        f"{listing(names, limit=20)} ({reason})" for reason, names in by_reason.items()
    )
    return [inferred(f"Not factors: {groups}. --factors overrides.")] if groups else []
