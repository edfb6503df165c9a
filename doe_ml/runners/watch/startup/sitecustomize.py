"""Python runs this as it starts within a trial, since its folder leads the search path.

PYTHONPATH puts it there; where doe is installed, so does `doe_watch.pth`.

It reports the files that this Python opens, the signals that it handles and how it ends, and then
runs the environment's own `sitecustomize`. It must load in any Python 3, and may not import doe.
"""

import os
import sys
from typing import Any


def _sibling(name: str) -> "dict[str, Any]":
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), name + ".py")
    names = {"__name__": name}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), names)
    return names


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [place for place in sys.path if place != here]
    if hasattr(sys, "addaudithook"):
        # A program may end its own helpers by a signal, so only an outermost Python tells of that.
        own, reports = str(os.getpid()), os.environ.get("DOE_WATCH_REPORTS", "")
        if os.path.isdir(reports) and os.environ.setdefault("DOE_WATCH_OUTERMOST", own) == own:
            _sibling("lifetime")["report"](reports)
        if "DOE_WATCH_FILES" in os.environ:
            _sibling("opens")["report"]()
    module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = module
        if error.name != __name__:
            raise


if __name__ == "sitecustomize":
    _start()
