"""What the winner must meet besides being best: `require: ["latency <= 20"]`."""

import math
import re
from dataclasses import dataclass

import numpy as np

from doe_ml.study.domains import Floats

_COMPARISON = re.compile(r"(<=|>=|==|<|>)")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_ROUNDING = 1e-12  # a mean of values at the bound must count as at the bound


@dataclass(frozen=True)
class Requirement:
    """A metric must be at most, or at least, a bound."""

    text: str
    metric: str
    bound: float
    upper: bool
    strict: bool = False

    def slack(self, values: Floats) -> Floats:
        """Measure the room to the bound: negative if unmet, NaN if the metric is missing."""
        room = self.bound - values if self.upper else values - self.bound
        rounding = _ROUNDING * abs(self.bound) + np.finfo(float).tiny
        return room - rounding if self.strict else room + rounding


def parse_requirement(text: str) -> list[Requirement]:
    """Parse each bound, so `1 < size <= 9` gives two. Raises ValueError with advice."""
    parts = [part.strip() for part in _COMPARISON.split(text)]
    found: list[Requirement] = []
    for left, sign, right in zip(parts[:-1:2], parts[1::2], parts[2::2], strict=True):
        if _number(left) is not None:
            left, sign, right = right, _MIRRORED[sign], left
        if (bound := _number(right)) is None or _number(left) is not None or not left:
            found = []
            break
        sides = (True, False) if sign == "==" else (sign[0] == "<",)
        found += [Requirement(text, left, bound, upper, "=" not in sign) for upper in sides]
    if not found:
        raise ValueError(
            f'the requirement "{text[:80]}" must compare one metric with a number, as in '
            '"latency <= 20". List several one by one.'
        )
    return found


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
