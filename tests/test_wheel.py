"""The built wheel works outside the checkout, without the extras."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
# doe's own editable install is left out too, so that only the wheel can answer.
ABSENT = ("*doe_ml*", "*.pth", "jax*", "optax*", "dask*", "distributed*", "optuna*", "statsmodels*")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")))
    with ZipFile(path) as archive:
        yield archive


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `doe` of a new environment. Its dependencies are linked, so no network is needed."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(map(package.match, ABSENT)):
            (packages / package.name).symlink_to(package)
    wheel.extractall(packages)
    script = Path(shutil.copy(Path(sys.executable).with_name("doe"), home / "bin"))
    return home / "bin" / "python", script


@pytest.fixture
def outside(installed, tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run(
            [*installed, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_the_wheel_holds_every_template_and_asset(wheel):
    files = [path for path in ROOT.glob("doe_ml/**/*.*") if "__pycache__" not in path.parts]
    assert {path.suffix for path in files} >= {".yaml", ".html", ".css", ".js", ".md", ".typed"}
    assert {str(path.relative_to(ROOT)) for path in files} <= set(wheel.namelist())
    assert "doe_watch.pth" in wheel.namelist()


def test_init_run_and_report_in_an_empty_folder(outside, tmp_path):
    outside("init", "function")
    assert "loss depends on lr" in outside("run", "study.yaml").stdout
    outside("report", "study.yaml")
    assert "<svg" in (tmp_path / "study-report.html").read_text()
    assert "runner" in json.loads(outside("schema").stdout)["properties"]


def test_a_missing_extra_is_named_in_one_line(outside, tmp_path):
    outside("init", "function")
    shutil.copy(ROOT / "studies/karsein.yaml", tmp_path)
    for extra, arguments in (
        ("models", ["karsein.yaml"]),
        ("cluster", ["study.yaml", "--scheduler", "scheduler.json"]),
    ):
        (line,) = outside("run", *arguments, status=2).stderr.splitlines()
        assert f'pip install "doe-ml[{extra}]"' in line
