"""The packages of the extra `models`."""

from importlib.util import find_spec

from doe_ml.errors import RunnerError


def require_jax() -> None:
    """Looking for a package does not import it."""
    if not (find_spec("jax") and find_spec("optax")):
        raise RunnerError('the built-in models need JAX and optax: pip install "doe-ml[models]"')
