"""Dictionaries in cells, as Python or JSON prints them. They are parsed, and never executed."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from typing import Any

MAX_CHARACTERS = 1_000_000

_WORDS = {"nan": math.nan, "inf": math.inf, "true": True, "false": False, "null": None}
_NUMPY_SCALAR = re.compile(r"(np|numpy)\.(float\d+|u?int\d+|str_|bool_?)")
# Text in quotes, which must stay as it is, or an object such as <function relu at 0x7f>.
_TEXT_OR_OBJECT = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|<(?:[^<>]|<[^<>]*>)*>""")


def read_mapping(cell: object) -> dict[str, Any] | None:
    """The dictionary that a cell holds or spells, if any. Other objects in it become text."""
    if isinstance(cell, dict):
        return cell
    if not isinstance(cell, str) or not cell.startswith("{") or len(cell) > MAX_CHARACTERS:
        return None
    cell = cell.replace("\xa0", " ")  # as copied from a web page; Python would have escaped it
    with suppress(ValueError, RecursionError):
        # Most cells are JSON but for their quotes, and its parser is many times faster.
        return dict(json.loads(cell if '"' in cell or "\\" in cell else cell.replace("'", '"')))
    if "<" in cell:
        cell = _TEXT_OR_OBJECT.sub(lambda found: found[1] or repr(found[0]), cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = _value(ast.parse(cell, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return found if isinstance(found, dict) else None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if value is not Ellipsis:
            return value
        case ast.Dict(keys, values):
            return {
                str(key and _value(key)): _value(x) for key, x in zip(keys, values, strict=True)
            }
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value, items))
        case ast.Name(word) if word.lower() in _WORDS:
            return _WORDS[word.lower()]
        case ast.UnaryOp(ast.USub(), operand) if isinstance(number := _value(operand), int | float):
            return -number
        case ast.Call(kind, [scalar]) if _NUMPY_SCALAR.fullmatch(ast.unparse(kind)):
            return _value(scalar)
        case ast.Attribute(ast.Name("np"), "True_" | "False_" as word):
            return word == "True_"
    return ast.unparse(node)
