import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and small matrices gain nothing from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compiled code goes in one temporary folder, which parallel test processes inherit."""
    if not hasattr(config, "workerinput"):
        caches = tempfile.TemporaryDirectory(prefix="doe-tests-", ignore_cleanup_errors=True)
        config.add_cleanup(caches.cleanup)
        os.environ["XDG_CACHE_HOME"] = caches.name


@pytest.fixture(scope="session")
def shared():
    """The reference data, whose licences keep it out of this repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture
def doe(tmp_path):
    """Runs the installed command in the test's folder, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [Path(sys.executable).with_name("doe"), *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 600} | options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
