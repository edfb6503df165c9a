"""The parts of an object that can bear on a result: its settings, and what it has learned."""

import inspect
import sys
from dataclasses import is_dataclass
from types import FunctionType
from typing import Any

from doe_ml.store.ownership import is_own_class, is_standard_class

FITTED = "fitted"  # the part that holds what an estimator has learned
_IN_MEMORY = ("numpy", "pandas", "polars", "pyarrow", "torch", "jax", "tensorflow")
_DISPLAYS = ("matplotlib", "plotly", "rich", "tqdm")  # trials draw on these, and read nothing back
_GENERATORS = ("Generator", "RandomState", "Random", "SystemRandom")  # their state is only noise


def is_array(value: Any) -> bool:
    """Whether it is an array, tensor or frame in memory. A lazy one would be costly to read."""
    kind = type(value)
    packages = (one.__module__ for one in kind.__mro__)
    return hasattr(kind, "__array__") and any(name.startswith(_IN_MEMORY) for name in packages)


def is_generator(value: Any) -> bool:
    return type(value).__name__ in _GENERATORS and not is_own_class(type(value))


def object_parts(value: Any, learned: bool = True) -> dict[str, Any]:
    """An object's attributes, without caches and handles, which differ between processes."""
    kind, torch = type(value), sys.modules.get("torch")
    if hasattr(kind, "get_params"):
        fitted = _learned(value) if learned else ()
        return _parameters(value) | ({FITTED: fitted} if fitted else {})
    if torch and isinstance(value, torch.nn.Module):
        common = {*vars(torch.nn.Module())}  # hooks, and the mode that `eval()` sets
        own, *layers = (
            {k: v for k, v in _attributes(one).items() if k not in common} | {"type": type(one)}
            for one in value.modules()
        )
        return own | {"layers": tuple(layers), "weights": tuple(value.state_dict().items())}
    return _attributes(value)


def members(owner: object) -> dict[str, Any]:
    """All attributes, without those that Python and its decorators add to a class."""
    slots = () if isinstance(owner, type) else getattr(owner, "__slots__", ())
    found = {name: getattr(owner, name, None) for name in slots}
    found |= getattr(owner, "__dict__", {})
    return {k: v for k, v in found.items() if not k.startswith("__") or isinstance(v, FunctionType)}


def _attributes(value: Any) -> dict[str, Any]:
    """Of a package's object: what is public, and what its constructor was given."""
    kind = type(value)
    if is_own_class(kind) or is_dataclass(kind) or kind.__name__.endswith("Namespace"):
        return members(value)
    if is_standard_class(kind) or is_generator(value):  # a logger, a lock, a file, a pool
        return {}
    if kind.__module__.partition(".")[0] in _DISPLAYS:
        return {}
    given = _constructor_names(kind)
    return {k: v for k, v in members(value).items() if k[0] != "_" or k[1:] in given}


def _constructor_names(kind: type) -> frozenset[str]:
    constructors = (inspect.unwrap(vars(one).get("__init__", len)) for one in kind.__mro__)
    codes = (one.__code__ for one in constructors if isinstance(one, FunctionType))
    return frozenset(n for c in codes for n in c.co_varnames[: c.co_argcount + c.co_kwonlyargcount])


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


def _learned(value: Any) -> tuple[Any, ...]:
    """The attributes that `fit` has set, also in the estimators within. None if it is unfitted."""
    if isinstance(value, list | tuple):
        return tuple(found for item in value for found in _learned(item))
    if isinstance(value, type) or not hasattr(value, "get_params"):
        return ()
    own = [item for name, item in vars(value).items() if name.endswith("_") and name[0] != "_"]
    return (*own, *_learned([*own, *value.get_params(deep=False).values()]))
