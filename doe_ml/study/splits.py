"""Which rows a metric was measured on, as far as its name tells."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Literal, TypeAlias

Split: TypeAlias = Literal["train", "validation", "test"]

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval", "evaluation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPLIT = "|".join(SPLIT_WORDS)
_AT_AN_END = re.compile(rf"(?i)^(?:{_SPLIT})[\W_]|[\W_](?:{_SPLIT})$")


@lru_cache(maxsize=4096)
def split_of(metric: str) -> Split | None:
    """The split that a word of the name stands for, as in `val_acc`, `acc/test` or `testAcc`."""
    words = re.split(r"[^a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", metric).lower())
    found = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
    return next((one for one in found if one != "test"), "test") if found else None


def tested_metrics(reported: Collection[str]) -> list[str]:
    """The test metrics of a trial. Without a validation metric beside it, `test` is only a name."""
    splits = {name: split_of(name) for name in reported}
    held_out = "validation" in splits.values()
    return [name for name, split in splits.items() if split == "test" and held_out]


def without_split(metric: str) -> str:
    """`acc` for `val_acc`, `test acc` or `acc/val`."""
    return _AT_AN_END.sub("", metric)


def stands_for_test(metric: str, reported: Mapping[str, float]) -> bool:
    """Whether it is a test metric, or the bare name that stands for a program's `test acc`."""
    tested = tested_metrics(reported)
    labelled = [name for name in reported if name.endswith(f" {metric}")]
    is_copy = len(labelled) == 1 and reported[labelled[0]] == reported.get(metric)
    return metric in tested or (is_copy and labelled[0] in tested)
