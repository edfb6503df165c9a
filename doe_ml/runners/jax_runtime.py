"""How a worker runs JAX, for every runner of a built-in model."""

import os
from pathlib import Path


def start_jax() -> None:
    """Call this before the first computation. What the user has set in the environment stays."""
    if threads := os.environ.get("OMP_NUM_THREADS"):
        os.environ.setdefault("PJRT_NPROC", threads)  # or each worker takes every core
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # workers share a GPU

    import jax

    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    for option, value in {
        "jax_compilation_cache_dir": str(caches / "doe" / "jax"),
        "jax_persistent_cache_min_compile_time_secs": 0.05,
    }.items():
        if option.upper() not in os.environ:
            jax.config.update(option, value)  # type: ignore[no-untyped-call]
