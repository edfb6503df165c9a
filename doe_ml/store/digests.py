"""The digests of the files that results depend on. Each lists the forms that its value may take."""

import hashlib
import os
import re
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from doe_ml.runners.watch.command_line import SCRIPT_BYTES
from doe_ml.runners.watch.opens import stamp
from doe_ml.secrets import MASK, credentials, without_keys
from doe_ml.study.trials import Stamp
from doe_ml.versions import file_digest

LARGE = 10**7  # bytes; such a file is not read again while it is the same file, and untouched
HUGE = 10**8  # bytes; outside the study's folder, such a file is known by its size and time
_KEYED = (".env", ".sh", ".py", ".yaml", ".yml", ".toml", ".json", ".txt")


def alike(one: str | None, other: str | None) -> bool:
    """Whether two digests have a form in common."""
    return one == other or bool(one and other and {*one.split()} & {*other.split()})


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def path_digest(path: str, earlier: str = "", outside: bool = False) -> str:
    """The SHA-256 comes first.

    A large file's second form lets the `earlier` digest stand. A script's leaves out its keys.
    A file `outside` the study's folder may be absent, as on another machine, and that is no change.
    """
    if outside and earlier and not path_stamp(path):
        return earlier
    if is_pattern(path):
        return text_digest(repr(matching_files(path)))
    with suppress(OSError, ValueError):
        if (status := Path(path).stat()).st_size > HUGE and outside:
            return f"{status.st_size}:{status.st_mtime_ns}"
        if status.st_size > LARGE:
            state = f"{status.st_ino}:{status.st_ctime_ns}:{status.st_size}"
            return earlier if state in earlier.split() else f"{file_digest(Path(path))} {state}"
        if path.endswith(_KEYED) and status.st_size <= SCRIPT_BYTES:
            text = Path(path).read_text(errors="surrogateescape")
            if (blank := _keyless(Path(path), text)) != text:
                return f"{file_digest(Path(path))} {text_digest(blank)}"
    return file_digest(Path(path))


def _keyless(file: Path, text: str) -> str:
    if file.suffix != ".txt":
        return without_keys(text, quoted=file.suffix == ".py")
    words = text.split()  # it holds data, unless it is one word as in `hf_token.txt`
    return MASK if len(words) == 1 and credentials(file.stem, words[0]) else text


def path_stamp(path: str) -> Stamp | None:
    """It changes whenever the path's digest may have."""
    return stamp(f"{path.rpartition('/')[0]}/" if is_pattern(path) else path)


def is_pattern(name: str) -> bool:
    """Whether it stands for a list of files, as `data/*.csv` does."""
    return bool(re.search(r"[*?][^/]*$", name))


def matching_files(path: str) -> list[str]:
    folder, _, pattern = path.rpartition("/")
    with suppress(OSError):
        names = (entry.name for entry in os.scandir(folder) if not entry.is_dir())
        return sorted(name for name in names if fnmatch(name, pattern) and name[0] != ".")
    return []
