"""The files that a runner's results depend on, found without running any of them."""

import ast
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from doe_ml.runners.protocol import Setup


def module_files(name: str, folders: Iterable[Path]) -> list[Path]:
    """The file of a module in the first folder that has it, after those of its packages."""
    for folder in folders:
        found = []
        for part in name.split("."):
            folder /= part
            found += [f for f in (folder / "__init__.py", Path(f"{folder}.py")) if f.is_file()][:1]
        if found:
            return found
    return []


def with_local_imports(files: Iterable[Path], folder: Path) -> tuple[Path, ...]:
    """The files, and the modules beside them or in `folder` that they import, at any depth."""
    waiting = [file.resolve() for file in files]
    roots = [*(file.parent for file in waiting if file.suffix == ".py"), folder]
    found: set[Path] = set()
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file, roots) if file.suffix == ".py" else []
    return tuple(sorted(found))


def listed_files(names: Sequence[str], setup: Setup) -> list[Path]:
    """The files of a runner's `files` option."""
    paths = [setup.folder / Path(name).expanduser() for name in names]
    for index, path in enumerate(paths):
        if not path.is_file():
            raise setup.error(missing_file(path), "files", index)
    return paths


def missing_file(path: Path) -> str:
    return f"there is no file {path}. Paths are relative to the study file."


def _imported_by(file: Path, roots: Sequence[Path]) -> Iterator[Path]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return  # running it will say what is wrong
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            folders = file.parents[node.level - 1 : node.level] if node.level else roots
            if node.level:
                yield from module_files("__init__", folders)
            for alias in node.names:
                yield from module_files(f"{node.module or ''}.{alias.name}".lstrip("."), folders)
