"""One trial: call the runner, and turn whatever it returns or raises into an outcome."""

import math
import os
import reprlib
import signal
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from doe_ml.errors import MAX_ERROR, RunnerError, suggestion
from doe_ml.runners.protocol import Job, Runner
from doe_ml.runners.watch.files import TRIAL_FILES
from doe_ml.secrets import Masker
from doe_ml.study.trials import Outcome

FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP)  # as exit codes

# Long collections lose items, but no text is cut before its secrets are masked.
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 10**6


def run_trial(
    runner: Runner, job: Job, metric: str, log: Callable[[str], object]
) -> tuple[Outcome, bool]:
    """The outcome, and whether a program of the trial was killed from outside.

    Raises only `RunnerError` and `KeyboardInterrupt`. A traceback goes to `log`.
    """
    started, killed = time.perf_counter(), False
    if job.watched:
        TRIAL_FILES.start(job.watched, job.places)
    try:
        outcome = read_result(runner.run(job), metric)
    except (RunnerError, KeyboardInterrupt):
        raise
    except SystemExit as exit:
        outcome = failure(f"the trial exited early, by sys.exit({_brief.repr(exit.code)}).")
    except BaseException as error:
        log(traceback.format_exc())
        outcome = failure(error_line(error))
        code = getattr(error, "returncode", None)  # as on subprocess.CalledProcessError
        if isinstance(code, int) and code < 0:
            outcome, killed = replace(outcome, status="crashed"), code in FROM_OUTSIDE
    finally:
        files = TRIAL_FILES.finish(job.watched)
    if outcome.error:
        outcome = replace(outcome, error=_storable(Masker(os.environ, job.settings)(outcome.error)))
    return replace(outcome, seconds=time.perf_counter() - started, files=files), killed


def read_result(result: Any, metric: str) -> Outcome:
    """Turn a number or a mapping of metrics into an outcome, leaving out what is no number."""
    named = hasattr(result, "items")
    given = {_storable(str(k)): v for k, v in result.items()} if named else {metric: result}
    numbers = {name: _as_number(value) for name, value in given.items()}
    metrics = {name: number for name, number in numbers.items() if number is not None}
    if metric not in given:
        return failure(f"the trial reported no {metric}. {suggestion(metric, given)}", metrics)
    if isinstance(metrics.get(metric, False), bool):
        metrics.pop(metric, None)
        shown = _brief.repr(given[metric])
        if named:
            return failure(f"the trial's {metric} is {shown}, which is not a number.", metrics)
        return failure(f"the trial returned {shown}, not a number or a mapping with {metric}.")
    if not math.isfinite(metrics[metric]):
        kind = "NaN" if math.isnan(metrics[metric]) else "infinite"
        return failure(f"the trial's {metric} is {kind}.", metrics)
    return Outcome("done", _without_flags(metrics))


def failure(cause: str, metrics: Mapping[str, float] | None = None) -> Outcome:
    return Outcome("failed", _without_flags(metrics or {}), cause)


def error_line(error: BaseException) -> str:
    """Format an error as a traceback ends, without its class's module."""
    told = "".join(traceback.format_exception_only(error)).strip()
    return told.removeprefix(f"{type(error).__module__}.")


def _as_number(value: Any) -> float | None:
    try:
        if type(value).__module__.startswith("numpy.ma") and value.mask.any():
            return None  # its item() is 0.0, or whatever lies under the mask
        if hasattr(value, "item"):  # NumPy, PyTorch and JAX; raises unless there is one element
            value = value.item()
        elif hasattr(value, "numpy"):  # TensorFlow
            value = value.numpy().item()
        if isinstance(value, bool):
            return value
        if isinstance(value, Integral) and abs(int(value)) < 2**63:
            return int(value)
        return float(value) if isinstance(value, Real | Decimal) else None
    except (ValueError, TypeError, RuntimeError, OverflowError, AttributeError):
        return None


def _without_flags(metrics: Mapping[str, float]) -> dict[str, float]:
    """True is no objective, but as another metric, such as `converged`, it is kept as 1."""
    return {name: int(v) if isinstance(v, bool) else v for name, v in metrics.items()}


def _storable(text: str) -> str:
    """Short, and without the lone surrogates that no file or terminal takes."""
    return text[:MAX_ERROR].encode(errors="replace").decode()
