"""The parts of outer variables that a function writes to, as its instructions show."""

import dis
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator
from types import CodeType

from doe_ml.store.parts import FITTED

ANY = "*"  # a key that is only known when the code runs
COLLECTING = ("append", "appendleft", "extend", "add", "put", "write", "writerow")
LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
LOOKUPS = ("LOAD_METHOD", "LOAD_ATTR")
_UPDATING = ("update", "set_params", "setdefault")
_FITTING = ("fit", "partial_fit", "fit_transform", "fit_predict")
CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")


def assigned_parts(code: CodeType, outer: Collection[str]) -> Iterator[str]:
    """Dotted names: `cfg.lr` for `cfg["lr"] = x`, and `seen.*` for `seen[x] = y`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "COPY"]
    # The instructions of `a.b[c].d` all start at the same place in the source.
    chains = defaultdict(list)
    for index, step in enumerate(steps):
        if (at := step.positions) and at.col_offset is not None:
            chains[at.lineno, at.col_offset].append(index)
    stores = Counter(step.argval for step in steps if step.opname == "STORE_FAST")
    stores.update(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    aliases: dict[str, list[str]] = {}  # locals that only ever stand for one outer part
    for chain in chains.values():
        for first in chain:
            step = steps[first]
            if step.opname in LOADS and step.argval in outer:
                start = [step.argval]
            elif step.opname.startswith("LOAD_FAST") and step.argval in aliases:
                start = aliases[step.argval]
            else:
                continue
            path, last = yield from _along(code, steps, [n for n in chain if n >= first], start)
            if (after := steps[last + 1]).opname == "STORE_FAST" and stores[after.argval] == 1:
                aliases[after.argval] = path
            break


def _along(
    code: CodeType, steps: list[dis.Instruction], chain: list[int], path: list[str]
) -> Generator[str, None, tuple[list[str], int]]:
    """Yields what one expression writes to. Returns the part that it reaches, and at which step."""
    last = chain[0]
    for index in chain[1:]:
        step, before = steps[index], steps[index - 1]
        if (
            step.opname in ("STORE_ATTR", "STORE_SUBSCR")
            and step.positions == steps[last].positions
        ):
            yield ".".join(path)  # `+=` has loaded the same part already
        elif step.opname in LOOKUPS and step.argval in COLLECTING:
            yield ".".join(path)
        elif step.opname in LOOKUPS and step.argval in _FITTING:
            yield ".".join([*path, FITTED])
        elif step.opname in LOOKUPS and step.argval in _UPDATING:
            for key in ANY, *(key for n in chain for key in _keywords(code, steps[n])):
                yield ".".join([*path, key])
        elif step.opname in (*LOOKUPS, "STORE_ATTR"):
            path, last = [*path, step.argval], index
        elif step.opname.endswith("_SUBSCR") or step.argrepr == "[]":
            constant = before.opname in CONSTANTS and index == last + 2
            path, last = [*path, str(before.argval) if constant else ANY], index
        if last == index and step.opname.startswith(("STORE_", "DELETE_")):
            yield ".".join(path)
    return path, last


def _keywords(code: CodeType, step: dis.Instruction) -> list[str]:
    names = code.co_consts[step.arg or 0] if step.opname in ("KW_NAMES", "LOAD_CONST") else ()
    return [name for name in names if isinstance(name, str)] if isinstance(names, tuple) else []
