"""Whether a column holds dates, times of day or durations, however they are spelt."""

import re

from doe_ml.study.levels import is_number, spell
from doe_ml.tables.infer.columns import Column

SAMPLE = 20
MOST_DAYS = 1000  # that a table spans

_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(19|20)\d\d"
_PACKED = rf"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_MONTH = (
    r"(jan|feb|f[eé]v|m[aä]r|a[pvb]r|ma[yi]|jun|jul|jui|aug|ao[uû]|ago|sep|o[ck]t|nov|d[eéi][cz])"
    r"[a-zäéû]{0,6}\.?"
)
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?("
    rf"{_YEAR}[-/._年] ?{_DAY}[-/._月] ?{_DAY}(?!\d)"
    rf"|{_DAY}[-/. ] ?{_DAY}[-/. ] ?{_YEAR}|{_DAY}/{_DAY}/\d\d\b|[0-3]\d\.[01]\d\.\d\d\b"
    rf"|{_PACKED}(\D|$)"
    rf"|({_YEAR}[- ])?({_DAY}(st|nd|rd|th|\.)?[- /]?(of |de )?{_MONTH}"
    rf"|{_MONTH}([- /]+\d{{1,4}}|\d\d(?=_\d)|{_YEAR}))(?![^\W_])"
    r"|(\d+ days?,? )?\d\d?:\d\d(:\d\d| ?[ap]m|$)|\d+ \w+ ago$)",
    re.IGNORECASE,
)
_DURATION = re.compile(r"(\d+([.,]\d+)? ?(ms|s|sec|m|min|h|d) ?)+")
# Seconds and milliseconds since 1970, and a spreadsheet's days since 1900: 2015 to 2040.
_CLOCKS, _DAYS = ((1.42e9, 2.21e9), (1.42e12, 2.21e12)), (42_005, 51_136)


def is_dated(column: Column) -> bool:
    if not column.levels:
        return False
    sample = column.levels[:: len(column.levels) // SAMPLE + 1]
    if not all(map(is_number, sample)):
        texts = list(map(spell, sample))
        return all(map(_DATE.match, texts)) and not all(map(_is_ratio, texts))
    if all(level % 100 == 0 or level % 64 == 0 for level in sample):  # sizes, and counts of steps
        return False
    packed = all(re.fullmatch(rf"{_PACKED}(\d{{4}}|\d{{6}})?(\.0)?", str(x)) for x in sample)
    least, most = min(sample), max(sample)
    # Whole days look like any other number of that size, such as a vocabulary's.
    days = any(x % 1 for x in sample) or (len(sample) > 3 and most - least < MOST_DAYS)
    clocks = (*_CLOCKS, _DAYS) if days else _CLOCKS
    return packed or any(low <= least and most < high for low, high in clocks)


def _is_ratio(text: str) -> bool:
    """Such as 80:20, which is no time of day."""
    parts = text.split(":")
    return all(map(str.isdecimal, parts)) and sum(map(int, parts)) == 100


def is_timed(column: Column) -> bool:
    """Whether it holds durations such as `5.3s`, too many and too uneven to have been set."""
    sample = list(map(spell, column.levels[:SAMPLE]))
    timed = len(sample) > 3 and not column.repeats and all(map(_DURATION.fullmatch, sample))
    return timed and any(re.search(r"[.,]|[a-z] ?\d|[1-46-9]m?s", text) for text in sample)
