"""Digests of what a function refers to: its helpers, closures, globals and bound arguments."""

import hashlib
import inspect
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any
from uuid import UUID

import numpy as np

from doe_ml.runners.user_code import with_local_imports
from doe_ml.secrets import without_keys
from doe_ml.store.assignments import ANY, assigned_parts
from doe_ml.store.ephemeral import LONGEST_PATH, Ephemera
from doe_ml.store.ownership import is_own, is_own_class
from doe_ml.store.parts import FITTED, is_array, is_generator, members, object_parts
from doe_ml.store.scope import computed_variables, imported_files, nested, variables
from doe_ml.store.seeds import generator_seed

MAX_DEPTH = 40
MOST_PARTS, MOST_LEVELS = 200, 4  # of a variable whose parts get a digest each
MOST_NAMES = 5000
_PLAIN = (NoneType, int, float, complex, bytes, range, slice, Enum, np.generic, datetime, UUID)
_COLLECTIONS = (list, tuple, set, frozenset, Mapping)
_CODE = (type, CodeType, ModuleType, partial, property, staticmethod, classmethod)
_NAME = re.compile(r"[\w./ -]{1,60}")  # a key that may be stored, and shown in a message


@dataclass(frozen=True)
class References:
    """By the name of each value that a function reaches, such as `helper` or `cfg.epochs`."""

    digests: dict[str, str]  # one that looks ephemeral has two: as it is, and without that part
    bulky: set[str]  # arrays and collections, of which trials may change a part and read the rest
    files: tuple[Path, ...]  # of the modules that are imported as it runs
    ephemera: Ephemera
    texts: set[str]  # that it holds, and that may name files


def references(
    function: Callable[..., Any],
    folder: Path,
    settings: Collection[str],
    levels: Iterable[str] = (),
) -> References:
    """What the code assigns to is left out; a key that it computes is taken to be a setting.

    A variable whose name it computes counts if its texts and the `levels` can spell that name.
    """
    exact = _Walk(function, str(folder), settings, {*levels})
    lasting = _Walk(function, str(folder), settings, exact.texts, exact).digests()
    digests = {
        name: " ".join(dict.fromkeys([digest, lasting.get(name, digest)]))
        for name, digest in exact.digests().items()
    }
    imported = dict(found for one in exact.functions for found in imported_files(one))
    files = with_local_imports(imported, *set(imported.values()))
    return References(digests, exact.bulky, files, Ephemera(exact.functions), exact.texts)


class _Walk:
    """Given the `exact` walk of the same function, it leaves out what is ephemeral."""

    def __init__(
        self,
        function: Callable[..., Any],
        folder: str,
        settings: Collection[str],
        texts: set[str],
        exact: "_Walk | None" = None,
    ) -> None:
        self._folder, self._settings, self._exact = folder, settings, exact
        self._lasting: Callable[[Any], Any] = (
            Ephemera(exact.functions).without if exact else lambda value: value
        )
        self.functions: list[FunctionType] = []  # the user's own
        self.bulky: set[str] = set()
        self.texts = texts
        self._found: dict[str, set[str]] = defaultdict(set)
        self._keys: dict[str, set[str]] = defaultdict(set)  # of the variables that were split
        self._arrays: set[str] = set()
        self._assigned: set[str] = set()
        self._known: dict[int, tuple[object, str]] = {}  # holding each keeps its id its own
        self._followed: dict[int, object] = {}
        self._inside: list[int] = []
        self._found["the function"].add(self._digest(function))
        for one in self.functions:  # which grows
            for name, value in computed_variables(one, self.texts):
                if name not in self._found:
                    self._refer(name, value)

    def digests(self) -> dict[str, str]:
        state = set(self._assigned)
        for owner in (name.removesuffix(ANY) for name in self._assigned if name.endswith(ANY)):
            state.update(owner + setting for setting in self._settings)
        found = {}
        for name, digests in self._found.items():
            keys = {key for key in self._keys.get(name, ()) if f"{name}.{key}" not in state}
            if name in self._arrays or state.isdisjoint(_owners(name)):
                found[name] = _hash(repr(sorted({*digests, *map(self._digest, keys - {FITTED})})))
        return found

    def _refer(self, name: str, value: Any, level: int = 0) -> None:
        if isinstance(value, dict) and not value and f"{name}.{ANY}" in self._assigned:
            return  # a table of results, which a call by hand may fill
        if self._exact and isinstance(value, str):
            value = without_keys(value, name.rpartition(".")[2])
        parts = None
        with suppress(Exception):  # as in `_digest`
            if level < MOST_LEVELS and len(self._found) < MOST_NAMES:
                parts = self._split(name, value)
            if parts is None and is_array(value):
                self._arrays.add(name)
            if parts or name in self._arrays or (isinstance(value, list | set | Mapping) and value):
                self.bulky.add(name)
        if parts is None:
            self._found[name].add(self._digest(value))
            return
        named = {k: str(k) for k in parts if isinstance(k, str | int) and _NAME.fullmatch(str(k))}
        rest = {key: part for key, part in parts.items() if key not in named}
        self._found[name].add(self._digest([type(value), rest]))
        self._keys[name].update(named.values())
        for key in sorted(named, key=str):
            self._refer(f"{name}.{key}", parts[key], level + 1)

    def _split(self, name: str, value: Any) -> dict[Any, Any] | None:
        """Its parts by key, so that a change to one leaves the others watched."""
        pandas = sys.modules.get("pandas")
        written_to = any(one.startswith(f"{name}.") for one in self._assigned)
        if pandas and isinstance(value, pandas.DataFrame) and written_to:
            return {None: value.index, **dict(value.items())}
        if _is_large(value) or value is os.environ:
            return None
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, list) and written_to:
            return dict(enumerate(value))
        if isinstance(value, (*_PLAIN, *_COLLECTIONS, *_CODE, str, PurePath)):
            return None
        wraps = inspect.isroutine(value) or (callable(value) and hasattr(value, "__wrapped__"))
        return None if wraps else object_parts(value) or None

    def _digest(self, value: Any) -> str:
        if isinstance(value, _PLAIN):
            return repr(self._lasting(value))
        if isinstance(value, str | PurePath):  # a study may be moved with its results
            if len(self.texts) < MOST_NAMES and len(str(value)) <= LONGEST_PATH:
                self.texts.add(str(value))
            return repr(str(self._lasting(value)).replace(self._folder, "."))
        if id(value) in self._known:
            return self._known[id(value)][1]
        if id(value) in self._inside or len(self._inside) > MAX_DEPTH:
            return "..."
        self._inside.append(id(value))
        try:
            large = _is_large(value)
            if large and self._exact:  # data hold nothing ephemeral, and are slow to read
                return self._exact._digest(value)
            digest = _hash(repr([type(value).__name__, *self._contents(value)]))
        except Exception:  # a proxy or a lazy object may raise anything when it is looked at
            return type(value).__name__
        finally:
            self._inside.pop()
        if large or not isinstance(value, _COLLECTIONS):
            self._known[id(value)] = value, digest
        return digest

    def _contents(self, value: Any) -> Iterator[object]:
        digest = self._digest
        if value is os.environ:
            return
        if is_generator(value):
            yield generator_seed(value)
        elif isinstance(value, Mapping):
            yield sorted((digest(key), digest(item)) for key, item in value.items())
        elif isinstance(value, set | frozenset):
            yield sorted(map(digest, value))
        elif isinstance(value, list | tuple):
            yield list(map(digest, self._lasting(value)))
        elif is_array(value):
            yield from self._array(value)
        elif isinstance(value, _CODE) or inspect.isroutine(value):
            yield from self._code(value)
        elif callable(value) and (inner := getattr(value, "__wrapped__", None)):
            yield digest(inner)
        elif is_own_class(kind := type(value)):
            yield digest(kind)
            self._follow(value, object_parts(value, learned=False), f"{kind.__name__}.")
        elif hasattr(value, "__dict__"):
            yield digest(object_parts(value, learned=False))
        else:  # a date, a decimal or another value that is written in C: as pickle would copy it
            state = (value.pattern, value.flags) if kind is re.Pattern else value.__reduce_ex__(4)
            yield digest([list(one) if isinstance(one, Iterator) else one for one in state])

    def _code(self, value: Any) -> Iterator[object]:
        digest = self._digest
        if isinstance(value, CodeType):
            yield value.co_code, value.co_names, *map(digest, value.co_consts)
        elif isinstance(value, partial):
            yield digest(value.func), sorted(value.keywords)
            bound = {f"argument {n}": item for n, item in enumerate(value.args, start=1)}
            self._follow(value, bound | value.keywords)
        elif isinstance(value, MethodType):
            yield digest(value.__func__), digest(value.__self__)
        elif isinstance(value, FunctionType) and is_own(value.__code__.co_filename):
            yield digest(value.__code__), digest(getattr(value, "__wrapped__", None))
            self.functions.append(value)
            outer = {*value.__globals__, *value.__code__.co_freevars}
            for code in nested(value.__code__):
                self._assigned.update(assigned_parts(code, outer - {*value.__code__.co_cellvars}))
            self._follow(value, dict(variables(value)))
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, type):
            yield value.__qualname__
            for one in filter(is_own_class, value.__mro__):
                self._follow(one, members(one), f"{one.__name__}.")
        elif isinstance(value, property | staticmethod | classmethod):
            yield digest(getattr(value, "fget", None) or getattr(value, "__func__", None))
        elif inner := getattr(value, "__wrapped__", None):
            yield digest(inner)
        else:  # a package's function, which may enclose settings, as optax's optimisers do
            yield getattr(value, "__qualname__", None)
            yield [digest(cell.cell_contents) for cell in getattr(value, "__closure__", None) or ()]

    def _array(self, value: Any) -> Iterator[object]:
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(value, pandas.DataFrame):
            yield self._digest([value.index, *value.items()])
            return
        if hasattr(value, "detach"):  # PyTorch's may be on a GPU, in a type that NumPy lacks
            value = value.detach().cpu()
            value = value.float() if "bfloat" in str(value.dtype) else value
        array = np.asarray(value)
        yield array.shape, str(array.dtype)
        if array.dtype.names:  # the padding between fields holds anything
            yield [self._digest(array[name]) for name in array.dtype.names]
        elif array.dtype.hasobject:
            yield self._digest(array.tolist())
        else:
            yield hashlib.sha256(np.ascontiguousarray(array).ravel().view("u1").data).digest()

    def _follow(self, owner: object, named: Mapping[str, Any], prefix: str = "") -> None:
        """Each variable gets a digest of its own, so that a message can name it."""
        if id(owner) not in self._followed:
            self._followed[id(owner)] = owner
            inside, self._inside = self._inside, [0] * len(self._inside)
            for name, value in named.items():
                self._refer(prefix + name, value)
            self._inside = inside


def _is_large(value: Any) -> bool:
    return is_array(value) or (isinstance(value, _COLLECTIONS) and len(value) > MOST_PARTS)


def _owners(name: str) -> Iterator[str]:
    """`a.b.c`, `a.b` and `a`."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
