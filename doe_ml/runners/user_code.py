"""Code that a study names: finding its files without running it, and importing it in a worker."""

import ast
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from doe_ml.errors import suggestion
from doe_ml.runners.protocol import Setup
from doe_ml.runners.resplits import resplit_overlap

SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".r", ".jl", ".js", ".lua", ".pl", ".rb")


def split_import_path(path: str) -> tuple[str, str]:
    """The script or module, and the name in it, of `train.py:fit`, `a.b:fit` or `a.b.fit`."""
    if ":" not in path and _is_script(path):
        return path, ""
    source, _, name = path.rpartition(":" if ":" in path else ".")
    return source.strip(), name.strip()


def source_files(source: str, folders: Iterable[Path], setup: Setup, *option: str) -> list[Path]:
    """Where a script or module is, without importing it. A script must exist."""
    if not _is_script(source):
        return module_files(source, folders) if source else []
    script = setup.folder / Path(source).expanduser()
    if not script.is_file():
        raise setup.error(missing_file(script), *option)
    return [script]


def import_name(source: str, name: str, setup: Setup, *option: str) -> Any:
    """The object `name` of a script or module. A fault points at the runner's `option`."""
    if str(setup.folder) not in sys.path:
        sys.path.insert(0, str(setup.folder))
    try:
        with chdir(setup.folder), _no_arguments(source):
            found: Any = _import_script(source) if _is_script(source) else import_module(source)
    except SystemExit as error:
        raise setup.error(
            f"{source} exits when it is imported. Put its top-level code under "
            '`if __name__ == "__main__":`, or run it with the command runner.',
            *option,
        ) from error
    except Exception as error:
        raise setup.error(
            f"{source} cannot be imported: {type(error).__name__}: {error}"
            f"{_users_line(error, setup.folder)}. Check that it imports with {sys.executable}.",
            *option,
        ) from error
    for part in name.split("."):
        if not hasattr(found, part):
            known = [n for n, value in vars(found).items() if callable(value) and n[0] != "_"]
            raise setup.error(f"{source} has no {name}. {suggestion(part, known)}", *option)
        found = getattr(found, part)
    if not callable(found):
        raise setup.error(f"{name} in {source} is neither a function nor a class.", *option)
    return found


def _is_script(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def _import_script(source: str) -> ModuleType:
    path = Path(source).expanduser().resolve()
    if (path.parent / "__init__.py").is_file() and path.is_relative_to(Path.cwd()):
        # As part of its package, so that relative imports work too.
        parts = path.relative_to(Path.cwd()).with_suffix("").parts
        if len(parts) > 1 and all(part.isidentifier() for part in parts):
            sys.path.append(str(path.parent))
            return import_module(".".join(parts))
    sys.path.insert(0, str(path.parent))
    # Under its own name, what it defines can be pickled, unless another module has that name.
    name = f"_doe_{path.stem}" if path.stem in sys.modules else path.stem
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


@contextmanager
def _no_arguments(source: str) -> Iterator[None]:
    """A script that parses its command line as it is imported must not meet doe's."""
    own, sys.argv = sys.argv, [source]
    try:
        yield
    finally:
        sys.argv = own


def _users_line(error: Exception, folder: Path) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_relative_to(folder) and not path.is_relative_to(sys.prefix):
            return f" ({path.relative_to(folder)}, line {frame.lineno})"
    return ""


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


def with_local_imports(files: Iterable[Path], *folders: Path) -> tuple[Path, ...]:
    """The files, and the modules beside them or in `folders` that they import, at any depth."""
    waiting = [file.resolve() for file in files]
    roots = [*(file.parent for file in waiting if file.suffix == ".py"), *folders]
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


def syntax_nodes(file: Path) -> Iterator[ast.AST]:
    """Every node of a Python file. One that does not parse has none: running it will say why."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):
        return iter(())


def overlap_in(files: Iterable[Path], entry: str | None = None) -> float | None:
    """n_test / n_train, if one of these scripts re-splits its data with the seed."""
    scripts = [list(syntax_nodes(file)) for file in files if file.suffix == ".py"]
    uses = [node for one in scripts for node in one]
    return next(filter(None, (resplit_overlap(one, uses, entry) for one in scripts)), None)


def _imported_by(file: Path, roots: Sequence[Path]) -> Iterator[Path]:
    for node in syntax_nodes(file):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from module_files(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            folders = file.parents[node.level - 1 : node.level] if node.level else roots
            if node.level:
                yield from module_files("__init__", folders)
            for alias in node.names:
                yield from module_files(f"{node.module or ''}.{alias.name}".lstrip("."), folders)
