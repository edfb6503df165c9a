"""What each worker gets of its machine: a share of the cores, and a GPU."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from doe_ml.errors import DoeError

THREAD_LIMITS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT",
    "PJRT_NPROC",  # XLA, under JAX
)  # fmt: skip
VISIBLE = "CUDA_VISIBLE_DEVICES"


def worker_environments(workers: int, gpus: Sequence[int] = ()) -> list[dict[str, str]]:
    """Make each worker's environment. The user's variables win, unless `gpus` narrows them."""
    # Unbuffered, so that a log is whole after a segfault; one hash seed, so that workers agree.
    defaults = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", "PYTHONHASHSEED": "0"}
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal():
        defaults |= dict.fromkeys(THREAD_LIMITS, asked)
    elif workers > 1:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        defaults |= dict.fromkeys(THREAD_LIMITS, str(max(cores // workers, 1)))
    if workers > max(len(gpus), 1):  # or the first worker on a GPU claims all of its memory
        defaults |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    if gpus and VISIBLE not in os.environ:
        defaults["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order of nvidia-smi
    shared = defaults | dict(os.environ)
    if not gpus:
        return [shared] * workers
    devices = _devices(gpus)
    return [shared | {VISIBLE: devices[number % len(devices)]} for number in range(workers)]


def read_gpus(given: str | Sequence[int]) -> tuple[int, ...]:
    """Parse `0,1` or `[0, 1]`. A bare number is refused: it could be a count or a device."""
    parts = given.split(",") if isinstance(given, str) else given
    words = [str(part).strip() for part in parts] if isinstance(parts, Sequence) else []
    if not words or not all(word.isdecimal() and len(word) < 5 for word in words):
        raise DoeError(f"gpus must list device numbers, such as 0,1 (got {given!r}).")
    if len(set(gpus := tuple(map(int, words)))) < len(gpus):
        raise DoeError(f"gpus lists a device twice (got {given!r}). To share one, add workers.")
    return gpus


def _devices(gpus: Sequence[int]) -> list[str]:
    """Numbers count the visible devices, as CUDA's do, so a job stays inside its allocation."""
    if VISIBLE in os.environ:
        visible = [name.strip() for name in os.environ[VISIBLE].split(",") if name.strip()]
        source = f"{VISIBLE}={os.environ[VISIBLE]} leaves"
    else:
        visible = list(map(str, range(_installed() or max(gpus) + 1)))
        source = "nvidia-smi lists"
    if max(gpus) >= len(visible):  # many frameworks would train on the CPU without a word
        raise DoeError(
            f"there is no GPU {max(gpus)}: {source} {len(visible)}, and they count from 0."
        )
    return [visible[gpu] for gpu in gpus]


def _installed() -> int | None:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=30, check=True)
        return sum(line.startswith(b"GPU ") for line in done.stdout.splitlines())
    return None
