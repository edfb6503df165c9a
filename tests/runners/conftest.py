import sys
import textwrap

import pytest
from ruamel.yaml import YAML

from doe_ml.runners.protocol import Job
from doe_ml.runners.registry import build_runner, runner_setup
from doe_ml.study.file.load import load_study


@pytest.fixture(autouse=True)
def forget_the_users_modules(tmp_path, monkeypatch):
    """A worker serves one study, but the tests' process imports many scripts named train.py."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(content))
        return path

    return write


@pytest.fixture
def study(tmp_path):
    """Writes study.yaml, with the runner's type on line 2, and loads it."""

    def study(runner, factors, **keys):
        objective = {} if {"minimize", "maximize"} & set(keys) else {"maximize": "score"}
        YAML().dump(
            {"runner": runner, "factors": factors, **objective, **keys}, tmp_path / "study.yaml"
        )
        return load_study(tmp_path / "study.yaml")

    return study


@pytest.fixture
def runner(study):
    """The same, built as a worker builds it."""
    return lambda *parts, **keys: build_runner(runner_setup(study(*parts, **keys)))


@pytest.fixture
def job(tmp_path):
    return lambda seed=1, **settings: Job(settings, seed, tmp_path / "trial")
