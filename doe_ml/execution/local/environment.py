"""What each worker gets of its machine: a share of the cores, and a GPU."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence

from doe_ml.errors import DoeError

THREAD_LIMITS = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "LOKY_MAX_CPU_COUNT",
    "PJRT_NPROC",  # XLA, under JAX
)  # fmt: skip
VISIBLE = "CUDA_VISIBLE_DEVICES"
_LISTED = re.compile(r"^(?:GPU (\d+):|\s+MIG ).*\(UUID: ([^)]+)\)", re.MULTILINE)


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
    installed = _installed()
    if VISIBLE in os.environ:
        visible = _visible(os.environ[VISIBLE], installed)
        source = f"{VISIBLE}={os.environ[VISIBLE]} leaves"
    elif installed is None:
        raise DoeError(
            f"there is no GPU {max(gpus)}: nvidia-smi is missing or finds none. Leave out --gpus, "
            f"or list the devices yourself in {VISIBLE}."
        )
    else:
        visible = [device for name in installed if name.isdecimal() for device in installed[name]]
        source = "nvidia-smi lists"
    if max(gpus) >= len(visible):  # many frameworks would train on the CPU without a word
        raise DoeError(
            f"there is no GPU {max(gpus)}: {source} {len(visible)}, and they count from 0."
        )
    return [visible[gpu] for gpu in gpus]


def _visible(listed: str, installed: dict[str, list[str]] | None) -> list[str]:
    """Read the variable as CUDA does: up to the first entry that names no device, such as -1."""
    visible: list[str] = []
    for name in map(str.strip, listed.split(",")):
        if not re.fullmatch(r"\d+|(GPU|MIG)-.+", name):
            break
        if installed is None:
            visible.append(name)
        elif known := [full for full in installed if full.startswith(name)]:  # a UUID's start
            visible += installed[min(known, key=len)]
        else:
            break
    return list(dict.fromkeys(visible))


def _installed() -> dict[str, list[str]] | None:
    """Map each number and UUID that nvidia-smi lists to its devices: a GPU, or its MIG slices."""
    try:
        done = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    listed = _LISTED.findall(done.stdout.decode(errors="replace"))
    sliced = not all(number for number, _ in listed)  # then CUDA's numbers are not nvidia-smi's
    installed: dict[str, list[str]] = {}
    gpu: list[str] = []
    for number, uuid in listed:
        if number:
            installed[number] = installed[uuid] = gpu = [uuid if sliced else number]
        else:
            installed[uuid] = [uuid]
            gpu[:] = [*(device for device in gpu if device.startswith("MIG-")), uuid]
    return installed
