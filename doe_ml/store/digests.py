"""The digests of the files that results depend on. Each lists the forms that its value may take."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from doe_ml.runners.watch.opens import stamp
from doe_ml.store.credentials import without_credentials
from doe_ml.study.trials import Stamp
from doe_ml.versions import file_digest

LARGE = 10**7  # bytes; such a file is not read again while it is the same file, and untouched
EVERY = "/*"  # `data/*.csv` stands for the list of a folder's files of one type


def alike(one: str | None, other: str | None) -> bool:
    """Whether two digests have a form in common."""
    return one == other or bool(one and other and {*one.split()} & {*other.split()})


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def path_digest(path: str, earlier: str = "") -> str:
    """The SHA-256 comes first.

    A large file's second form lets the `earlier` digest stand. A script's leaves out its keys.
    """
    folder, listed, suffix = path.rpartition(EVERY)
    if listed:
        return text_digest(repr(files_of_type(folder, suffix)))
    with suppress(OSError, ValueError):
        if (status := Path(path).stat()).st_size > LARGE:
            state = f"{status.st_ino}:{status.st_ctime_ns}:{status.st_size}"
            return earlier if state in earlier.split() else f"{file_digest(Path(path))} {state}"
        if path.endswith((".env", ".sh")):
            text = Path(path).read_text(errors="surrogateescape")
            if (blank := without_credentials(text)) != text:
                return f"{file_digest(Path(path))} {text_digest(blank)}"
    return file_digest(Path(path))


def path_stamp(path: str) -> Stamp | None:
    """It changes whenever the path's digest may have."""
    folder, listed, _ = path.rpartition(EVERY)
    return stamp(f"{folder}/" if listed else path)


def files_of_type(folder: str, suffix: str) -> list[str]:
    with suppress(OSError):
        names = (entry.name for entry in os.scandir(folder) if not entry.is_dir())
        return sorted(name for name in names if name.endswith(suffix) and name[0] != ".")
    return []
