"""The sentences that tell a reader how their table was understood."""

from collections.abc import Mapping, Sequence

from doe_ml.errors import listing
from doe_ml.results.results import Note
from doe_ml.study.levels import spell
from doe_ml.study.space import Space
from doe_ml.tables.infer.columns import Column


def inferred(text: str) -> Note:
    return Note("inferred", text)


TUNED = inferred("The points crowd together as a tuner's do, so they are taken as observational.")


def factor_notes(space: Space, columns: Sequence[Column]) -> list[Note]:
    texts = [f"Factors: {', '.join(space.names)}."]
    logs = [factor.name for factor in space.factors if getattr(factor.domain, "log", False)]
    if logs:
        texts.append(f"On a log scale: {', '.join(dict.fromkeys(logs))}.")
    for factor in space.factors:
        if factor.when:
            conditions = (
                f"{condition.parent} is {listing(map(spell, condition.levels), 'or')}"
                for condition in factor.when
            )
            texts.append(f"{factor.name} exists only where {' and '.join(conditions)}.")
        if factor.role == "context":
            texts.append(f"{factor.name} is a context: it is analysed, but never chosen.")
    texts += [
        f"In {column.name}, spellings that differ in letter case or spaces are read as "
        f"{listing(column.respelt)}."
        for column in columns
        if column.respelt
    ]
    return list(map(inferred, texts))


def block_notes(blocks: Sequence[Column]) -> list[Note]:
    if not blocks:
        return []
    sizes = ", ".join(f"{column.name} ({len(column.levels)} levels)" for column in blocks)
    return [inferred(f"Blocks: {sizes}; --block overrides.")] + [
        Note("blank_cells", f"The rows in which {column.name} is blank make one more block.")
        for column in blocks
        if not column.filled.all()
    ]


def left_out_notes(reasons: Mapping[str, str]) -> list[Note]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        by_reason.setdefault(reason, []).append(name)
    groups = "; ".join(
        f"{listing(names, limit=20)} ({reason})" for reason, names in by_reason.items()
    )
    return [inferred(f"Not factors: {groups}. --factors overrides.")] if groups else []
