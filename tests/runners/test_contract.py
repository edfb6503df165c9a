"""What every runner promises, whatever it computes."""

import copy
import math
import pickle
import subprocess
import sys

import pytest

from doe_ml.errors import DoeError, RunnerError
from doe_ml.runners.registry import build_runner, open_runner

SCRIPT = """
import random, sys
open(__file__ + ".imported", "w").close()

def train(max_depth, seed):
    if max_depth < 1:
        raise ValueError("max_depth is too small")
    return {"r2": max_depth + random.Random(seed).random()}

if __name__ == "__main__":
    print(train(*map(int, sys.argv[1:])))
"""
SECTIONS = {
    "function": {"target": "train.py:train"},
    "command": {"run": "{python} train.py {max_depth} {seed}"},
    "sklearn": {"model": "sklearn.tree.DecisionTreeRegressor", "data": "t.csv", "target": "y"},
}


@pytest.fixture(params=SECTIONS)
def section(request, write):
    write("train.py", SCRIPT)
    write("t.csv", "x,y\n" + "".join(f"{x / 7},{math.sin(x / 9)}\n" for x in range(80)))
    return {"type": request.param, **SECTIONS[request.param]}


@pytest.fixture
def opened(section, study):
    return open_runner(study(section, {"max_depth": [0, 1, 4]}, maximize="r2"))


def test_a_result_depends_on_settings_and_seed_alone(opened, job, tmp_path, monkeypatch):
    setup, _ = opened
    monkeypatch.chdir(tmp_path.parent)
    warm, fresh = (build_runner(pickle.loads(pickle.dumps(setup))) for _ in range(2))
    trial = job(seed=1, max_depth=4)
    before = copy.deepcopy(trial)
    others = [warm.run(job(seed=2, max_depth=4))["r2"], warm.run(job(seed=1, max_depth=1))["r2"]]
    assert warm.run(trial)["r2"] == fresh.run(trial)["r2"] not in others
    assert trial == before


def test_a_failure_costs_one_trial(opened, job):
    runner = build_runner(opened[0])
    with pytest.raises(Exception, match="max_depth") as failure:
        runner.run(job(max_depth=0))
    assert not isinstance(failure.value, DoeError)
    assert math.isfinite(runner.run(job(max_depth=1))["r2"])


def test_files_are_the_script_or_the_data(opened, tmp_path):
    setup, runner = opened
    assert runner.files == (tmp_path / ("t.csv" if setup.type == "sklearn" else "train.py"),)


def test_opening_runs_no_user_code_and_imports_nothing_heavy(opened, tmp_path):
    code = (
        "import sys; from doe_ml.study.file.load import load_study; "
        "from doe_ml.runners.registry import open_runner; "
        "open_runner(load_study('study.yaml'))[1].files; "
        "print({'sklearn', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"set()\n"
    assert not (tmp_path / "train.py.imported").exists()


def test_a_misspelt_option_gets_its_line_and_a_suggestion(section, study):
    kind, (key, value), *rest = section.items()
    misspelt = dict([kind, (key + "z", value), *rest])
    with pytest.raises(RunnerError, match=rf"study.yaml:3: .*{key}z. Did you mean {key}\?"):
        open_runner(study(misspelt, {"max_depth": [1, 2]}))


def test_a_factor_that_nothing_takes_stops_the_study_before_any_trial(section, runner):
    with pytest.raises(RunnerError, match=r"study.yaml:\d+: .*colour"):
        runner(section, {"max_depth": [1, 2], "colour": ["red", "blue"]}, maximize="r2")


def test_a_missing_file_is_named(section, study, tmp_path):
    for name in "train.py", "t.csv":
        (tmp_path / name).unlink()
    with pytest.raises(RunnerError, match=r"study.yaml:\d: there is no file .*(train.py|t.csv)"):
        open_runner(study(section, {"max_depth": [1, 2]}))
