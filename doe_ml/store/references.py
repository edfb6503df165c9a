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
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from doe_ml.store.assignments import ANY, COLLECTING, LOADS, LOOKUPS, assigned_parts
from doe_ml.store.ephemeral import without_ephemera

MAX_DEPTH = 40
MOST_PARTS, MOST_LEVELS = 200, 4  # of a variable whose parts get a digest each
MOST_NAMES = 5000
_INSTALLED = ("site-packages", "dist-packages", "doe_ml")
_PLAIN = (type(None), bool, int, float, complex, bytes, range, slice, Enum, np.generic)
_IN_MEMORY = ("numpy", "pandas", "polars", "pyarrow", "torch", "jax", "tensorflow")
_HOLDS_DATA = ("data", "dataset", "tensors", "targets", "indices", "indptr", "batch_size")


def reference_digests(
    function: Callable[..., Any], folder: Path, settings: Collection[str]
) -> dict[str, str]:
    """Map each name that the function reaches to a digest of its value.

    A dictionary, namespace or estimator has one for each key, such as `cfg.epochs`. What the code
    assigns to has none; where it computes the key, that is taken to be one of the `settings`.
    A value that looks ephemeral has two, with a space between: as it is, and without that part.
    """
    walk = _Walk(str(folder), settings)
    walk.found["the function"].add(walk.digest(function))
    return walk.digests()


class _Walk:
    def __init__(self, folder: str, settings: Collection[str]) -> None:
        self.found: dict[str, set[str]] = defaultdict(set)
        self._ephemeral: dict[str, set[tuple[str, str]]] = defaultdict(set)  # exact, lasting
        self._folder, self._settings = folder, settings
        self._followed: dict[int, object] = {}  # holding each keeps its id its own
        self._inside: list[int] = []
        self._assigned: set[str] = set()
        self._keys: dict[str, set[str]] = defaultdict(set)  # of the variables that were split
        self._collections: set[str] = set()

    def digests(self) -> dict[str, str]:
        state = set(self._assigned)
        for owner, _, key in (name.rpartition(".") for name in self._assigned):
            if key == ANY:
                state.update(f"{owner}.{setting}" for setting in self._settings)
        tallies = {name for name in self._collections if self._assigns_within(name)}
        found = {}
        for name, digests in self.found.items():
            if state.isdisjoint(_owners(name)) and name not in tallies:
                keys = {key for key in self._keys.get(name, ()) if f"{name}.{key}" not in state}
                forms = zip(*self._ephemeral[name], strict=True) if self._ephemeral[name] else [()]
                found[name] = " ".join(_hash(repr(sorted({*digests, *keys, *f}))) for f in forms)
        return found

    def _assigns_within(self, name: str) -> bool:
        """Whether the code writes to a part of it that has no digest of its own."""
        if name in self._keys:
            return any(one.startswith(f"{name}.{ANY}") for one in self._assigned)
        return any(one.startswith(f"{name}.") for one in self._assigned)

    def _refer(self, name: str, value: Any, level: int = 0) -> None:
        if isinstance(value, list | set | Mapping):
            self._collections.add(name)
        parts: dict[Any, Any] = {}
        if level < MOST_LEVELS and len(self.found) < MOST_NAMES:
            with suppress(Exception):  # as in `digest`
                parts = self._split(name, value)
        if not parts and name not in self._keys:
            exact, lasting = self.digest(value), without_ephemera(value)
            if lasting is value or (other := self.digest(lasting)) == exact:
                self.found[name].add(exact)
            else:
                self.found.setdefault(name, set())
                self._ephemeral[name].add((exact, other))
            return
        named = {k for k in parts if isinstance(k, str) and k.isidentifier()}
        rest = {key: part for key, part in parts.items() if key not in named}
        self.found[name].add(self.digest([type(value), rest]))
        self._keys[name] |= named
        for key in sorted(named):
            self._refer(f"{name}.{key}", parts[key], level + 1)

    def _split(self, name: str, value: Any) -> dict[Any, Any]:
        """Its parts by key, if it has few. Then the name is entered in `_keys`, even with none."""
        kind, pandas = type(value), sys.modules.get("pandas")
        if isinstance(value, Mapping) and value is not os.environ and len(value) <= MOST_PARTS:
            parts = dict(value)
        elif hasattr(kind, "get_params"):
            parts = _parameters(value)
        elif is_dataclass(kind) or kind.__name__.endswith("Namespace"):
            parts = _members(value)
        elif pandas and isinstance(value, pandas.DataFrame) and self._assigns_within(name):
            parts = {None: value.index, **dict(value.items())}
        elif _is_own_class(kind) and not isinstance(
            value, (*_PLAIN, str, list, tuple, set, Mapping)
        ):
            parts = {} if callable(value) else _members(value)
            if not parts:
                return {}
        else:
            return {}
        self._keys[name] |= set()
        return parts

    def digest(self, value: Any) -> str:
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
        digest = self.digest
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
            outer = {*value.__globals__, *value.__code__.co_freevars}
            for code in _nested(value.__code__):
                self._assigned.update(assigned_parts(code, outer - {*value.__code__.co_cellvars}))
            self._follow(value, dict(_variables(value)))
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, type):
            yield value.__qualname__
            for one in filter(_is_own_class, value.__mro__):
                self._follow(one, _members(one, f"{one.__name__}."))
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
            yield self.digest([value.index, *value.items()])
        elif hasattr(kind, "__array__") and kind.__module__.startswith(_IN_MEMORY):
            tensor = hasattr(value, "detach")  # PyTorch's, which may be on a GPU
            array = np.asarray(value.detach().cpu().double() if tensor else value)
            yield array.shape, str(array.dtype)
            if array.dtype.hasobject:
                yield self.digest(array.tolist())
            else:
                yield hashlib.sha256(np.ascontiguousarray(array).ravel().view("u1").data).digest()
        elif hasattr(kind, "get_params"):  # an estimator's settings, and not what it has learned
            yield self.digest(value.get_params(deep=False)), self.digest(kind)
        elif hasattr(kind, "get_n_splits") and not _is_own_class(kind):  # a splitter has no state
            yield self.digest(vars(value))
        elif _is_own_class(kind):
            yield self.digest(kind)
            self._follow(value, _members(value, f"{kind.__name__}."))
        elif is_dataclass(value) or kind.__name__.endswith("Namespace"):
            yield self.digest(vars(value))
        else:
            yield self.digest({k: v for k, v in vars(value).items() if k in _HOLDS_DATA})

    def _follow(self, owner: object, variables: Mapping[str, Any]) -> None:
        """Each variable gets a digest of its own, so that a message can name it."""
        if id(owner) not in self._followed:
            self._followed[id(owner)] = owner
            inside, self._inside = self._inside, [0] * len(self._inside)
            for name, value in variables.items():
                self._refer(name, value)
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
            collects = following.opname in LOOKUPS and following.argval in COLLECTING
            if step.opname in LOADS and outer:
                if not collects or isinstance(scope.get(step.argval), ModuleType):
                    read.add(step.argval)
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF") and outer:
                assigned.add(step.argval)
    for name in sorted((read - assigned) & scope.keys()):
        if not name.startswith("__"):
            yield from _through_modules(name, scope[name], attributes)
    yield from _imported(function, attributes)
    positional = reversed(code.co_varnames[: code.co_argcount])
    defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
    for name, value in (defaults | (function.__kwdefaults__ or {})).items():
        yield f"{function.__name__}'s default {name}", value


def _imported(function: FunctionType, attributes: set[str]) -> Iterator[tuple[str, Any]]:
    """What it imports from modules that are loaded already. Trials are seen to read the others."""
    package = function.__globals__.get("__package__") or ""
    for code in _nested(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" and step.argval not in sys.stdlib_module_names:
                for name in {
                    step.argval,
                    f"{package}.{step.argval}".strip("."),
                } & sys.modules.keys():
                    yield from _through_modules(name, sys.modules[name], attributes)


def _parameters(estimator: Any) -> dict[str, Any]:
    """Its settings at any depth, each once: an inner estimator stands only for its class."""
    found = estimator.get_params(deep=True)
    listed = {
        id(value) for name, value in found.items() if any(k.startswith(f"{name}__") for k in found)
    }

    def outline(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [outline(item) for item in value]
        return type(value) if id(value) in listed else value

    return {name: outline(value) for name, value in found.items()}


def _owners(name: str) -> Iterator[str]:
    """`a.b.c`, `a.b` and `a`."""
    while name:
        yield name
        name = name.rpartition(".")[0]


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


def _members(owner: object, prefix: str = "") -> dict[str, Any]:
    """Attributes, without those that Python and its decorators add to a class."""
    slots = () if isinstance(owner, type) else getattr(owner, "__slots__", ())
    members = {name: getattr(owner, name, None) for name in slots} | dict(
        getattr(owner, "__dict__", {})
    )
    return {
        prefix + name: value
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
