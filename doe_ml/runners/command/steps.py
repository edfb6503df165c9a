"""The step of a learning curve at which the objective was best, with the other metrics there."""

import math
import re
from collections.abc import Mapping
from typing import TypeAlias

from doe_ml.study.splits import split_of

Values: TypeAlias = dict[str, float | str]  # text where the figure cannot be read

MAX_METRICS = 500
ROUNDING = 0.01  # how far, relatively, two prints of one value may differ

_OF_TRAINING = re.compile(r"(?i)loss|epoch|step|iter|batch|grad|^lr$")


def improves(value: float | str, best: float | str | None, take: str | None) -> bool:
    """Whether `value` takes the place of `best`. Neither NaN nor text beats a number."""
    if take not in ("max", "min") or not isinstance(best, float) or math.isnan(best):
        return True
    return isinstance(value, float) and (value > best if take == "max" else value < best)


class BestStep:
    """Follows the lines of a program's output. Each print of the objective marks one step."""

    def __init__(self, objective: str, take: str, earlier: Mapping[str, float | str]) -> None:
        """`earlier` holds what was printed before the objective's first line."""
        self._objective, self._take = objective, take
        self._opening = set(earlier)
        self._since: Values = dict(earlier)  # the objective was last printed
        self._recurring: set[str] = set()
        self._before: Values = {}
        self._line: Values = {}
        self._after: Values = {}
        self._last: float | str | None = None
        self._last_is_best = self._last_is_summary = self._said_best = False

    def see(self, line: Values, says_best: bool = False) -> None:
        """Take a line's metrics. One that `says_best` may only repeat the best step's value."""
        if (value := line.get(self._objective)) is None:
            if len(self._since) < 2 * MAX_METRICS or line.keys() <= self._since.keys():
                self._since |= line
                if self._last_is_best:
                    self._after = line | self._after
            return
        if self._last is not None and len(self._recurring) < 2 * MAX_METRICS:
            self._recurring.update(self._since, line)
        best = self._line.get(self._objective)
        if says_best and not self._said_best and self._repeats_the_best(line):
            self._line = line | self._line
            if improves(value, best, self._take):
                self._line[self._objective] = value
            return
        self._last_is_summary = value in (best, self._last)
        self._last_is_best = improves(value, best, self._take)
        if self._last_is_best:
            self._before, self._line, self._after = self._since, line, {}
            self._said_best = says_best
        self._since, self._last = {}, value

    def values(self, last: Values) -> Values:
        """The metrics at the best step. One that is no part of the curve keeps its `last` value."""
        found: Values = {}
        for name in last:
            if name in self._line:
                source = self._line
            elif name not in self._recurring:
                source = last
            else:
                source = self._after if self._follows_the_objective(name) else self._before
            if name in source:
                found[name] = source[name]
        return found

    def _repeats_the_best(self, line: Values) -> bool:
        """Whether it has the best value again, perhaps with other digits, and is no whole step."""
        value, best = line[self._objective], self._line.get(self._objective)
        if isinstance(value, str) or not isinstance(best, float):
            return False
        whole_step = len(self._line) > 1 and self._line.keys() <= line.keys()
        is_new = improves(value, best, self._take) and self._before.keys() & self._since.keys()
        return not (whole_step or is_new) and math.isclose(value, best, rel_tol=ROUNDING)

    def _follows_the_objective(self, name: str) -> bool:
        """Whether a step prints it after the objective, by how the output starts and ends.

        Where neither end has it, its name decides: training comes before a step's evaluation.
        """
        if name in self._opening:
            return False
        if name in self._since or self._last_is_summary:
            return True
        split = split_of(name)
        return split != "train" if split else not _OF_TRAINING.search(name)
