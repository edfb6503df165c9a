"""Design of experiments for machine learning.

Names are imported on first use, so that the command line and its workers start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from doe_ml.api import analyze, ask, run, tell, write_report
    from doe_ml.errors import DoeError, RunnerError, TrialsFailedError
    from doe_ml.notebook import Analysis
    from doe_ml.planning import plan
    from doe_ml.runners.protocol import Job, Runner, Setup

__all__ = [
    "Analysis",
    "DoeError",
    "Job",
    "Runner",
    "RunnerError",
    "Setup",
    "TrialsFailedError",
    "analyze",
    "ask",
    "plan",
    "run",
    "tell",
    "write_report",
]

_HOMES = {
    "Analysis": "notebook",
    "DoeError": "errors",
    "Job": "runners.protocol",
    "Runner": "runners.protocol",
    "RunnerError": "errors",
    "Setup": "runners.protocol",
    "TrialsFailedError": "errors",
    "analyze": "api",
    "ask": "api",
    "plan": "planning",
    "run": "api",
    "tell": "api",
    "write_report": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'doe_ml' has no attribute {name!r}")
    return getattr(import_module(f"doe_ml.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
