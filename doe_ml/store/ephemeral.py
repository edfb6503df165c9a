"""Values that only say when or where this process runs: clock readings and fresh run folders."""

import os
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PurePath
from stat import S_IMODE, S_ISDIR

LONGEST_PATH = 1000
_STAMP = re.compile(r"\d[\d_:.T -]{4,}\d")
_FORMATS = ("%Y%m%d", "%y%m%d", "%d%m%Y", "%m%d%Y", "%m%d", "%d")
_RANDOM = re.compile(r"^tmp\w{8}|(?=[a-f]*\d)[\da-f]{8}")


def without_ephemera(value: object) -> object:
    """The value, with whatever in it will differ on the next start of the same script left out."""
    if isinstance(value, int | float):
        return "<now>" if _is_clock_reading(value) else value
    if not isinstance(value, str | PurePath) or len(text := str(value)) > LONGEST_PATH:
        return value
    parts = text.split("/")
    return "/".join(_lasting(part, "/".join(parts[:n])) for n, part in enumerate(parts, start=1))


def _lasting(name: str, path: str) -> str:
    """One part of a path. Only a folder that is in use may be known by a mere date."""
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        if S_ISDIR(status.st_mode) and status.st_ctime >= _process_start():
            private = S_IMODE(status.st_mode) == 0o700  # as `mkdtemp` makes it
            if _RANDOM.search(name) or (private and re.search(r"[a-z\d_]{8}$", name)):
                return "<folder>"
            name = name.replace(
                time.strftime("%Y-%m-%d"), "<today>", len(re.findall(r"\d", name)) == 8
            )
    return _STAMP.sub(lambda found: "<now>" if _spells_now(found[0]) else found[0], name)


def _is_clock_reading(number: float) -> bool:
    start, now = _process_start(), time.time()
    if any(start * unit <= number <= now * unit for unit in (1, 1e3, 1e9)):
        return True
    # A monotonic clock may count from the boot, so a round number is more likely a setting.
    age, uptime = now - start, time.perf_counter()
    ragged = isinstance(number, float) and round(number, 4) != number
    return (ragged and max(uptime - age, 10) <= number <= uptime) or (
        number > 1e10 and (uptime - age) * 1e9 <= number <= uptime * 1e9
    )


def _spells_now(text: str) -> bool:
    """Whether it holds a time, to the minute or better, at which this process was running."""
    groups = re.findall(r"\d+", text)
    if any(len(group) >= 10 and _is_clock_reading(int(group[:19])) for group in groups):
        return True
    tails = ["".join(groups[n:]) for n in range(min(len(groups), 3))]
    return any(
        tail[:size] in _minutes(int(time.time() // 60)) for tail in tails for size in (6, 8, 10, 12)
    )


@cache
def _minutes(last: int) -> frozenset[str]:
    """The digits of each minute since the process began, at most a week's, in the usual orders."""
    minutes = range(max(int(_process_start() // 60), last - 7 * 24 * 60), last + 1)
    times = [datetime.fromtimestamp(60 * one, zone) for one in minutes for zone in (None, UTC)]
    return frozenset(one.strftime(f"{form}%H%M") for one in times for form in _FORMATS)


@cache
def _process_start() -> float:
    """In seconds since the epoch, rounded down. Where the system does not say, an hour ago."""
    age = 3600.0
    with suppress(OSError, AttributeError):
        ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.time() - age - 1
