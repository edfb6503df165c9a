"""What a shell script names and does, as far as its text shows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest
from typing import NamedTuple

from doe_ml.runners.watch.lifetime import python_programs

WORD = re.compile(r"""[^\s=,:;@'"<>|&()`]+""")
_TOKEN = re.compile(
    r"""\#.*|[<>]&[\d-]|&?>[>|]?|&&|\|\||[\n;&|()<]"""
    r"""|(?:\$\([^()]*\)|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>])+"""
)
_ENDS = ("\n", ";", "&", "&&", "||", "|", "(", ")")
_CONDITIONS = ("if", "elif", "while", "until", "!")
_KEYWORDS = (*_CONDITIONS, "then", "else", "do", "{", "}")
_PRINTED_BLOCK = re.compile(
    r"""(?ms)\bcat *(?:>&2 *)?<<-? *['"]?(\w+)['"]?(?: *>&2)? *$.*?^\s*\1$"""
)
_ASSIGNMENT = re.compile(r"""(?<!\S)(\w+)=["']?([^\s"';$`]+)""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_SEARCH_PATH = re.compile(r"\bPYTHONPATH=(\S+)")
_STATUS = re.compile(r"\$\?|PIPESTATUS")
_MODULE = re.compile(r"\s-m\s+([\w.]+)")


class _Step(NamedTuple):
    """A simple command."""

    words: list[str]
    end: str  # the token after it
    enclosed: bool  # in a condition, a group or a function, whose status may be looked at


@dataclass(frozen=True)
class Script:
    words: tuple[str, ...]  # but for those that it only prints
    targets: tuple[str, ...]  # that it may write to
    revised: tuple[str, ...]
    modules: tuple[str, ...]  # that it runs with `python -m`
    search_path: tuple[str, ...]
    unchecked: frozenset[str]  # the Python programs after whose failure it goes on all the same


@lru_cache(maxsize=64)
def parse_script(text: str) -> Script:
    text = _PRINTED_BLOCK.sub(lambda m: m[0] if _runs_more(m[0]) else "", text.replace("\\\n", " "))
    variables = dict(_ASSIGNMENT.findall(text))

    def expanded(word: str) -> str:
        return re.sub("[\"']", "", _VARIABLE.sub(lambda m: variables.get(m[1], m[0]), word))

    steps = list(_steps(text))
    kept: list[str] = []
    targets, revised = [], []
    for command, end, _ in steps:
        targets += (written := list(_targets(command)))
        if command[0] == "sed" and any(word.startswith(("-i", "--in-place")) for word in command):
            revised.append(command[-1])
        prints = command[0] in ("echo", "printf") and not (end == "|" or written)
        kept += filter(_runs_more, command) if prints else command
    text = " ".join(kept)
    places = (place for given in _SEARCH_PATH.findall(text) for place in WORD.findall(given))
    return Script(
        tuple(WORD.findall(text)),
        tuple(map(expanded, targets)),
        tuple(map(expanded, revised)),
        tuple(_MODULE.findall(text)),
        tuple(re.sub(r"^\$\{?PWD\}?", ".", place) for place in places),
        _unchecked([one._replace(words=[*map(expanded, one.words)]) for one in steps]),
    )


def _unchecked(steps: Sequence[_Step]) -> frozenset[str]:
    programs = {one.words[0] for one in steps}
    awaited = "wait" in programs and programs.isdisjoint(("kill", "pkill"))
    named, checked, pipeline = set[str](), set[str](), list[str]()
    for step, following in zip_longest(steps, steps[1:]):
        pipeline += python_programs(step.words)
        # `timeout` and `head` end a program on purpose.
        if step.enclosed or step.words[0] in ("timeout", "head"):
            checked.update(pipeline)
        if step.end != "|":
            asks = following and any(map(_STATUS.search, following.words))
            if asks or step.end in ("&&", "||") or (step.end == "&" and not awaited):
                checked.update(pipeline)
            named.update(pipeline)
            pipeline = []
    return frozenset(named - checked)


def _runs_more(text: str) -> bool:
    return "$(" in text or "`" in text


def _steps(text: str) -> Iterator[_Step]:
    command: list[str] = []
    depth, condition = 0, False
    for token in (*_TOKEN.findall(text), "\n"):
        if token in _ENDS:
            if command:
                yield _Step(command, token, condition or depth > 0)
            command = []
            depth = max(depth + (token == "(") - (token == ")"), 0)
        elif token.startswith("#"):
            continue
        elif token == "{" and command[:1] == ["function"]:
            command, depth = [], depth + 1
        elif command or token not in _KEYWORDS:
            command.append(token)
        else:
            depth += (token == "{") - (token == "}")
            condition = token in _CONDITIONS


def _targets(command: list[str]) -> Iterator[str]:
    yield from (word for sign, word in pairwise(command) if sign.lstrip("&") in (">", ">>", ">|"))
    redirections = (n for n, word in enumerate(command) if word.lstrip("&").startswith(("<", ">")))
    program, *arguments = command[: next(redirections, None)] or [""]
    names = [word for word in arguments if not (word.startswith("-") or word.isdigit())]
    if program in ("tee", "touch", "rm", "truncate"):
        yield from names
    elif program in ("cp", "mv", "ln", "rsync", "install"):
        yield from names[-1:]
