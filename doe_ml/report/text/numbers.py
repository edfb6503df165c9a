"""How numbers are written."""

import math
from itertools import accumulate

from doe_ml.errors import listing


def figure(value: float | None, digits: int = 4) -> str:
    """Format a number to `digits` significant digits, or as a dash if there is none."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"


def to_precision(value: float, uncertainty: float | None, sign: str = "") -> str:
    """Format a value with as many decimals as show two digits of its uncertainty."""
    if not uncertainty or not 1e-7 < uncertainty < 1e9:
        return f"{value + 0.0:{sign}.6g}"
    decimals = max(1 - math.floor(math.log10(uncertainty)), 0)
    return f"{round(value, decimals) + 0.0:{sign}.{decimals}f}"


def plus_minus(value: float | None, low: float | None, high: float | None, sign: str = "+") -> str:
    """Format an estimate and its interval as `-0.80 ± 0.30`, or by its ends if it is lopsided."""
    if value is None:
        return "not estimable"
    if low is None or high is None or low == high:
        return f"{value + 0.0:{sign}.5g}"
    half = (high - low) / 2
    if abs(low + half - value) > 0.01 * half:
        near = min(value - low, high - value)
        ends = (to_precision(end, abs(end - value)) for end in (low, high))
        return f"{to_precision(value, near, sign)} ({' to '.join(ends)})"
    return f"{to_precision(value, half, sign)} ± {to_precision(half, half)}"


def between(low: float | None, high: float | None) -> str:
    """Format an interval that need not be symmetric, as `0.12 to 0.30`."""
    if low is None:
        return "-"
    if high is None:
        return f"{figure(low, 3)} or more"
    return f"{within(low, low, high)} to {within(high, low, high)}"


def within(value: float, low: float | None, high: float | None) -> str:
    """Format a value to the precision of its interval."""
    if value == 0 or low is None or high is None or high - low < 1e-7:
        return figure(value, 3)
    return to_precision(value, high - low)


def p_value(p: float | None) -> str:
    if p is None:
        return "-"
    return "<0.0001" if p < 1e-4 else f"{p:.2g}"


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:.1%}" if share < 0.0995 else f"{share:.0%}"


def joined(items: list[str], most: int = 12, room: int = 240) -> str:
    """Join items with `and`, ending in a count past `most` items or `room` characters."""
    lengths = accumulate(map(len, items))
    most = max(min(most, sum(length <= room for length in lengths)), 3)
    return listing(items, limit=most + 1)
