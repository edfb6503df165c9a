"""Digests of what a function refers to: its helpers, closures, globals and bound arguments.

The user's own functions, classes and modules are followed. Of an installed package's objects, only
the data that they hold counts, as the rest may differ from one process to the next.
"""

import dis
import hashlib
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

MAX_DEPTH = 40
_INSTALLED = ("site-packages", "dist-packages", "doe_ml")
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_LOOKUPS = ("LOAD_METHOD", "LOAD_ATTR")
_COLLECTING = ("append", "appendleft", "extend", "add", "put", "write", "writerow")
_PLAIN = (type(None), bool, int, float, complex, bytes, range, slice, Enum, np.generic)
_IN_MEMORY = ("numpy", "pandas", "polars", "pyarrow", "torch", "jax", "tensorflow")
_HOLDS_DATA = ("data", "dataset", "tensors", "targets", "indices", "indptr", "batch_size")


def reference_digests(function: Callable[..., Any], folder: Path) -> dict[str, str]:
    """Map each name that the function reaches to a digest of its value."""
    walk = _Walk(str(folder))
    walk.refer("the function", function)
    return {name: _hash("".join(sorted(found))) for name, found in walk.found.items()}


class _Walk:
    def __init__(self, folder: str) -> None:
        self.found: dict[str, set[str]] = defaultdict(set)
        self._folder = folder
        self._followed: dict[int, object] = {}  # holding each keeps its id its own
        self._inside: list[int] = []

    def refer(self, name: str, value: Any) -> None:
        self.found[name].add(self._digest(value))

    def _digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, str | PurePath):  # a study may be moved with its results
            return repr(str(value).replace(self._folder, "."))
        if id(value) in self._inside or len(self._inside) > MAX_DEPTH:
            return "..."
        self._inside.append(id(value))
        try:
            return _hash(repr([type(value).__name__, *self._parts(value)]))
        except Exception:  # a proxy or a lazy object may raise anything when it is looked at
            return type(value).__name__
        finally:
            self._inside.pop()

    def _parts(self, value: Any) -> Iterator[object]:
        digest = self._digest
        if isinstance(value, CodeType):
            yield value.co_code, value.co_names, *map(digest, value.co_consts)
        elif isinstance(value, Mapping) and value is not os.environ:
            yield sorted((digest(key), digest(item)) for key, item in value.items())
        elif isinstance(value, set | frozenset):
            yield sorted(map(digest, value))
        elif isinstance(value, list | tuple):
            yield list(map(digest, value))
        elif isinstance(value, partial):
            yield digest(value.func)
            bound = {f"argument {n}": item for n, item in enumerate(value.args, start=1)}
            self._follow(value, bound | value.keywords)
        elif isinstance(value, MethodType):
            yield digest(value.__func__), digest(value.__self__)
        elif isinstance(value, FunctionType) and _is_own(value.__code__.co_filename):
            yield digest(value.__code__), digest(getattr(value, "__wrapped__", None))
            self._follow(value, dict(_variables(value)))
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, type):
            yield value.__qualname__
            for one in filter(_is_own_class, value.__mro__):
                self._follow(one, _members(one, one.__name__))
        elif callable(value) and (inner := getattr(value, "__wrapped__", None)):
            yield digest(inner)
        elif isinstance(value, property | staticmethod | classmethod):
            yield digest(getattr(value, "fget", None) or getattr(value, "__func__", None))
        elif inspect.isroutine(value):
            yield getattr(value, "__qualname__", None)
        else:
            yield from self._contents(value)

    def _contents(self, value: Any) -> Iterator[object]:
        kind, pandas = type(value), sys.modules.get("pandas")
        if pandas and isinstance(value, pandas.DataFrame):
            yield self._digest([value.index, *value.items()])
        elif hasattr(kind, "__array__") and kind.__module__.startswith(_IN_MEMORY):
            tensor = hasattr(value, "detach")  # PyTorch's, which may be on a GPU
            array = np.asarray(value.detach().cpu().double() if tensor else value)
            yield array.shape, str(array.dtype)
            if array.dtype.hasobject:
                yield self._digest(array.tolist())
            else:
                yield hashlib.sha256(np.ascontiguousarray(array).ravel().view("u1").data).digest()
        elif hasattr(kind, "get_params"):  # an estimator's settings, and not what it has learned
            yield self._digest(value.get_params(deep=False)), self._digest(kind)
        elif _is_own_class(kind):
            yield self._digest(kind)
            self._follow(value, _members(value, kind.__name__))
        elif is_dataclass(value) or kind.__name__.endswith("Namespace"):
            yield self._digest(vars(value))
        else:
            yield self._digest({k: v for k, v in vars(value).items() if k in _HOLDS_DATA})

    def _follow(self, owner: object, variables: Mapping[str, Any]) -> None:
        """Each variable gets a digest of its own, so that a message can name it."""
        if id(owner) not in self._followed:
            self._followed[id(owner)] = owner
            inside, self._inside = self._inside, [0] * len(self._inside)
            for name, value in variables.items():
                self.refer(name, value)
            self._inside = inside


def _variables(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Its defaults, and the outer variables that it reads, but not those it only collects into."""
    code, scope = function.__code__, dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            scope[name] = cell.cell_contents
    read, assigned = set(), set()
    attributes = {name for inner in _nested(code) for name in inner.co_names}
    for inner in _nested(code):
        for step, following in pairwise(dis.get_instructions(inner)):
            outer = "DEREF" not in step.opname or step.argval in code.co_freevars
            collects = following.opname in _LOOKUPS and following.argval in _COLLECTING
            if step.opname in _LOADS and outer:
                if not collects or isinstance(scope.get(step.argval), ModuleType):
                    read.add(step.argval)
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF") and outer:
                assigned.add(step.argval)
    for name in sorted((read - assigned) & scope.keys()):
        if not name.startswith("__"):
            yield from _through_modules(name, scope[name], attributes)
    yield f"{function.__name__}'s defaults", (function.__defaults__, function.__kwdefaults__)


def _through_modules(name: str, value: Any, attributes: set[str]) -> Iterator[tuple[str, Any]]:
    """A variable; for a module of the user's, also those of its names that the code uses."""
    yield name, value
    if isinstance(value, ModuleType) and _is_own(vars(value).get("__file__") or ""):
        for used in sorted(attributes & vars(value).keys()):
            yield from _through_modules(f"{name}.{used}", vars(value)[used], attributes - {used})


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _members(owner: object, prefix: str) -> dict[str, Any]:
    """Attributes, without those that Python and its decorators add to a class."""
    slots = () if isinstance(owner, type) else getattr(owner, "__slots__", ())
    members = {name: getattr(owner, name, None) for name in slots} | dict(
        getattr(owner, "__dict__", {})
    )
    return {
        f"{prefix}.{name}": value
        for name, value in members.items()
        if not name.startswith("__") or isinstance(value, FunctionType)
    }


def _is_own(file: str) -> bool:
    library = file.startswith((str(Path(inspect.__file__).parent), "<frozen"))
    return not library and set(Path(file).parts).isdisjoint(_INSTALLED)


def _is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or bool(file and _is_own(file))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
