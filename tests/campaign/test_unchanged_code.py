"""What a script or its trials change by themselves stops nothing, and hides no real edit."""

import functools
import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext
from types import ModuleType

import pytest

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.errors import StoreError
from doe_ml.store.digests import alike
from doe_ml.store.references import references
from doe_ml.study.file.load import load_study


def write_study(folder, script=None, levels=(1, 2)):
    study = {"factors": {"x": levels}, "maximize": "y", "design": "factorial"}
    if script:
        (folder / "job.sh").write_text(script.replace("python ", f"{sys.executable} "))
        study["runner"] = {"type": "command", "run": "bash job.sh {x}"}
    (folder / "s.yaml").write_text(json.dumps(study))
    return folder / "s.yaml"


def reference_digests(*given):
    return references(*given).digests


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
        "datetime.datetime.now()",
        "[argparse.Namespace(began=time.time())]",
        "logging.getLogger(), threading.Lock(), random.Random(), numpy.random.default_rng()",
    ],
)
def test_a_clock_reading_or_a_fresh_folder_is_no_edit(tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    text = "import argparse, datetime, logging, numpy, pathlib, random, tempfile, threading, time\n"
    text += f"V = {value}\ndef f(x, v=V): return V"
    first = reference_digests(notebook(text)["f"], tmp_path, ["x"])
    time.sleep(0.002)
    second = reference_digests(notebook(text)["f"], tmp_path, ["x"])
    assert [name for name in first if not alike(first[name], second[name])] == []


STATE = """
import argparse, pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
cfg, more = {"x": 0, "epochs": 1, "opt": {"lr": 0, "wd": 0}}, {"depth": 1}
args, model, pipe, cv = argparse.Namespace(x=0, n=1), SVC(), make_pipeline(SVC()), KFold(2)
hist, best, tally, frame = {}, [0], {"n": 0, "all": []}, pd.DataFrame({"a": [1]})
flat, widths, other = {"opt.lr": 0, "opt.wd": 0, 3: 0}, [0, 8], {"x": 0, "epochs": 1}
sizes, prices = [0], pd.DataFrame({"cost ($)": [1]})
axes = Figure().subplots()
START = "runs/2020-01-01_12-00-00/best.pt"
def train(x):
    cfg["x"] = cfg["opt"]["lr"] = args.x = hist[x, 1] = frame["b"] = x
    alias = other
    alias["x"] = flat["opt.lr"] = widths[0] = x
    model.fit([[0], [1]], [0, 1])
    copied = sizes[:]
    rows = prices[prices["cost ($)"] < 9]
    copied[0] = rows["b"] = x
    axes.plot([0, x])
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
        ("cv = KFold(100)", ["cv.n_splits"]),
        ("flat['opt.wd'] = flat[3] = 2", ["flat.3", "flat.opt.wd"]),
        ("widths[1] = 2", ["widths.1"]),
        ("sizes.append(2)", ["sizes"]),
        ("prices['cost ($)'] = 2", ["prices"]),
        ("more['dropout'] = 0.5", ["more"]),
        ("other['epochs'] = 2", ["other.epochs"]),
        ("model.fit([[0], [2]], [1, 0])", []),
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
    (tmp_path / "train.py").write_text("import sys, model; open(sys.argv[2]); print(sys.argv[1])")
    doe_ml.run(write_study(tmp_path, JOB))
    assert doe_ml.run(study := write_study(tmp_path, JOB, [1, 2, 4])).best.observed == 4
    assert (tmp_path / "kept.txt").read_text() == "4\n"
    for name in files:
        (tmp_path / name).write_text("9")
    assert read_status(load_study(study)).stale == inputs


@pytest.mark.parametrize("keys", ["'x', 'epochs'", "'opt.lr', 'opt.wd'", "0, 1", "0.5, 1.5"])
@pytest.mark.parametrize("size", [0, 300])
def test_a_key_that_a_helper_sets_leaves_the_others_watched(tmp_path, keys, size):
    text = f"A, B = {keys}\ncfg = dict.fromkeys([A, B, *range(2, {size})], 0)\n"
    text += "def put(to, x): to[A] = x\ndef train(x): return put(cfg, x) or x"
    study, used = write_study(tmp_path), notebook(text)
    for names in used, used, notebook(text), used:
        doe_ml.run(study, names["train"])
    used["cfg"][used["B"]] = 2
    with pytest.raises(StoreError, match=r"^cfg\S* changed since"):
        doe_ml.run(study, used["train"])


@pytest.mark.parametrize(
    ("step", "workers"), [("global cfg; cfg = cfg | {'x': x}", 1), ("c = cfg; c['x'] = x", 2)]
)
def test_a_config_that_is_rebound_or_aliased_counts_key_by_key(tmp_path, step, workers):
    names = notebook(f"cfg = dict(x=0, epochs=1)\ndef train(x):\n {step}\n return x")
    for by_hand in 5, 6:
        doe_ml.run(study := write_study(tmp_path), names["train"], workers=workers)
        names["train"](by_hand)
    names["cfg"]["epochs"] = 2
    with pytest.raises(StoreError, match=r"^cfg.epochs changed since"):
        doe_ml.run(study, names["train"], workers=workers)


@pytest.mark.parametrize(
    "step", ["global X; X = X / X.max()", "X['a'] = X['a'] / 2", "X.iloc[:] = X.to_numpy() / 2"]
)
def test_data_that_trials_rescale_stay_watched(tmp_path, step):
    text = "import pandas as pd\nX = pd.DataFrame({'a': [1.0, 4.0]})\n"
    text += f"def train(x):\n {step}\n return x"
    study, used = write_study(tmp_path), notebook(text)
    for names in used, used, notebook(text):
        doe_ml.run(study, names["train"])
    with pytest.raises(StoreError, match=r"^X\S* changed since"):
        doe_ml.run(study, notebook(text.replace("4.0", "5.0"))["train"])


@pytest.mark.parametrize(
    "value",
    [
        "scipy.stats.norm(0, {})",
        "sklearn.metrics.make_scorer(sklearn.metrics.fbeta_score, beta={})",
        "[sklearn.model_selection.ParameterSampler(dict(), {})]",
        "sklearn.preprocessing.StandardScaler().fit([[0], [{}]])",
        "sklearn.ensemble.IsolationForest(random_state=0).fit([[0], [{}]])",
        "scipy.sparse.csr_matrix([[0, {}]])",
        "optax.adam({})",
        "datetime.timedelta({})",
        "datetime.datetime(2020, 1, {})",
        "re.compile('a' * 300 + '{}')",
        "collections.deque([{}])",
    ],
)
def test_the_settings_of_a_packages_object_count(tmp_path, value):
    text = "import collections, datetime, optax, re, scipy.stats, sklearn.ensemble\n"
    text += f"V = {value}\ndef f(x): return V"
    first, same, other = (
        reference_digests(notebook(text.format(n))["f"], tmp_path, ["x"]) for n in (1, 1, 2)
    )
    assert first == same
    assert not all(alike(first[name], other.get(name, first[name])) for name in first)


def run_script(folder, text):
    (folder / "go.py").write_text(f"import doe_ml\n{text}")
    return subprocess.run([sys.executable, "go.py"], cwd=folder, capture_output=True, text=True)


RUN_IDS = """
import functools, time, uuid
RUN_ID = uuid.uuid4().hex
OUT, TEACHER = f"runs/{RUN_ID}/best.pt", "3f2b8c1e9d4a4b7f8a6c5d4e3f2a1b0c"
def train(x, began, epochs): return x + len(RUN_ID + OUT + TEACHER)
doe_ml.run("s.yaml", functools.partial(train, began=time.time(), epochs=1))
"""


def test_a_new_run_id_or_bound_time_is_no_edit_but_a_pasted_id_is(tmp_path):
    write_study(tmp_path)
    run_script(tmp_path, RUN_IDS)
    assert "No trial ran" in run_script(tmp_path, RUN_IDS).stderr
    edited = RUN_IDS.replace("3f2b", "4f2b").replace("epochs=1", "epochs=2")
    assert "TEACHER, epochs and the function changed" in run_script(tmp_path, edited).stderr


@pytest.mark.parametrize(
    "line", ["from lib.helper import f", "f = importlib.import_module('lib.helper').f"]
)
def test_a_module_that_only_one_run_had_loaded_is_watched(tmp_path, line):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/helper.py").write_text("from .deep import f")
    (tmp_path / "lib/deep.py").write_text("def f(x): return x")
    write_study(tmp_path)
    text = f"import importlib\ndef train(x):\n {line}\n return f(x)\ndoe_ml.run('s.yaml', train)"
    assert run_script(tmp_path, f"import lib.helper\n{text}").returncode == 0
    (tmp_path / "lib/deep.py").write_text("def f(x): return -x")
    assert "lib/deep.py changed since" in run_script(tmp_path, text).stderr


def changing_data(folder, tries, cached=False):
    """A function under whose first tries the data change, where no hook sees it."""
    (data := folder / "data.csv").write_text("0")
    time.sleep(0.02)
    calls, read = [], functools.cache(data.read_text) if cached else data.read_text

    def train(x):
        base = float(read())
        calls.append(x)
        if len(calls) <= tries:
            subprocess.run(["sh", "-c", "printf 1 >> data.csv"], cwd=folder, check=True)
        return base

    return train


@pytest.mark.parametrize(("edits", "cached"), [(1, False), (99, False), (1, True)])
def test_data_that_are_edited_under_the_first_trial_stop_the_run(tmp_path, edits, cached):
    with pytest.raises(StoreError, match=r"^data.csv changed during the run"):
        doe_ml.run(study := write_study(tmp_path), changing_data(tmp_path, edits, cached))
    assert read_status(load_study(study)).trials.done == 0


def test_a_file_that_changes_unseen_is_the_trials_own_once_the_user_says_so(tmp_path):
    train = changing_data(tmp_path, 99)
    doe_ml.run(write_study(tmp_path), train, keep_results=True)
    assert doe_ml.run(study := write_study(tmp_path, levels=[1, 2, 3]), train).trials.used == 3
    (tmp_path / "data.csv").write_text("100")
    assert read_status(load_study(study)).stale == []


def test_data_that_were_edited_before_they_were_first_read_are_watched(tmp_path):
    def train(x):
        subprocess.run(["sh", "-c", "[ -e data.csv ] || echo 1 > data.csv"], cwd=tmp_path)
        return float((tmp_path / "data.csv").read_text())

    doe_ml.run(study := write_study(tmp_path), train)
    (tmp_path / "data.csv").write_text("100")
    assert read_status(load_study(study)).stale == ["data.csv"]


def test_a_handled_signal_outlasts_the_next_python(tmp_path):
    (tmp_path / "train.py").write_text(
        "import os, signal\nsignal.signal(15, lambda *_: open('stopped', 'w').close())\n"
        "os.path.exists('once') or (os.mkdir('once'), signal.raise_signal(15))"
    )
    script = "rm -f stopped\npython train.py\npython -c pass\n"
    script += "if [ -e stopped ]; then echo y=100; else echo y=$1; fi"
    assert doe_ml.run(write_study(tmp_path, script)).best.observed == 2


@pytest.mark.parametrize(
    ("setting", "use", "changed"),
    [
        ("X = pd.DataFrame([{}])", "X.add(x)", "X"),
        ("X = pd.Index([{}])", "X.append(X)", "X"),
        ("N = {}", "global N\n if x > 9: N = 5\n x * N", "N"),
        ("os.environ['EPOCHS'] = '{}'", "os.environ['EPOCHS']", "$EPOCHS"),
        ("os.environ['EPOCHS'] = '{}'", "os.environ.get('EPOCHS', 5)", "$EPOCHS"),
        ("os.environ['EPOCHS'] = '{}'", "os.getenv('EPOCHS')", "$EPOCHS"),
        ("os.environ['SLURM_JOB_ID'] = '{}'", "os.environ['SLURM_JOB_ID']", None),
        ("os.environ['HF_TOKEN'] = '{}'", "os.environ['HF_TOKEN']", None),
        ("G = np.random.default_rng({})", "G.normal()", "G"),
    ],
)
def test_a_value_that_is_read_in_passing_counts(tmp_path, monkeypatch, setting, use, changed):
    monkeypatch.setattr(os, "environ", {})
    text = f"import os, numpy as np, pandas as pd\n{setting}\ndef f(x):\n {use}"
    one, other = (reference_digests(notebook(text.format(n))["f"], tmp_path, []) for n in (1, 2))
    assert {name for name in one if one[name] != other[name]} == {changed} - {None}


def test_a_process_id_or_the_order_of_a_set_is_no_edit(tmp_path, monkeypatch):
    text = "import os\nPID, NAMES, ORDER = os.getpid(), [*'abcdefgh'], [1, 2]\n"
    text += "USED = list(set(NAMES) - {'a'})\ndef f(x): return x + 0 * PID + len(USED + ORDER)\n"
    text += "doe_ml.run('s.yaml', f)"
    write_study(tmp_path)
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        said = run_script(tmp_path, text).stderr
    assert "No trial ran" in said
    edited = text.replace("{'a'}", "{'b'}").replace("[1, 2]", "[2, 1]")
    assert "ORDER and USED changed" in run_script(tmp_path, edited).stderr


LOGGER = """
import sqlite3, sys
if sys.argv[1] == "2":
    with sqlite3.connect(sys.argv[2]) as log:
        log.execute("CREATE TABLE IF NOT EXISTS best (x)")
        log.execute("INSERT INTO best VALUES (2)")
print("y =", sys.argv[1])
"""


@pytest.mark.parametrize("once", [False, True])
def test_a_database_that_some_trials_write_is_no_input(tmp_path, once):
    (tmp_path / "train.py").write_text(LOGGER)
    (tmp_path / "log.db").touch()
    time.sleep(0.02)
    script = "python train.py $1 log.db"
    script = f"[ -s log.db ] && echo y=$1 || {script}" if once else script
    doe_ml.run(write_study(tmp_path, script, [1, 3]))
    study = write_study(tmp_path, script, [1, 2, 3, 4])
    assert doe_ml.run(study).trials.used == doe_ml.run(study).trials.used == 4


LOOKUPS = """
def act_relu(x): return x
def act_tanh(x): return x
DATA_a, DATA_b, OTHER = [1], [2], [3]
def get(name): return {lookup}
def train(x): return get(f"act_{{x}}")(0) + len(get("DATA_a") + get("DATA_b"))
"""


@pytest.mark.parametrize("lookup", ["globals()[name]", "eval(name)"])
@pytest.mark.parametrize(
    ("cell", "changed"),
    [("DATA_b = [5]", "DATA_b"), ("act_tanh = lambda x: 1", "act_tanh"), ("OTHER = NEW = 1", None)],
)
def test_a_variable_that_is_reached_by_its_name_counts(tmp_path, lookup, cell, changed):
    names = notebook(LOOKUPS.format(lookup=lookup))
    doe_ml.run(study := write_study(tmp_path, levels=["relu", "tanh"]), names["train"])
    exec(cell, names)
    with pytest.raises(StoreError, match=f"^{changed} changed") if changed else nullcontext():
        doe_ml.run(study, names["train"])


@pytest.mark.parametrize("kind", ["random.Random", "np.random.RandomState"])
def test_a_generator_counts_by_its_seed_whatever_it_has_drawn(tmp_path, kind):
    def digests(seed, draws):
        text = f"import random, numpy as np\nG = {kind}({seed})\ndef f(x): return G.random()"
        f = notebook(text)["f"]
        for _ in range(draws):
            f(0)
        return reference_digests(f, tmp_path, [])

    assert digests(1, 0) == digests(1, 1) == digests(1, 50_000) != digests(2, 50_000)
    assert digests(None, 0) == digests(None, 9)
