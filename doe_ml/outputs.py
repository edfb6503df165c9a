"""Writing the files that a user names, without destroying anything that doe did not write.

A report or a figure ends in a comment with its own digest. A table has no room for a comment, so
its digest goes in a ledger in the study's store.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path
from urllib.parse import quote

from doe_ml.errors import DoeError


@dataclass(frozen=True)
class TableLedger:
    """The digest and the name of each table that was written for a study."""

    path: Path

    def vouches_for(self, table: Path) -> bool:
        """Whether this study, or one beside it, wrote exactly these bytes."""
        store, digest = self.path.parent, _digest(table)
        ledgers = store.parent.glob(f"*{store.suffix}/{self.path.name}")
        return any(digest in _words(ledger) for ledger in {self.path, *ledgers})

    def add(self, table: Path) -> None:
        with suppress(OSError):  # a study in a read-only folder can still be exported
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write(f"{_digest(table)} {_name(table)}\n")

    def release(self, table: Path) -> None:
        """Let a table that doe began be replaced, now that all its additions are stored."""
        if _name(table) in _words(self.path) and table.is_file():
            self.add(table)


def write_table(path: Path, write: Callable[[Path], None], ledger: TableLedger) -> None:
    """Write a table with `write`, and enter it in the ledger."""
    with _drafting(path) as draft:
        write(draft)
        _check(path, lambda old: _digest(old) == _digest(draft) or ledger.vouches_for(old))
    ledger.add(path)


def write_documents(contents: Mapping[Path, bytes]) -> None:
    """Write HTML, Markdown, SVG and PDF files. If one of them may not be replaced, none is."""
    for path in contents:
        with _explained(path):
            _check(path, _is_sealed)
    for path, content in contents.items():
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with _drafting(path) as draft:
            draft.write_bytes(content + _seal(content, path))


def _check(path: Path, untouched: Callable[[Path], bool]) -> None:
    if path.exists() and not (path.is_file() and (not path.stat().st_size or untouched(path))):
        raise DoeError(
            f"{path} was left as it is, as doe cannot tell that it holds only its own output: "
            "it may be yours, edited, or from an earlier release. "
            "Choose another name, or move it away."
        )


@contextmanager
def _drafting(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` only once it is complete."""
    target = path.resolve()
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    with _explained(path):
        try:
            yield draft
            with suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise DoeError(f"cannot write {path}: {cause}. Choose another place.") from None


def _seal(content: bytes, path: Path) -> bytes:
    text = f"Written by doe, which replaces it unless it is edited: {sha256(content).hexdigest()}"
    return (f"% {text}\n" if path.suffix == ".pdf" else f"\n<!-- {text} -->\n").encode()


def _is_sealed(path: Path) -> bool:
    content, size = path.read_bytes(), len(_seal(b"", path))
    return content[-size:] == _seal(content[:-size], path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _name(path: Path) -> str:
    return quote(os.fsencode(path.name))


def _words(ledger: Path) -> list[str]:
    with suppress(OSError):
        return ledger.read_text("ascii", errors="replace").split()
    return []
