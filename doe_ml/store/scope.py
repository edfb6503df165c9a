"""What a function takes from outside itself: variables, defaults and modules."""

import dis
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.util import find_spec, resolve_name
from itertools import pairwise
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from doe_ml.runners.user_code import module_files
from doe_ml.runners.watch.mentions import is_spelt
from doe_ml.secrets import names_a_secret
from doe_ml.store.assignments import COLLECTING, CONSTANTS, LOADS, LOOKUPS
from doe_ml.store.ownership import is_own
from doe_ml.store.parts import is_array

_OF_THE_MACHINE = re.compile(
    r"^(SLURM|PBS|LSB|SGE|CUDA|NCCL|MASTER|WANDB|MLFLOW|XDG|CONDA|PYTHON|DOE)|^(PATH|PWD)$"
    r"|(^|_)(HOME|USER|HOST(NAME)?|PORT|RANK|TE?MP(DIR)?|SCRATCH|CACHE|THREADS|JOBS?|RUN_?ID)(_|$)"
)


def variables(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Its defaults, and the outer variables that it reads, but not its counters and collectors."""
    code, scope = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            scope[name] = cell.cell_contents
    read, assigned = set(), set()
    attributes = {name for inner in nested(code) for name in inner.co_names}
    for inner in nested(code):
        for step, following in pairwise(dis.get_instructions(inner)):
            outer = "DEREF" not in step.opname or step.argval in code.co_freevars
            collects = following.opname in LOOKUPS and following.argval in COLLECTING
            if step.opname in LOADS and outer:
                value = scope.get(step.argval)  # a frame's `add` only reads it
                if not collects or isinstance(value, ModuleType) or is_array(value):
                    read.add(step.argval)
            enclosing = following.opname == "STORE_DEREF" and following.argval in code.co_freevars
            if (enclosing or following.opname == "STORE_GLOBAL") and not _is_override(step):
                assigned.add(following.argval)
    for name in sorted(read & scope.keys()):
        counter = name in assigned and isinstance(scope[name], Number | str | None)
        if not (counter or name.startswith("__")):
            yield from _through_modules(name, scope[name], attributes)
    yield from environment(code)
    for name in sorted(_imports(function) & sys.modules.keys()):
        yield from _through_modules(name, sys.modules[name], attributes)
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    for name, value in (defaults | (function.__kwdefaults__ or {})).items():
        yield f"{function.__name__}'s default {name}", value


def computed_variables(function: FunctionType, texts: Collection[str]) -> list[tuple[str, Any]]:
    """The variables that the texts spell, if it may look one up by name, as `globals()` does."""
    used = {name for inner in nested(function.__code__) for name in inner.co_names}
    steps = (step for inner in nested(function.__code__) for step in dis.get_instructions(inner))
    loaded = {step.argval for step in steps if step.opname in LOADS}  # unlike `model.eval()`
    own = loaded & {"globals", "eval"} or ("__name__" in loaded and "modules" in used)
    scopes = {"": function.__globals__} if own else {}
    by_name = used & {"getattr", "vars", "__dict__"}
    for name in sorted(loaded & function.__globals__.keys()) if by_name else ():
        module = function.__globals__[name]
        if isinstance(module, ModuleType) and is_own(vars(module).get("__file__") or "<frozen"):
            scopes[f"{name}."] = vars(module)
    names = (text for text in texts if scopes and " " not in text)  # a sentence names nothing
    pieces = {piece for text in names for piece in re.findall(r"\w+", text)}
    return [
        (owner + name, value)
        for owner, scope in scopes.items()
        for name, value in sorted(scope.items())
        if name[0] != "_" and is_spelt(name, pieces)  # a notebook keeps its outputs as `_1`
    ]


def imported_files(function: FunctionType) -> Iterator[tuple[Path, Path]]:
    """The user's modules that it imports as it runs, each with the folder it is found from.

    They are known by their files, since one run may have loaded them already and the next not.
    """
    for name in _imports(function):
        with suppress(ImportError, ValueError):
            spec = find_spec(name.partition(".")[0])  # for a top-level name, this runs no code
            places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else ()
            for root in (Path(place).parent for place in places if place and is_own(place)):
                yield from ((file, root) for file in module_files(name, [root]))


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _is_override(step: dis.Instruction) -> bool:
    """Whether it gives a constant such as `EPOCHS = 1`, which neither a counter nor a flag gets."""
    return step.opname in CONSTANTS and type(step.argval) in (int, float, str) and bool(step.argval)


def environment(code: CodeType) -> Iterator[tuple[str, str | None]]:
    """The variables that it looks up by name, unless they hold a secret or describe the machine."""
    for inner in nested(code):
        steps = [one for one in dis.get_instructions(inner) if one.argval != "get"]
        steps = [one for one in steps if one.opname not in ("PUSH_NULL", "EXTENDED_ARG")]
        for source, key, after in zip(steps, steps[1:], steps[2:], strict=False):
            name = key.argval if key.opname in CONSTANTS else None
            reads = source.argval in ("environ", "getenv") and after.opname != "STORE_SUBSCR"
            if reads and isinstance(name, str) and not _OF_THE_MACHINE.search(name):
                yield f"${name}", None if names_a_secret(name) else os.environ.get(name)


def _imports(function: FunctionType) -> set[str]:
    """The full names of the modules that it may import, apart from Python's own."""
    package, found = function.__globals__.get("__package__"), set[str]()
    for code in nested(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    module = resolve_name("." * level.argval + step.argval, package)
                    found |= {module, *(f"{module}.{name}" for name in names.argval or ())}
        if {"import_module", "__import__"}.intersection(code.co_names):
            texts = [text for text in code.co_consts if isinstance(text, str) and text[1:]]
            # A text that ends in `.` or `_` is the start of a name, as in f"models.{name}".
            starts = tuple(text for text in texts if text.endswith((".", "_")))
            found |= {*texts, *(name for name in list(sys.modules) if name.startswith(starts))}
    valid = (name for name in found if all(part.isidentifier() for part in name.split(".")))
    return {name for name in valid if name.partition(".")[0] not in sys.stdlib_module_names}


def _through_modules(name: str, value: Any, attributes: set[str]) -> Iterator[tuple[str, Any]]:
    """A variable; for a module of the user's, also those of its names that the code uses."""
    yield name, value
    if isinstance(value, ModuleType) and is_own(vars(value).get("__file__") or ""):
        for used in sorted(attributes & vars(value).keys()):
            yield from _through_modules(f"{name}.{used}", vars(value)[used], attributes - {used})
