import jax
import pytest


@pytest.fixture
def compilations():
    """A list that grows by one whenever JAX prepares new code."""
    seen = []

    def listen(event, seconds, **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
