"""A study's plain data, and the line that each part of it came from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from doe_ml.errors import StudyError

Location: TypeAlias = tuple[str | int, ...]

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # counted with every alias written out
MAX_DEPTH = 30


@dataclass(frozen=True)
class Source:
    path: Path | None = None
    lines: Mapping[Location, int] = field(default_factory=dict)
    unquoted: Mapping[Location, str] = field(default_factory=dict)  # each bare `off` or `no`

    def where(self, location: Location) -> str:
        """`study.yaml:7`, for the nearest enclosing part that the file has."""
        while location and location not in self.lines:
            location = location[:-1]
        return f"{self.path or 'study'}" + (f":{self.lines[location]}" if location else "")

    def error(self, location: Location, message: str) -> StudyError:
        return StudyError(f"{self.where(location)}: {message}")


class _DatesStayText(SafeConstructor):
    """YAML 1.2 has no dates, so the level 2024-01-01 is text."""


_DatesStayText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_source(path: Path) -> tuple[Any, Source]:
    """Read a YAML 1.2 file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise StudyError(
            f"{path}: cannot read the study ({error.strerror}). "
            "Check the path, or write a study with `doe init`."
        ) from None
    if len(content) > MAX_BYTES:
        raise StudyError(f"{path}: a study file may have at most {MAX_BYTES:,} bytes.")

    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesStayText
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(content)
        if root is None:
            raise StudyError(f"{path}: the file is empty. `doe init` writes a study to start from.")
        if yaml.version == (1, 1):
            raise StudyError(f"{path}:1: a study is YAML 1.2. Remove the %YAML line.")
        source = _source(root, path)
        return json_copy(yaml.constructor.construct_document(root), source), source
    except MarkedYAMLError as error:
        raise StudyError(_syntax_message(error, path)) from None
    except (YAMLError, ValueError) as error:
        problem = str(error).splitlines()[0]
        raise StudyError(f"{path}: not YAML ({problem}). Save it as UTF-8 text.") from None


def _syntax_message(error: MarkedYAMLError, path: Path) -> str:
    mark = error.problem_mark or error.context_mark
    problem = str(error.problem or error.context)
    if "depth" in problem:
        return f"{path}:{mark.line + 1}: the study is nested more than {MAX_DEPTH} deep."
    advice = "Check the indentation and brackets, and quote text that holds : or {."
    if "\\t" in problem:
        advice = "Indent with spaces, not tabs."
    opened = error.context_mark.line + 1 if error.context_mark else mark.line + 1
    since = f", in what opens on line {opened}" if opened != mark.line + 1 else ""
    return f"{path}:{mark.line + 1}: {problem}{since}. {advice}"


def _source(root: Node, path: Path) -> Source:
    """Walk the file with its aliases written out, which stops an alias bomb before it bursts."""
    lines: dict[Location, int] = {}
    unquoted: dict[Location, str] = {}
    waiting: list[tuple[Location, Node]] = [((), root)]
    while waiting:
        location, node = waiting.pop()
        if len(lines) > MAX_VALUES or len(location) > MAX_DEPTH:
            raise StudyError(
                f"{path}: with its aliases written out, the study has more than {MAX_VALUES:,} "
                f"values or is nested more than {MAX_DEPTH} deep. Use fewer aliases."
            )
        if isinstance(node, ScalarNode):
            if not node.style and node.value.lower() in ("off", "no"):
                unquoted[location] = node.value
        elif isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                lines[*location, index] = item.start_mark.line + 1
                waiting.append(((*location, index), item))
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                line = key.start_mark.line + 1
                if not isinstance(key, ScalarNode):
                    raise StudyError(
                        f"{path}:{line}: a key must be text. Quote text that holds {{."
                    )
                if (inner := (*location, key.value)) in lines:
                    raise StudyError(
                        f"{path}:{line}: the key {key.value} is repeated; it is on line "
                        f"{lines[inner]} too. Keep one of them."
                    )
                lines[inner] = line
                waiting.append((inner, value))
    return Source(path, lines, unquoted)


def json_copy(data: Any, source: Source) -> Any:
    """Copy data into JSON types alone, converting tuples and NumPy values."""
    seen = 0

    def convert(value: Any, location: Location) -> Any:
        nonlocal seen
        if (seen := seen + 1) > MAX_VALUES or len(location) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, nested {MAX_DEPTH} deep"
            raise source.error(location[:2], f"a study may have at most {limits}.")
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, Mapping):
            for key in value:
                if not isinstance(key, str):
                    raise source.error(location, f"the key {key!r} must be text. Put it in quotes.")
            return {key: convert(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            return [convert(item, (*location, index)) for index, item in enumerate(value)]
        if isinstance(value, float) and not math.isfinite(value):
            raise source.error(location, f"{dotted(location)} must be finite (got {value}).")
        if value is None or isinstance(value, str | int | float):
            return value
        raise source.error(
            location,
            f"{dotted(location)} is a {type(value).__name__}, which cannot be stored. "
            "Use a name for it, and look the name up in your function.",
        )

    return convert(data, ())


def dotted(location: Location) -> str:
    """Spell a location as `factors.lr.levels[2]`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".") or "the study"
