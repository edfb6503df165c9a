import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from doe_ml.errors import RunnerError
from doe_ml.planning import plan
from doe_ml.runners.registry import open_runner, runner_setup
from doe_ml.study.file.load import load_study

MANUAL = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
FAULTY = """
from doe_ml.errors import RunnerError
def refuses(setup): raise RunnerError("no licence key.")
def raises(setup): return setup.options["url"]
def idle(setup): return object()
class Resplits:
    plannable = True
    def __init__(self, setup): self.overlap = setup.options["overlap"]
    def run(self, job): return 1
"""
ENTRY_POINTS = """
[doe_ml.runners]
parabola = doe_parabola:ParabolaRunner
broken = doe_absent:Runner
refuses = doe_faulty:refuses
raises = doe_faulty:raises
idle = doe_faulty:idle
resplits = doe_faulty:Resplits
function = doe_faulty:idle
"""


def example(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The manual's plug-in, as a wheel that pip installs into a folder of its own."""
    folder = tmp_path_factory.mktemp("plugin")
    wheel, info = folder / "doe_parabola-1.0-py3-none-any.whl", "doe_parabola-1.0.dist-info"
    files = {
        "doe_parabola.py": example("python"),
        "doe_faulty.py": FAULTY,
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: doe-parabola\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": ENTRY_POINTS,
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", wheel], check=True, capture_output=True)
    return str(folder / "site")


def test_an_installed_plugin_runs_a_study(site, doe, write):
    write("study.yaml", example("yaml"))
    assert "no runner of type parabola" in doe("run", "study.yaml", status=2).stderr
    installed = os.environ | {"PYTHONPATH": site}
    doe("run", "study.yaml", "--workers", 2, env=installed)
    analysis = json.loads(doe("analyze", "study.yaml", "--json", env=installed).stdout)
    assert analysis["trials"]["used"] == 15
    assert analysis["best"]["settings"] == {"x": 3}


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("sklaern", r":2: there is no runner of type sklaern. Did you mean sklearn\?"),
        ("broken", r":2: .*cannot be imported: ModuleNotFoundError: .*doe_absent"),
        ("refuses", r":1: no licence key."),
        ("raises", r":1: the runner raises could not start: KeyError: 'url'"),
        ("idle", r":2: doe_faulty:idle is not a runner"),
        ("function", r":2: several runners are named function"),
    ],
)
def test_a_runner_that_cannot_be_opened(site, study, monkeypatch, kind, message):
    monkeypatch.syspath_prepend(site)
    with pytest.raises(RunnerError, match=r"^\S*study.yaml" + message):
        open_runner(study({"type": kind}, {"x": [1, 2]}))


@pytest.mark.parametrize(
    ("kind", "overlap"), [("resplits", 0.25), ("raises", None), ("broken", None), ("absent", None)]
)
def test_a_plan_builds_only_a_plannable_runner(site, study, monkeypatch, kind, overlap):
    monkeypatch.syspath_prepend(site)
    assert plan(study({"type": kind, "overlap": 0.25}, {"x": [1, 2]})).power.overlap == overlap


def test_a_study_without_a_runner():
    with pytest.raises(RunnerError, match="has no runner"):
        runner_setup(load_study({"factors": {"x": [1, 2]}, "maximize": "y"}))


def test_a_fixed_seed_would_make_replicates_copies(study):
    with pytest.raises(RunnerError, match=r"seeds: \[7\]"):
        runner_setup(study("function", {"x": [1, 2]}, fixed={"seed": 7}))


def test_the_setup_describes_the_factors(study):
    cases = [{"when": {"a": "p"}, "levels": [1, 2]}, {"when": {"a": "q"}, "levels": [2, 3]}]
    factors = {
        "a": ["p", "q"],
        "b": {"levels": [True, False], "when": {"a": "p"}},
        "c": {"low": 1, "high": 9, "integer": True, "when": {"b": True}},
        "always": {"levels": [1, 2], "when": {"a": ["p", "q"]}},
        "cased": {"cases": cases},
    }
    setup = runner_setup(study("function", factors))
    assert (setup.levels["c"], setup.levels["cased"]) == ((1, 9), (1, 2, 3))
    assert setup.when == {"b": {"a": ("p",)}, "c": {"a": ("p",), "b": (True,)}}


def test_the_registry_is_light():
    code = "import sys, doe_ml.runners.registry; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
