"""Whose code something is: the user's own, an installed package's, or Python's."""

import inspect
import sys
from pathlib import Path

from doe_ml.runners.watch.opens import is_installed


def is_own(file: str) -> bool:
    standard = file.startswith((str(Path(inspect.__file__).parent), "<frozen"))
    return not (standard or is_installed(f"{file}/"))


def is_own_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or bool(file and is_own(file))


def is_standard_class(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in sys.stdlib_module_names and not is_own_class(kind)
