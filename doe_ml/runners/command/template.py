"""A command line with placeholders. It is split before values go in, and no shell sees them."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from doe_ml.study.levels import Level, Settings

_PLACEHOLDER = r"""\{(?P<name>[^\s{}:,"'$][^{}:,"']*)(?::(?P<form>[^{}]*))?\}"""
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_SHELL_SYNTAX = re.compile(r"&&|\|\||(?<!\S)[0-9]?[<>|&]+|;(?!\S)|\$[(\w]+|`")
_ASSIGNMENT = re.compile(r"[^-=][^=]*=")
_OPTION = re.compile(r"--?[A-Za-z][^=]*")


@dataclass(frozen=True)
class Placeholder:
    """`{lr}`; `{amp:flag}` or `{amp:--use-amp}` for a switch; `{widths:each}` to spread a list."""

    name: str
    form: str = ""

    @property
    def flag(self) -> str | None:
        if self.form == "flag":
            return f"--{self.name}"
        return self.form if self.form.startswith("-") else None


@dataclass(frozen=True)
class Argument:
    parts: tuple[str | Placeholder, ...]

    @property
    def placeholders(self) -> list[Placeholder]:
        return [part for part in self.parts if isinstance(part, Placeholder)]

    @property
    def opening(self) -> str:
        """The text before the first placeholder."""
        return self.parts[0] if self.parts and isinstance(self.parts[0], str) else ""

    def fill(self, values: Settings) -> list[str] | None:
        """The words that this becomes; None if it carries only factors that are absent."""
        placeholders = self.placeholders
        if placeholders and (flag := placeholders[0].flag):
            return [flag] if values.get(placeholders[0].name) else []
        if placeholders and not any(p.name in values for p in placeholders):
            return None
        if placeholders and placeholders[0].form == "each":
            level = values[placeholders[0].name]
            return [as_word(item) for item in (level if isinstance(level, list) else [level])]
        words = (p if isinstance(p, str) else as_word(values.get(p.name, "")) for p in self.parts)
        return ["".join(words)]


def split_line(line: str) -> list[str]:
    """Split as a shell would. Raises ValueError where only a shell could do what is written."""
    line = line.replace("\\\n", " ")
    try:
        words = shlex.split(line)
    except ValueError:
        raise ValueError("has a quotation mark that is never closed.") from None
    if found := _SHELL_SYNTAX.search(_QUOTED.sub("_", line)):
        raise ValueError(
            f"holds {found[0]}, but no shell runs it. Put the line in a script and run that, "
            f"or quote {found[0]} to pass it as text."
        )
    if words and re.match(r"\w+=", words[0]):
        raise ValueError(f"starts with {words[0]}, but no shell runs it. Set it under `env`.")
    return words


def parse_argument(word: str) -> Argument:
    """Split a word at its placeholders. Braces with no name, or doubled, are text."""
    pattern = rf"\{{\{{|\}}\}}|{_PLACEHOLDER}" if "{{" in word else _PLACEHOLDER
    parts: list[str | Placeholder] = []
    end = 0
    for found in re.finditer(pattern, word):
        name = found["name"]
        parts += [
            word[end : found.start()],
            Placeholder(name, found["form"] or "") if name else found[0][0],
        ]
        end = found.end()
    return Argument(tuple(part for part in (*parts, word[end:]) if part))


def fill_line(arguments: Sequence[Argument], values: Settings) -> list[str]:
    """Fill in one trial's words. An absent factor takes its option with it."""
    filled = [argument.fill(values) for argument in arguments]
    for index in list(_orphaned_options(arguments, filled)):
        filled[index] = None
    return [word for words in filled for word in words or ()]


def as_word(level: Level) -> str:
    """Spell text as it is, and any other level as JSON with all its digits."""
    if isinstance(level, str):
        return level
    if isinstance(level, float) and level < 0:
        return format(Decimal(repr(level)), "f")  # argparse takes -1e-05 for an option
    return json.dumps(level, ensure_ascii=False, separators=(",", ":"))


def _orphaned_options(
    arguments: Sequence[Argument], filled: Sequence[list[str] | None]
) -> Iterator[int]:
    for index, (option, value) in enumerate(pairwise(arguments)):
        if filled[index + 1] is not None or value.opening.startswith("-"):
            continue
        if option.placeholders or not _OPTION.fullmatch(option.opening):
            continue
        # `--set a={a} b={b}` keeps its option while it has another assignment to carry.
        following = next((words[0] for words in filled[index + 1 :] if words), "")
        if not (_ASSIGNMENT.match(value.opening) and _ASSIGNMENT.match(following)):
            yield index
