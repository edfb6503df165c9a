"""The versions of packages and the digests of files, which a run records and compares."""

import hashlib
import platform
import sys
from contextlib import suppress
from pathlib import Path

UNREADABLE = "unreadable"


def package_versions() -> dict[str, str]:
    """Map Python and each installed package to its version."""
    # From the folders' names: importlib.metadata would read every package's whole description.
    folders = [found for place in reversed(sys.path) for found in Path(place).glob("*.dist-info")]
    versions = dict(folder.stem.partition("-")[::2] for folder in folders)
    return {"python": platform.python_version()} | dict(sorted(versions.items()))


def file_digest(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return UNREADABLE
