"""What a script or its trials change by themselves stops nothing, and hides no real edit."""

import json
import subprocess
import sys
import time
from types import ModuleType

import pytest

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.errors import StoreError
from doe_ml.store.provenance import alike
from doe_ml.store.references import reference_digests
from doe_ml.study.file.load import load_study


def write_study(folder, script=None, levels=(1, 2)):
    study = {"factors": {"x": levels}, "maximize": "y", "design": "factorial"}
    if script:
        (folder / "job.sh").write_text(script.replace("python ", f"{sys.executable} "))
        study["runner"] = {"type": "command", "run": "bash job.sh {x}"}
    (folder / "s.yaml").write_text(json.dumps(study))
    return folder / "s.yaml"


def notebook(text):
    exec(text, names := {"__name__": "__main__"})
    return names


@pytest.mark.parametrize(
    "value",
    [
        "time.time()",
        "time.perf_counter()",
        "time.time_ns()",
        "tempfile.mkdtemp(dir='.')",
        "{'out': pathlib.Path(tempfile.mkdtemp(prefix='run', dir='.')) / 'm.pt'}",
        "f'runs/{datetime.datetime.now():%Y-%m-%d_%H-%M-%S.%f}'",
        "f'runs/resnet18_{datetime.datetime.now():%Y%m%d-%H%M%S%f}/best.pt'",
        "f'run{time.time()}'",
    ],
)
def test_a_clock_reading_or_a_fresh_folder_is_no_edit(tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    text = f"import datetime, pathlib, tempfile, time\nV = {value}\ndef f(x, v=V): return V"
    first = reference_digests(notebook(text)["f"], tmp_path, ["x"])
    time.sleep(0.002)
    second = reference_digests(notebook(text)["f"], tmp_path, ["x"])
    assert [name for name in first if not alike(first[name], second[name])] == []


STATE = """
import argparse, pandas as pd
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
cfg, more = {"x": 0, "epochs": 1, "opt": {"lr": 0, "wd": 0}}, {"depth": 1}
args, model, pipe, cv = argparse.Namespace(x=0, n=1), SVC(), make_pipeline(SVC()), KFold(2)
hist, best, tally, frame = {}, [0], {"n": 0, "all": []}, pd.DataFrame({"a": [1]})
START = "runs/2020-01-01_12-00-00/best.pt"
def train(x):
    cfg["x"] = cfg["opt"]["lr"] = args.x = hist[x, 1] = frame["b"] = x
    best[0] = max(best[0], x)
    tally["n"] += 1
    tally["all"].append(x)
    more.update({"x": x})
    model.set_params(C=x), pipe.set_params(svc__C=x)
    return x + cv.get_n_splits() + len(START)
"""


@pytest.mark.parametrize(
    ("cell", "changed"),
    [
        ("pass", []),
        ("cfg['epochs'] = 2", ["cfg.epochs"]),
        ("cfg['opt']['wd'] = 2", ["cfg.opt.wd"]),
        ("cfg['dropout'] = 0.5", ["cfg"]),
        ("more['depth'] = args.n = 2", ["args.n", "more.depth"]),
        ("model.degree = pipe[0].degree = 9", ["model.degree", "pipe.svc__degree"]),
        ("frame['a'] = 2", ["frame.a"]),
        ("cv = KFold(100)", ["cv"]),
        ("START = START.replace('12', '13')", ["START"]),
    ],
)
def test_a_call_by_hand_is_no_edit_and_hides_none(tmp_path, cell, changed):
    names = notebook(STATE)
    before = reference_digests(names["train"], tmp_path, ["x"])
    names["train"](5)
    exec(cell, names)
    after = reference_digests(names["train"], tmp_path, ["x"])
    assert sorted(name for name in before if before[name] != after[name]) == changed


def test_a_key_that_a_helper_sets_leaves_the_others_watched(tmp_path):
    text = "cfg = {'x': 0, 'epochs': 1}\ndef put(to, x): to['x'] = x\n"
    names = notebook(text + "def train(x): return put(cfg, x) or x")
    for _ in range(2):
        doe_ml.run(study := write_study(tmp_path), names["train"])
    names["cfg"]["epochs"] = 2
    with pytest.raises(StoreError, match=r"^cfg.epochs changed since"):
        doe_ml.run(study, names["train"])


def test_an_import_inside_the_function_is_followed(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "helper", helper := ModuleType("helper"))
    exec("def f(x): return x", vars(helper))
    train = notebook("def train(x):\n from helper import f\n return f(x)")["train"]
    doe_ml.run(study := write_study(tmp_path), train)
    exec("def f(x): return x + 100", vars(helper))
    with pytest.raises(StoreError, match=r"^helper.f changed since"):
        doe_ml.run(study, train)


JOB = """
usage() { cat <<END
It's all in notes.md
END
}
[ -z "$1" ] && echo "usage: see README.md" >&2
KEPT=kept.txt
if [ $1 -gt $(cat best.txt) ]; then echo $1 > best.txt; cp best.txt "$KEPT"; fi
echo "y: $(PYTHONPATH=src python train.py $1 data.txt)"
"""


def test_a_shell_script_depends_on_what_it_runs_not_on_what_it_writes_or_prints(tmp_path):
    (tmp_path / "src").mkdir()
    inputs = ["data.txt", "src/model.py", "train.py"]
    files = [*inputs, "README.md", "notes.md", "best.txt", "kept.txt"]
    for name in files:
        (tmp_path / name).write_text("3")
    (tmp_path / "train.py").write_text("import sys, model; print(sys.argv[1])")
    doe_ml.run(write_study(tmp_path, JOB))
    assert doe_ml.run(study := write_study(tmp_path, JOB, [1, 2, 4])).best.observed == 4
    assert (tmp_path / "kept.txt").read_text() == "4\n"
    for name in files:
        (tmp_path / name).write_text("9")
    assert read_status(load_study(study)).stale == inputs


@pytest.mark.parametrize(
    ("change", "best", "stale"),
    [("grep -q 10 data.csv || echo 10 > data.csv", 11, ["data.csv"]), ("echo >> data.csv", 1, [])],
)
def test_data_that_change_under_the_first_trial(tmp_path, change, best, stale):
    (data := tmp_path / "data.csv").write_text("0")
    time.sleep(0.02)

    def train(x):
        base = float(data.read_text())
        subprocess.run(["sh", "-c", change], cwd=tmp_path, check=True)  # where no hook sees it
        return base + 1

    study = write_study(tmp_path)
    study.write_text(study.read_text().replace("maximize", "minimize"))
    assert doe_ml.run(study, train).best.observed == best
    data.write_text("100")
    assert read_status(load_study(study)).stale == stale


def test_a_handled_signal_outlasts_the_next_python(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, signal\nsignal.signal(15, lambda *_: open('stopped', 'w').close())\n"
        "os.path.exists('once') or (os.mkdir('once'), signal.raise_signal(15))"
    )
    script = "rm -f stopped\npython train.py\npython -c pass\n"
    script += "if [ -e stopped ]; then echo y=100; else echo y=$1; fi"
    assert doe_ml.run(write_study(tmp_path, script)).best.observed == 2
