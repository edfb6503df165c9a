"""The file names that a study's settings, code and configs spell out.

The kernel does not say who has opened a file. It is taken for a trial's only if they spell it.
"""

import ast
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from doe_ml.runners.user_code import SCRIPT_SUFFIXES, syntax_nodes
from doe_ml.runners.watch.command_line import SCRIPT_BYTES
from doe_ml.runners.watch.opens import name_from
from doe_ml.runners.watch.shell import parse_script

MOST_PLACES = 20
CONFIG_SUFFIXES = (".yaml", ".yml", ".toml", ".json", ".cfg", ".ini", ".gin")
SOURCE_SUFFIXES = (*SCRIPT_SUFFIXES, *CONFIG_SUFFIXES)
# A C library may be handed a whole folder of these.
_SHARDS = (".parquet", ".arrow", ".feather", ".mdb", ".tfrecord", ".tfrecords", ".safetensors")
_WORD = re.compile(r"[\w./~@+-]+")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")
# What a program adds to the names of its modules and configs.
_IMPLIED = (*SOURCE_SUFFIXES, "__init__", "__main__")


class Mentions:
    """Python opens code and configs in sight of the hook, so only other readers vouch for those."""

    def __init__(self, folder: Path, values: object) -> None:
        """`values` are texts, within lists and mappings at any depth."""
        self._folder = folder
        self._pieces: set[str] = set()
        self._unhooked: set[str] = set()  # those of the files that no hook saw
        self._hooked: set[str] = set()  # names of files
        self._certain: set[str] = set()  # base names of the files that are known to be used
        self._taken: set[tuple[str, bool | None]] = set()
        self.places: tuple[str, ...] = ()  # the folders outside the study's that are mentioned
        self.listed: set[str] = set()  # patterns for the folders that a C library has read whole
        self.given = self._add(word for text in _texts(values) for word in _WORD.findall(text))

    def add_texts(self, texts: Iterable[str]) -> None:
        """Take what a function in a hooked Python holds."""
        self._add(word for text in texts for word in _WORD.findall(text))

    def add_files(self, names: Iterable[str], hooked: bool | None = None) -> None:
        """Take scripts and configs, and whether a hook has seen them read, if that is known."""
        for name in names:
            if (name, hooked) in self._taken or name in self._hooked:
                continue
            self._taken.add((name, hooked))
            self._hooked.update([name] if hooked else [])
            pieces = self._add(_words(self._folder / name, imports=hooked is False))
            if hooked is False:
                is_program = name.lower().endswith(SCRIPT_SUFFIXES) and not name.endswith("sh")
                self._unhooked |= pieces | {*_IMPLIED * is_program}

    def vouch(
        self, opened: Collection[str], listed: Collection[str], certain: Iterable[str]
    ) -> set[str]:
        """Those of the files that are spelt, also by one another.

        `listed` are glob patterns, and `certain` the files that the trial is known to have used.
        """
        self._certain.update(map(os.path.basename, certain))
        found: set[str] = set()
        while new := {one for one in opened if one not in found and self._spells(one, listed)}:
            found |= new
            self.add_files(new, hooked=False)
        return found

    def _spells(self, name: str, listed: Collection[str]) -> bool:
        *folders, base = name.split("/")
        # That name is accounted for, and a backup or a copy of the project has it too.
        if base in self._certain and not all(
            one == ".." or is_spelt(one, self._pieces) for one in folders
        ):
            return False
        if base.lower().endswith(SOURCE_SUFFIXES):
            return is_spelt(base.lower(), {*map(str.lower, self._unhooked | self.given)})
        if base.lower() == "makefile":
            return "make" in self._pieces
        if base.isalpha():  # such as `log`, which any sentence may spell
            return False
        # A bare listing says which files are there, but not which were wanted.
        typed = (one for one in listed if one[-1] != "*" or Path(base).suffix in self._pieces)
        if is_spelt(base, self._pieces) or any(fnmatch(name, one) for one in typed):
            return True
        if whole := base.endswith(_SHARDS) and not self._pieces.isdisjoint(folders[-3:]):
            self.listed.add("/".join([*folders, "*"]))
        return whole

    def _add(self, words: Iterable[str]) -> set[str]:
        pieces = set()
        for word in words:
            pieces.update(word.split("/"))
            if word.startswith(("/", "~/", "../")) and len(self.places) < MOST_PLACES:
                path = os.path.normpath(self._folder / os.path.expanduser(word))
                # A computed name leaves only its start, as `/data/shard_` does.
                place = path if os.path.isdir(path) else os.path.dirname(path)
                wanted = place.strip("/") and name_from(f"{place}/", str(self._folder))
                if wanted and place not in self.places and os.path.isdir(place):
                    self.places += (place,)
        self._pieces |= pieces
        return pieces


def is_spelt(name: str, pieces: Collection[str]) -> bool:
    """Whether a name can be joined from the pieces and from numbers."""
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces or name[start:end].isdigit() for start in ends):
            ends.append(end)
    return ends[-1] == len(name)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _words(file: Path, imports: bool) -> Iterator[str]:
    """The words of a script or a config, without its comments. Data have none."""
    with suppress(OSError):
        suffix = file.suffix.lower()
        if suffix not in ("", ".mk", *SOURCE_SUFFIXES) or file.stat().st_size > SCRIPT_BYTES:
            return
        if suffix == ".py":
            texts = list(_literals(file, imports))
        elif suffix.endswith("sh"):
            texts = list(parse_script(file.read_text(errors="replace")).words)
        else:
            texts = [_COMMENT.sub(" ", file.read_text(errors="replace"))]
        for word in _WORD.findall(" ".join(texts)):
            yield word
            if imports and not Path(word).suffix.lower().endswith(SOURCE_SUFFIXES):
                yield from word.split(".")  # as `-m package.train` names two files


def _literals(file: Path, imports: bool) -> Iterator[str]:
    docstrings = set()
    for node in syntax_nodes(file):
        match node:
            case ast.Expr(value):
                docstrings.add(value)
            case ast.Constant(str(text)) if node not in docstrings:
                yield text
            case ast.alias(name) | ast.ImportFrom(str(name)) if imports:
                yield name
