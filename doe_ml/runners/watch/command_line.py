"""What a command line names, itself or through the shell scripts that it runs."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from doe_ml.runners.user_code import module_files, with_local_imports
from doe_ml.runners.watch.opens import stamp
from doe_ml.runners.watch.shell import WORD, Script, parse_script

SCRIPT_BYTES = 100_000
_REMOTE = ("ssh", "srun", "sbatch", "qsub", "bsub", "mpirun", "mpiexec", "kubectl", "ray")
_SHELL_NAME = re.compile(r"(.*/)?(ba|da|z|k)?sh")
_SHELL = re.compile(r"#!.*\b(ba|da|z|k)?sh\b")


@dataclass(frozen=True)
class Command:
    paths: set[str]  # all that it names or imports
    targets: set[str]  # those of them that a script may write to
    revised: set[str]  # those that a script changes in place
    is_script: bool
    is_remote: bool  # it may run its program on another host
    unchecked: frozenset[str]  # the Python programs after whose failure it goes on all the same


def read_command(words: Sequence[str], values: Iterable[str], folder: Path) -> Command:
    """`words` are the command line, and `values` those of its variables."""

    def paths(names: Iterable[str]) -> set[str]:
        return {os.path.normpath(folder / name) for name in names}

    given = [part for word in (*words, *values) for part in (word, *WORD.findall(word))]
    texts = [*map(_shell_script, sorted(paths(given)))]
    if _SHELL_NAME.fullmatch(words[0]):
        texts += [text for flag, text in pairwise(words) if re.fullmatch(r"-\w*c", flag)]
    outermost = [parse_script(text) for text in texts if text]
    found, scripts = paths(given), list(outermost)
    for script in scripts:  # which grows
        new = paths(script.words) - found
        found |= new
        scripts += [parse_script(text) for text in map(_shell_script, sorted(new)) if text]
    targets = paths(name for one in scripts for name in one.targets)
    revised = paths(name for one in scripts for name in one.revised)
    named = {word for one in scripts for word in one.words}
    return Command(
        paths=found | targets | revised | _python_files(tuple(scripts), folder),
        targets=targets,
        revised=revised,
        is_script=bool(scripts),
        is_remote=any(Path(word).name in _REMOTE for word in (*given, *named)),
        # Whoever calls an inner script may check it as a whole.
        unchecked=frozenset(name for one in outermost for name in one.unchecked),
    )


@lru_cache(maxsize=16)
def _python_files(scripts: tuple[Script, ...], folder: Path) -> frozenset[str]:
    """The programs and their imports, for where neither the hook nor the kernel sees them."""
    roots = [folder, *(folder / place for one in scripts for place in one.search_path)]
    files = [folder / word for one in scripts for word in one.words if word.endswith(".py")]
    for module in (module for one in scripts for module in one.modules):
        files += module_files(f"{module}.__main__", roots)
    with suppress(OSError):
        existing = [file for file in files if stamp(str(file))]
        return frozenset(map(str, with_local_imports(existing, *roots)))
    return frozenset()


def _shell_script(path: str) -> str:
    """The text of a shell script. Any other file has none."""
    known = path.endswith((".sh", ".bash"))
    found = stamp(path)
    if found and found[1] <= SCRIPT_BYTES and (known or os.access(path, os.X_OK)):
        with suppress(OSError):
            text = Path(path).read_text(errors="replace")
            return text if known or _SHELL.match(text) else ""
    return ""
