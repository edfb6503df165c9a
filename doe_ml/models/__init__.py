"""The built-in models and their one training loop. They know nothing of studies."""

from importlib.util import find_spec

from doe_ml.errors import RunnerError

# Every model is imported through here. Looking for a package does not import it.
if not (find_spec("jax") and find_spec("optax")):
    raise RunnerError('the built-in models need JAX and optax: pip install "doe-ml[models]"')
