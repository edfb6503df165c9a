"""Metrics from what a program prints. Memory stays bounded however much that is."""

import codecs
import json
import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

MAX_LINE = 1_000_000  # characters; of a longer line, the end is read
MAX_METRICS = 500  # beyond this, the names that were printed longest ago are forgotten
LAST_LINES = 10

_LINE_END = re.compile(r"[\r\n\x08]+")  # progress bars redraw with \r or with backspaces
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = r"(?i:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))"
# All of what looks like a figure, so that 0,93 or 45/50 is never taken for 0 or 45.
_FIGURE = r"[-+]?\.?\d(?:[\w%]|[.,:/+-](?=\d)|\.(?=e))*|(?i:[-+]?(?:nan|inf(?:inity)?|none|null))\b"
_READABLE = re.compile(rf"({_NUMBER})(?:%|s|ms)?")
_WRAPPER = r"(?:(?:tensor|array|Array|np\.float\d+)\(\[?|[\"'])?"


@dataclass(frozen=True)
class Rule:
    """How to find one metric. Without a pattern it is found by its name."""

    pattern: re.Pattern[str] | None = None
    take: Literal["last", "max", "min"] = "last"


class OutputReader:
    """Reads JSON lines, `name=value`, `name: value` and the rules' patterns, piece by piece."""

    def __init__(self, objective: str, rules: Mapping[str, Rule], ignored: Collection[str]) -> None:
        self.values: dict[str, float | str] = {}  # text where the figure cannot be read
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        self._rules = {objective: Rule(), **rules}
        self._patterns = {name: rule.pattern for name, rule in rules.items() if rule.pattern}
        self._ignored = {*ignored, *self._patterns}
        wanted = "|".join(map(re.escape, self._rules))  # these may hold spaces
        self._pair = re.compile(
            rf"(?<![\w./@-])({wanted}|[^\W\d][\w./@-]*+)"
            rf"[\"']?[ \t]*+[=:][ \t]*+{_WRAPPER}({_FIGURE})"
        )
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""

    def feed(self, piece: bytes) -> None:
        *lines, unfinished = _LINE_END.split(self._decoder.decode(piece))
        if lines:
            lines[0], self._unfinished = self._unfinished + lines[0], ""
        self._unfinished = (self._unfinished + unfinished)[-MAX_LINE:]
        for line in lines:
            self._read(_TERMINAL_CODE.sub("", line) if "\x1b" in line else line)

    def close(self) -> None:
        self.feed(b"\n")

    def _read(self, line: str) -> None:
        if line := line.rstrip():
            self.last_lines.append(line[-200:])
        for name, pattern in self._patterns.items():
            for found in pattern.finditer(line):
                if (figure := found[found.lastindex or 0]) is not None:
                    self._record(name, _number(figure.strip()))
        if "=" in line or ":" in line:
            for name, value in self._pairs(line):
                if name not in self._ignored:
                    self._record(name, value)

    def _pairs(self, line: str) -> Iterator[tuple[str, float | str]]:
        # A JSON object may follow a logger's prefix, or a progress bar on the same line.
        record: dict[str, Any] = {}
        if line.endswith("}") and (start := line.find("{")) >= 0:
            try:
                record, line = json.loads(line[start:], parse_int=float), line[:start]
            except (ValueError, RecursionError):
                record = {}
        for name, figure in self._pair.findall(line.replace("...", " ")):
            yield name, _number(figure)
        yield from _flattened(record)

    def _record(self, name: str, value: float | str) -> None:
        earlier = self.values.pop(name, None)
        take = self._rules[name].take if name in self._rules else "last"
        if take != "last" and isinstance(earlier, float) and not math.isnan(earlier):
            # With `earlier` first, NaN never wins a comparison.
            best = max if take == "max" else min
            value = best(earlier, value) if isinstance(value, float) else earlier
        self.values[name] = value
        if len(self.values) > MAX_METRICS + len(self._rules):
            del self.values[next(old for old in self.values if old not in self._rules)]


def _number(figure: str) -> float | str:
    readable = _READABLE.fullmatch(figure)
    return float(readable[1]) if readable else figure


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float | str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, float):
            yield prefix + key, value
        else:
            yield prefix + key, _number(value if isinstance(value, str) else json.dumps(value))
