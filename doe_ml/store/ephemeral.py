"""Values that only say when or where this process runs: clock readings, ids, new folders."""

import ast
import linecache
import os
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path, PurePath
from stat import S_IMODE, S_ISDIR
from types import FunctionType
from typing import Any
from uuid import UUID

LONGEST_PATH = 1000
SHORTEST_ID = 4
_DRAWS = ("uuid1", "uuid4", "token_hex", "token_urlsafe", "generate_id")
_STAMP = re.compile(r"\d[\d_:.T -]{4,}\d")
_FORMATS = ("%Y%m%d", "%y%m%d", "%d%m%Y", "%m%d%Y", "%m%d", "%d")
_RANDOM = re.compile(r"^tmp\w{8}|(?=[a-f]*\d)[\da-f]{8}")


class Ephemera:
    """Knows what will differ on the next start of the script that holds these functions."""

    def __init__(self, functions: Iterable[FunctionType]) -> None:
        scopes = {id(one.__globals__): one.__globals__ for one in functions}.values()
        ids = {str(scope[name]) for scope in scopes for name in _only(scope, _DRAWS, _is_draw)}
        ids.add(str(os.getpid()))
        # Python orders a set of texts anew in each process.
        self._unordered = [
            scope[n] for scope in scopes for n in _only(scope, ["set"], _lists_a_set)
        ]
        self._ids = sorted((one for one in ids if len(one) >= SHORTEST_ID), key=len, reverse=True)

    def without(self, value: object) -> object:
        """The value, with its ephemeral parts left out."""
        if isinstance(value, list | tuple) and any(value is one for one in self._unordered):
            return sorted(value, key=repr)
        if isinstance(value, int | float):
            return "<now>" if value == os.getpid() or _is_clock_reading(value) else value
        if isinstance(value, datetime):
            return "<now>" if _is_now(value) else value
        if not isinstance(value, str | PurePath | UUID) or len(text := str(value)) > LONGEST_PATH:
            return value
        for drawn in self._ids:
            text = text.replace(drawn, "<id>")
        parts = text.split("/")
        return "/".join(_lasting(one, "/".join(parts[:n])) for n, one in enumerate(parts, start=1))


def _only(
    scope: dict[str, Any], words: Iterable[str], fits: Callable[[ast.expr | None], bool]
) -> Iterator[str]:
    """The globals that the script or the notebook only ever sets to an expression that `fits`.

    The value is no guide: an id that was pasted in, to name a model, looks like a new one.
    Code without one of the `words` is not parsed.
    """
    cells = scope.get("_ih") or ["".join(linecache.getlines(scope.get("__file__") or ""))]
    bound, drawn = Counter[str](), Counter[str]()
    for cell in cells if any(word in cell for word in words for cell in cells) else ():
        with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            for node in ast.walk(ast.parse(cell)):
                match node:
                    case ast.Name(name, ast.Store()):
                        bound[name] += 1
                    case ast.Assign([ast.Name(name)], to) | ast.AnnAssign(ast.Name(name), _, to):
                        drawn[name] += fits(to)
    return (name for name in drawn if drawn[name] == bound[name] and name in scope)


def _is_draw(node: ast.expr | None) -> bool:
    """Whether an expression such as `f"run-{uuid4().hex[:8]}"` always holds a new random id."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in _DRAWS:
            return True
        case ast.Call(ast.Name("str" | "Path"), inner) | ast.JoinedStr(inner):
            return any(map(_is_draw, inner))
        case ast.Attribute(one) | ast.Subscript(one) | ast.FormattedValue(one):
            return _is_draw(one)
        case ast.BinOp(left, ast.Add() | ast.Div(), right):
            return _is_draw(left) or _is_draw(right)
    return False


def _lists_a_set(node: ast.expr | None) -> bool:
    """Whether it is like `list(set(columns) - {"y"})`."""
    match node:
        case ast.Call(ast.Name("list" | "tuple"), [inner]):
            return ast.unparse(inner).startswith(("set(", "frozenset("))
    return False


def _is_now(moment: datetime) -> bool:
    with suppress(ValueError, OverflowError):
        return _process_start() <= moment.timestamp() <= time.time()
    return False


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
