"""Metrics from what a program prints. Memory stays bounded however much that is."""

import codecs
import json
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from doe_ml.runners.command.labels import COUNTER, Labeller, Name
from doe_ml.runners.command.steps import MAX_METRICS, BestStep, Values, improves
from doe_ml.study.splits import SPLIT_WORDS, split_of, without_split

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
_BEST = re.compile(r"(?i)\bbest\b")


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
        self._labelled: dict[str, Name] = {}
        self._labeller = Labeller()
        self._in_curve: set[str] = set()  # wanted names last printed beside an epoch or a step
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
        self.scores = 0  # how many lines have given the objective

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
            rivals = self._steps.keys() - meant
            own = {k: v for k, v in found.items() if self._take(k) and k not in rivals}
            found = self._steps[meant[0]].values(found) | own
        bare = {one.bare for one in self._labelled.values()}
        for name in sorted(bare | self._rules.keys()):
            meant = self.candidates(name)
            if len(meant) != 1 or meant[0] not in found:
                found.pop(name, None)
            elif meant[0] != name:
                found[name] = found[meant[0]]
        for name, one in self._labelled.items():
            # The word before a name that has no rival may be any word of a sentence.
            if not one.split and name not in self._rules and self.candidates(one.bare) == [name]:
                found.pop(name, None)
        return found

    def candidates(self, name: str) -> list[str]:
        """The printed metrics that `name` may mean."""
        if name in self._values and (split_of(name) or name in self._labelled):
            return [name]
        found = [one for one in self._values if self._may_mean(name, one)]
        found = [one for one in found if not self._repeats(one, found)] or found
        if name in found:
            closing = name not in self._in_curve and self._take(name) not in ("max", "min")
            return [name] if closing and found[-1] == name else found
        if any(map(split_of, found)):  # then `val_acc` is a rival of `test acc`
            return [one for one in self._values if one in found or without_split(one) == name]
        return found

    def _repeats(self, printed: str, others: Collection[str]) -> bool:
        """Whether it is a remark on a checkpoint, beside the same metric without that remark."""
        one = self._labelled.get(printed)
        return bool(one and one.aside and str(one._replace(kind="")) in others)

    def _may_mean(self, name: str, printed: str) -> bool:
        labelled = self._labelled.get(printed)
        return name == printed or (labelled is not None and labelled.answers_to(name))

    def _read(self, line: str) -> None:
        if line := line.rstrip():
            self._last_lines.append(line[-MAX_LINE // LAST_LINES :])
        # Where a name repeats on the line, its nth value belongs to the line's nth step.
        series: dict[str, list[float | str]] = {}
        for name, value in self._metrics(line):
            series.setdefault(name, []).append(value)
        if not series:
            self._labeller.see_text(line)
            return
        if wanted := series.keys() & self._rules.keys():
            self._in_curve = (
                self._in_curve | wanted if COUNTER.search(line) else self._in_curve - wanted
            )
        self.scores += any(self._may_mean(self._objective, name) for name in series)
        says_best = bool(self._steps and _BEST.search(line))
        for index in range(max(map(len, series.values()))):
            step = {name: one[index] for name, one in series.items() if index < len(one)}
            self._record(step, says_best)

    def _metrics(self, line: str) -> Iterator[tuple[str, float | str]]:
        for name, pattern in self._patterns.items():
            for found in pattern.finditer(line):
                if (figure := found[found.lastindex or 0]) is not None:
                    yield name, _number(figure.strip())
        if "=" in line or ":" in line:
            for parts, value in self._pairs(line):
                name = str(parts)
                if parts.bare not in self._ignored and name not in self._ignored:
                    if name != parts.bare:
                        self._labelled[name] = parts
                    yield name, value

    def _pairs(self, line: str) -> Iterator[tuple[Name, float | str]]:
        # A JSON object may follow a logger's prefix, or a progress bar on the same line.
        record: dict[str, Any] = {}
        if line.endswith("}") and (start := line.find("{")) >= 0:
            try:
                record, line = json.loads(line[start:], parse_int=float), line[:start]
            except (ValueError, RecursionError):
                record = {}
        line = line.replace("...", " ")
        if pairs := list(self._pair.finditer(line)):
            for name, pair in zip(self._labeller.names(line, pairs), pairs, strict=True):
                yield name, _number(pair[2])
        if record:
            named = (v for v in record.values() if isinstance(v, str) and v.lower() in SPLIT_WORDS)
            label = next(named, self._labeller.record_label(line))
            for key, value in _flattened(record):
                yield Name("" if split_of(key) else label, "", key), value

    def _record(self, step: Values, says_best: bool) -> None:
        for name in step.keys() - self._steps.keys():
            is_objective = self._may_mean(self._objective, name)
            take = self._rules[self._objective].take
            if is_objective and take in ("max", "min") and len(self._steps) < MAX_LABELS:
                self._steps[name] = BestStep(name, take, self._values)
        for best in self._steps.values():
            best.see(step, says_best)
        for name, value in step.items():
            earlier = self._values.pop(name, None)
            better = earlier is None or improves(value, earlier, self._take(name))
            self._values[name] = value if better or earlier is None else earlier
            if len(self._values) > MAX_METRICS + len(self._rules):
                spare = (old for old in self._values if old not in self._rules)
                oldest = min(islice(spare, MAX_LABELS), key=self._has_rule)
                del self._values[oldest]
                self._labelled.pop(oldest, None)

    def _has_rule(self, name: str) -> bool:
        return any(self._may_mean(wanted, name) for wanted in self._rules)

    def _take(self, name: str) -> str | None:
        if name in self._rules and self._rules[name].take:
            return self._rules[name].take
        takes = (rule.take for one, rule in self._rules.items() if self._may_mean(one, name))
        return next(filter(None, takes), None)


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
