"""The files that a command line and its shell scripts name, as far as their text shows."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from doe_ml.runners.user_code import module_files, with_local_imports
from doe_ml.runners.watch.opens import stamp

SCRIPT_BYTES = 100_000
_WORD = re.compile(r"""[^\s=,:;@'"<>|&()`]+""")
_SHELL = re.compile(r"#!.*\b(ba|da|z|k)?sh\b")
_TOKEN = re.compile(
    r"""\#.*|[<>]&[\d-]|&?>[>|]?|&&|\|\||[\n;&|()<]"""
    r"""|(?:\$\([^()]*\)|"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;&|()<>])+"""
)
_ENDS = ("\n", ";", "&", "&&", "||", "|", "(", ")")
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")
_PRINTED_BLOCK = re.compile(
    r"""(?ms)\bcat *(?:>&2 *)?<<-? *['"]?(\w+)['"]?(?: *>&2)? *$.*?^\s*\1$"""
)
_ASSIGNMENT = re.compile(r"""(?<!\S)(\w+)=["']?([^\s"';$`]+)""")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_SEARCH_PATH = re.compile(r"\bPYTHONPATH=(\S+)")
_MODULE = re.compile(r"\s-m\s+([\w.]+)")


@dataclass(frozen=True)
class _Script:
    words: tuple[str, ...]  # but for those that it only prints
    targets: tuple[str, ...]  # that it may write to
    modules: tuple[str, ...]  # that it runs with `python -m`
    search_path: tuple[str, ...]


def named_paths(words: Iterable[str], folder: Path) -> tuple[set[str], set[str]]:
    """All the paths that are named or imported, and those of them that a script may write to."""
    waiting = [part for word in words for part in (word, *_WORD.findall(word))]
    found: set[str] = set()
    scripts = []
    while waiting:
        if (path := os.path.normpath(folder / waiting.pop())) not in found:
            found.add(path)
            if text := _shell_script(path):
                scripts.append(_parse(text))
                waiting += scripts[-1].words
    targets = {os.path.normpath(folder / name) for one in scripts for name in one.targets}
    return found | targets | _python_files(tuple(scripts), folder), targets


@lru_cache(maxsize=16)
def _python_files(scripts: tuple[_Script, ...], folder: Path) -> frozenset[str]:
    """A script that sets PYTHONPATH shuts out the hook that would report these."""
    roots = [folder, *(folder / place for one in scripts for place in one.search_path)]
    files = [folder / word for one in scripts for word in one.words if word.endswith(".py")]
    for module in (module for one in scripts for module in one.modules):
        files += module_files(f"{module}.__main__", roots)
    with suppress(OSError):
        existing = [file for file in files if stamp(str(file))]
        return frozenset(map(str, with_local_imports(existing, *roots)))
    return frozenset()


@lru_cache(maxsize=64)
def _parse(text: str) -> _Script:
    text = _PRINTED_BLOCK.sub(lambda m: m[0] if _runs_more(m[0]) else "", text.replace("\\\n", " "))
    variables = dict(_ASSIGNMENT.findall(text))
    kept: list[str] = []
    targets = []
    for command, piped in _commands(text):
        written = list(_targets(command))
        targets += [_VARIABLE.sub(lambda m: variables.get(m[1], m[0]), one) for one in written]
        prints = command[0] in ("echo", "printf") and not (piped or written)
        kept += filter(_runs_more, command) if prints else command
    text = " ".join(kept)
    places = (place for given in _SEARCH_PATH.findall(text) for place in _WORD.findall(given))
    return _Script(
        tuple(_WORD.findall(text)),
        tuple(re.sub("[\"']", "", target) for target in targets),
        tuple(_MODULE.findall(text)),
        tuple(re.sub(r"^\$\{?PWD\}?", ".", place) for place in places),
    )


def _runs_more(text: str) -> bool:
    return "$(" in text or "`" in text


def _commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each simple command, and whether its output is piped on."""
    command: list[str] = []
    for token in (*_TOKEN.findall(text), "\n"):
        if token in _ENDS:
            if command:
                yield command, token == "|"
            command = []
        elif not token.startswith("#") and (command or token not in _KEYWORDS):
            command.append(token)


def _targets(command: list[str]) -> Iterator[str]:
    yield from (word for sign, word in pairwise(command) if sign.lstrip("&") in (">", ">>", ">|"))
    redirections = (n for n, word in enumerate(command) if word.lstrip("&").startswith(("<", ">")))
    program, *arguments = command[: next(redirections, None)] or [""]
    names = [word for word in arguments if not (word.startswith("-") or word.isdigit())]
    in_place = program == "sed" and any(word.startswith("-i") for word in arguments)
    if program in ("tee", "touch", "rm", "truncate"):
        yield from names
    elif in_place or program in ("cp", "mv", "ln", "rsync", "install"):
        yield from names[-1:]


def _shell_script(path: str) -> str:
    """The text of a shell script. Any other file has none."""
    known = path.endswith((".sh", ".bash"))
    found = stamp(path)
    if found and found[1] <= SCRIPT_BYTES and (known or os.access(path, os.X_OK)):
        with suppress(OSError):
            text = Path(path).read_text(errors="replace")
            return text if known or _SHELL.match(text) else ""
    return ""
