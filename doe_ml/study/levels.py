"""Levels and settings: JSON values that keep their type from the file to the export."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Level: TypeAlias = Any
Settings: TypeAlias = Mapping[str, Level]
Names: TypeAlias = Sequence[str] | str

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def identity(value: Level | Settings) -> str:
    """Make a key that tells apart what Python's `==` does not: `true`, `1` and `1.0`."""
    return _encode(value)


def is_number(value: Level) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def spell(level: Level) -> str:
    """A level as a person would write it in a study file."""
    if isinstance(level, str):
        return level
    if isinstance(level, float):
        return f"{level:.6g}"
    return json.dumps(level, ensure_ascii=False)


def show(level: Level) -> str:
    """A level for the findings, which tell 1.0 from 1: to scikit-learn, all and one."""
    return "1.0" if isinstance(level, float) and level == 1 else spell(level)


def spell_settings(settings: Settings) -> str:
    return ", ".join(f"{name}={show(level)}" for name, level in settings.items())


def as_list(names: Names | None) -> list[str]:
    """List the names of a sequence or of comma-separated text, stripped and without blanks."""
    names = names.split(",") if isinstance(names, str) else () if names is None else names
    return [name for one in names if (name := str(one).strip())]
