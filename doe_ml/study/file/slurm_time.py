"""Lengths of time as Slurm writes them, which sbatch(1) lists under --time."""

import math
import re

_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")


def slurm_seconds(text: str) -> float | None:
    """Read M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None is for any other text."""
    if text.upper() in ("UNLIMITED", "INFINITE", "-1"):
        return math.inf
    if not (found := _TIME.fullmatch(text)):
        return None
    days, parts = found[1], found[2].split(":")
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return int(days or 0) * 86400 + sum(int(n) * u for n, u in zip(parts, units, strict=False))


def limit_seconds(text: str) -> float:
    """The seconds that a time limit allows. Slurm rounds up to minutes, and 0 is no limit."""
    seconds = slurm_seconds(text) or math.inf
    return seconds if math.isinf(seconds) else math.ceil(seconds / 60) * 60
