"""Metrics from what a program prints. Memory stays bounded however much that is."""

import codecs
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from doe_ml.runners.command.steps import MAX_METRICS, BestStep, Values, improves
from doe_ml.study.splits import SPLIT_WORDS, split_of

MAX_LINE = 1_000_000  # characters; of a longer line, the end is read
LAST_LINES = 10
MAX_LABELS = 10  # of the objective; two already make it ambiguous

_LINE_END = re.compile(r"[\r\n\x08]+")  # progress bars redraw with \r or with backspaces
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = r"(?i:[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))"
# All of what looks like a figure, so that 0,93 or 45/50 is never taken for 0 or 45.
_FIGURE = r"[-+]?\.?\d(?:[\w%]|[.,:/+-](?=\d)|\.(?=e))*|(?i:[-+]?(?:nan|inf(?:inity)?|none|null))\b"
_READABLE = re.compile(rf"({_NUMBER})(?:%|s|ms)?")
_WRAPPER = r"(?:(?:tensor|array|Array|np\.float\d+)\(\[?|[\"'])?"
_SPLIT = "|".join(SPLIT_WORDS)
# `val loss:`, `[val]`, `Test set:`, `Train Epoch 3` or `phase=val`, but not `training is over`.
_LABEL = re.compile(
    rf"(?i)(?<![\w./@-])({_SPLIT})(?=(?: +(?:set|data|results?|metrics|avg|average|mean))*"
    r"(?: *[\])|:>,'\"-]| +epoch\b| +[^\W\d][\w./@-]* *[=:]))(?![\w./@-])(?!['\"]? *: *[-+.\d])"
)
_WORD_BEFORE = re.compile(r"(?<![^\s,;|(\[])([^\W\d][\w@-]*) +$")


@dataclass(frozen=True)
class Rule:
    """How to find one metric. Without a pattern it is found by its name."""

    pattern: re.Pattern[str] | None = None
    take: Literal["last", "max", "min"] | None = None  # by default, from the objective's step


class OutputReader:
    """Reads JSON lines, `name=value`, `name: value` and the rules' patterns, piece by piece.

    `train loss` and `val loss` are two metrics. `loss` stands for one only if there is no other.
    """

    def __init__(
        self,
        objective: str,
        rules: Mapping[str, Rule],
        ignored: Collection[str],
        mask: Callable[[str], str] = str,
    ) -> None:
        self._objective, self._mask = objective, mask
        self._values: Values = {}  # the most recently printed come last
        self._bare: dict[str, str] = {}  # the labelled names, each without its label
        self._steps: dict[str, BestStep] = {}  # for each name that may be the objective
        self._last_lines: deque[str] = deque(maxlen=LAST_LINES)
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

    @property
    def last_lines(self) -> str:
        """The end of the output, with its secrets masked before any line is cut."""
        return "\n".join(
            line[-200:] for line in self._mask("\n".join(self._last_lines)).split("\n")
        )

    @property
    def values(self) -> Values:
        """Each metric, at the step that the objective's rule chooses."""
        found = dict(self._values)
        meant = self.candidates(self._objective)
        if len(meant) == 1 and meant[0] in self._steps:
            own = {name: value for name, value in found.items() if self._take(name)}
            found = self._steps[meant[0]].values(found) | own
        for bare in set(self._bare.values()):
            meant = self.candidates(bare)
            if len(meant) == 1 and meant[0] in found:
                found[bare] = found[meant[0]]
            else:
                found.pop(bare, None)
        return found

    def candidates(self, name: str) -> list[str]:
        """The printed metrics that `name` may mean. Printed last without a label, it is itself."""
        found = [one for one in self._values if name in (one, self._bare.get(one))]
        return [name] if found[-1:] == [name] else found

    def _read(self, line: str) -> None:
        if line := line.rstrip():
            self._last_lines.append(line[-MAX_LINE // LAST_LINES :])
        # Where a name repeats on the line, its nth value belongs to the line's nth step.
        series: dict[str, list[float | str]] = {}
        for name, value in self._metrics(line):
            series.setdefault(name, []).append(value)
        for index in range(max(map(len, series.values()), default=0)):
            self._record({name: one[index] for name, one in series.items() if index < len(one)})

    def _metrics(self, line: str) -> Iterator[tuple[str, float | str]]:
        for name, pattern in self._patterns.items():
            for found in pattern.finditer(line):
                if (figure := found[found.lastindex or 0]) is not None:
                    yield name, _number(figure.strip())
        if "=" in line or ":" in line:
            for label, name, value in self._pairs(line):
                if name in self._ignored or f"{label} {name}" in self._ignored:
                    continue
                if label and not split_of(name):
                    self._bare[f"{label} {name}"] = name
                    name = f"{label} {name}"
                yield name, value

    def _pairs(self, line: str) -> Iterator[tuple[str, str, float | str]]:
        """Each label, name and value. A label such as `val` holds until the line's next one."""
        # A JSON object may follow a logger's prefix, or a progress bar on the same line.
        record: dict[str, Any] = {}
        if line.endswith("}") and (start := line.find("{")) >= 0:
            try:
                record, line = json.loads(line[start:], parse_int=float), line[:start]
            except (ValueError, RecursionError):
                record = {}
        line = line.replace("...", " ")
        pairs = list(self._pair.finditer(line))
        labels = deque(_LABEL.finditer(line) if pairs or record else ())
        label, labelled = "", []
        for pair in pairs:
            while labels and labels[0].start() <= pair.start():
                label = labels.popleft()[1]
            labelled.append((label, pair[1]))
        counts = Counter(labelled)
        for (own, name), pair in zip(labelled, pairs, strict=True):
            # Twice on a line, as in `top1 acc: 0.7 top5 acc: 0.9`, the word before labels it.
            before = line[max(pair.start() - 40, 0) : pair.start()]
            if counts[own, name] > 1 and (word := _WORD_BEFORE.search(before)):
                own = own if word[1] == own else f"{own} {word[1]}".lstrip()
            yield own, name, _number(pair[2])
        named = (v for v in record.values() if isinstance(v, str) and v.lower() in SPLIT_WORDS)
        label = next(named, labels[-1][1] if labels else label)
        for name, value in _flattened(record):
            yield label, name, value

    def _record(self, step: Values) -> None:
        for name in step.keys() - self._steps.keys():
            is_objective = self._objective in (name, self._bare.get(name))
            take = self._rules[self._objective].take
            if is_objective and take in ("max", "min") and len(self._steps) < MAX_LABELS:
                self._steps[name] = BestStep(name, take, self._values)
        for best in self._steps.values():
            best.see(step)
        for name, value in step.items():
            earlier = self._values.pop(name, None)
            better = earlier is None or improves(value, earlier, self._take(name))
            self._values[name] = value if better or earlier is None else earlier
            if len(self._values) > MAX_METRICS + len(self._rules):
                spare = (old for old in self._values if old not in self._rules)
                oldest = min(islice(spare, MAX_LABELS), key=self._has_rule)
                del self._values[oldest]
                self._bare.pop(oldest, None)

    def _has_rule(self, name: str) -> bool:
        return self._bare.get(name) in self._rules

    def _take(self, name: str) -> str | None:
        rule = self._rules.get(name) or self._rules.get(self._bare.get(name, name))
        return rule.take if rule else None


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
