"""Results of different code or data never mix, and an unrelated edit stops nothing."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import numpy as np
import pandas as pd
import pytest

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.errors import DoeError, StoreError
from doe_ml.study.file.load import load_study

SCRIPT = """
import os, pathlib, sys
BASE = float(open("data/base.txt").read())
def train(x):
    import importlib; importlib.import_module("plugin")
    pathlib.Path("conf/model/a.yaml").read_text(), open("s.yaml").read()
    if not os.path.exists("features.bin"):
        open("features.bin", "w").write("made")
    os.system("echo $$ > by_shell.bin")
    open("features.bin").read(), open("by_shell.bin").read()
    open("out.json", "w").write(str(x))
    return BASE + x
if __name__ == "__main__":
    "--config=named.cfg" in sys.argv and os.system("read -r _ < name''d.cfg")
    print("y =", train(int(sys.argv[1])))
"""
FILES = {
    "train.py": SCRIPT,
    "plugin.py": "",
    "data/base.txt": "1",
    "conf/model/a.yaml": "",
    "conf/model/b.yaml": "",
    "job.sh": f"# see notes.txt\n. ./env.sh\n{sys.executable} train.py $1 --out out.json",
    "env.sh": "",
    "named.cfg": "",
    "out.json": "",
    "notes.txt": "",
}
READ = ["conf/model/a.yaml", "data/base.txt", "plugin.py", "train.py"]


def write_study(folder, name="s.yaml", **keys):
    study = {"factors": {"x": [1, 2]}, "maximize": "y", "design": "factorial"} | keys
    (folder / name).write_text(json.dumps(study))
    return folder / name


@pytest.mark.parametrize(
    ("runner", "further"),
    [
        ({"type": "function", "target": "train.py:train"}, []),
        ({"type": "command", "run": "{python} train.py {x} --config=named.cfg"}, ["named.cfg"]),
        ({"type": "command", "run": "bash job.sh {x}"}, ["env.sh", "job.sh"]),
    ],
)
def test_what_trials_read_is_watched_and_nothing_else(tmp_path, runner, further, capsys):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    study, inputs = write_study(tmp_path, runner=runner), sorted(READ + further)
    assert doe_ml.run(study).best.observed == 3
    for name in {*FILES, "features.bin", "by_shell.bin"} - {*inputs}:
        (tmp_path / name).write_text("edited")
    write_study(tmp_path, runner=runner, factors={"x": [1, 2, 3]})
    assert doe_ml.run(study).best.observed == 4
    (tmp_path / "features.bin").unlink()
    assert "No trial ran" not in capsys.readouterr().err
    doe_ml.run(study)
    assert "No trial ran" in capsys.readouterr().err

    for name in inputs:
        (tmp_path / name).write_text(FILES[name] + "\n")
    assert read_status(load_study(study)).stale == inputs
    with pytest.raises(StoreError, match=r"conf/model/a.yaml, data/base.txt, .* changed since 3"):
        doe_ml.run(study)
    doe_ml.run(study, keep_results=True)
    assert read_status(load_study(study)).stale == []


def test_every_view_says_that_results_are_stale(tmp_path, doe, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (data := tmp_path / "data.txt").write_text("1")
    study = write_study(tmp_path)
    doe_ml.run(study, lambda x: x + float(data.read_text()))
    data.write_text("2")
    said = "These results are stale: data.txt changed"
    assert said in doe("status", study).stdout
    assert doe_ml.analyze(study).warnings[0].text.startswith(said)
    doe_ml.write_report(study, tmp_path / "report.md")
    assert said in (tmp_path / "report.md").read_text()


def test_a_program_keeps_its_own_sitecustomize(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("print('y=7')")
    runner = {"type": "command", "run": "{python} -c pass {x}", "env": {"PYTHONPATH": "site"}}
    assert doe_ml.run(write_study(tmp_path, runner=runner)).best.observed == 7


NOTEBOOK = """
import functools, numpy as np, pandas as pd
from sklearn.linear_model import Ridge
X, FRAME, UNUSED = np.arange(4.0), pd.DataFrame({"a": ["u", "v"]}), 1
history, seen, count, rng, model = [], {}, 0, np.random.default_rng(0), Ridge()
class Scaler:
    def scale(self): return 1
@functools.cache
def inner(): return 1
def helper(x): return x * inner() * Scaler().scale()
def train(x):
    global count
    count += 1
    history.append(x)
    seen[len(seen)] = rng.random()
    model.fit(X[:, None], X)
    return helper(x) + sum(X[i] for i in range(2)) + len(FRAME)
"""


@pytest.mark.parametrize(
    ("cell", "changed"),
    [
        ("def helper(x): return -x", "helper"),
        ("inner = functools.cache(lambda: 2)", "inner"),
        ("class Scaler:\n def scale(self): return 2", "Scaler.scale"),
        ("X[3] = 0", "X"),
        ("FRAME.loc[0, 'a'] = 'w'", "FRAME"),
        ("model = Ridge(alpha=2)", "model.alpha"),
        ("UNUSED = 2; history.clear(); seen.clear(); count = 9", None),
        ("\n\n" + NOTEBOOK, None),
    ],
)
def test_what_a_function_refers_to_counts_as_its_code(tmp_path, cell, changed):
    study, notebook = write_study(tmp_path), {"__name__": "__main__"}
    exec(NOTEBOOK, notebook)
    doe_ml.run(study, notebook["train"])
    doe_ml.run(study, notebook["train"])
    exec(cell, notebook)
    if changed:
        with pytest.raises(StoreError, match=f"^{changed} changed since"):
            doe_ml.run(study, notebook["train"])
    else:
        doe_ml.run(study, notebook["train"])


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, list])
def test_bound_and_enclosed_data_count(tmp_path, kind):
    def enclosing(data):
        return lambda x: x + len(data)

    for name, make in ("a.yaml", enclosing), ("b.yaml", lambda data: partial(sized, data=data)):
        study = write_study(tmp_path, name)
        doe_ml.run(study, make(kind([1, 2])))
        doe_ml.run(study, make(kind([1, 2])))
        with pytest.raises(StoreError, match=r"^data changed since"):
            doe_ml.run(study, make(kind([1, 3])))


def sized(x, data):
    return x + len(data)


def test_another_process_finds_the_same_digests(tmp_path):
    write_study(tmp_path)
    script = "WORDS = {'a', 'b', 'c'}\ndef f(x): return x + len(WORDS) + (x in {'u', 'v', 'w'})\n"
    for extra in "", "# unrelated\n":
        (tmp_path / "go.py").write_text(f"{extra}import doe_ml\n{script}doe_ml.run('s.yaml', f)")
        done = subprocess.run([sys.executable, "go.py"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
    assert b"No trial ran" in done.stderr


def test_a_store_of_the_last_release_resumes_with_its_secret(tmp_path):
    calls, secret = [], {"api_key": "sk-0123456789"}
    study = write_study(tmp_path, fixed=secret)

    def train(x, api_key):
        calls.append(x)
        return sized(x, api_key)

    doe_ml.run(study, train)
    with closing(sqlite3.connect(tmp_path / "s.doe/results.sqlite")) as store, store:
        code = json.loads(store.execute("SELECT code FROM runs").fetchone()[0])
        store.execute(
            "UPDATE runs SET code = ?", [json.dumps({"the function": code["the function"]})]
        )
        store.execute("UPDATE attempts SET fixed = ?", [json.dumps(secret)])
    write_study(tmp_path, fixed=secret, factors={"x": [1, 2, 3]})
    assert doe_ml.run(study, train).trials.used == len(calls) == 3


def test_two_study_files_never_share_a_store(tmp_path):
    doe_ml.run(write_study(tmp_path), lambda x: x)
    with pytest.raises(StoreError, match=r"s.yaml lies beside it.*Rename one"):
        doe_ml.run(write_study(tmp_path, "s.yml"), lambda x: x)


def test_a_renamed_study_names_the_store_beside_it(tmp_path, capsys, doe):
    study = write_study(tmp_path, fixed={"data": "ab"})
    doe_ml.run(study, sized)
    study = study.rename(tmp_path / "new.yaml")
    for call in partial(doe_ml.run, function=sized), doe_ml.analyze, doe_ml.ask:
        with pytest.raises(DoeError, match=r"results in s.doe.*rename its store to new.doe"):
            call(study)
    doe_ml.run(write_study(tmp_path, "other.yaml"), lambda x: x)
    assert "results in s.doe" in capsys.readouterr().err
    doe_ml.ask(write_study(tmp_path, "edited.yaml"))
    assert "results in s.doe" in capsys.readouterr().err
    assert "results in s.doe" in doe("ask", write_study(tmp_path, "again.yaml")).stderr


def test_an_edit_that_is_undone_within_a_trial_is_noticed(tmp_path):
    (config := tmp_path / "c.yaml").write_text("1")
    calls = []

    def train(x):
        calls.append(x)
        if calls[1:]:  # as an editor would, where no hook sees it
            subprocess.run(["sh", "-c", "echo 100 > c.yaml"], cwd=tmp_path, check=True)
        score = float(config.read_text())
        if calls[1:]:
            subprocess.run(["sh", "-c", "printf 1 > c.yaml"], cwd=tmp_path, check=True)
        return score

    with pytest.raises(StoreError, match=r"c.yaml changed during the run"):
        doe_ml.run(study := write_study(tmp_path), train)
    assert read_status(load_study(study)).trials.done == 1


READER = "import sys; open('c.json').read(); print('y =', sys.argv[1])"
CHILDREN = """
import joblib, multiprocessing, subprocess, sys
def read(name): return len(open(name).read())
def train(x):
    subprocess.run([sys.executable, "read.py", "1"], check=True)
    joblib.Parallel(2)([joblib.delayed(read)("loky.txt")])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return x + pool.apply(read, ["fork.txt"])
"""


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("python ", f"{sys.executable} "))


@pytest.mark.parametrize(
    ("run", "job", "stale"),
    [
        ("bash job.sh {x}", "export PYTHONPATH=$PWD\npython read.py $1", ["c.json"]),
        ("bash job.sh {x}", "PYTHONPATH=. python read.py $1 | cat", ["c.json"]),
        ("bash job.sh {x}", "sed -i s/a/$1/ c.json\npython read.py $1", ["c.json"]),
        ("bash job.sh {x}", "source .env\necho y=$1", [".env"]),
        ("bash job.sh {x} data_cache/a.csv", "cat $2; echo; echo y=$1", ["data_cache/a.csv"]),
        ("bash job.sh {x} ../c.json", "cat $2; echo; echo y=$1", ["../c.json"]),
        ("bash job.sh {x} c.json", "srun() { :; }; srun $2; echo y=$1", ["c.json"]),
        ("bash ../job.sh {x}", "cd ..\npython read.py $1", ["../c.json"]),
    ],
)
def test_an_input_is_watched_wherever_the_command_reaches_it(tmp_path, run, job, stale):
    data = dict.fromkeys(["c.json", ".env", "data_cache/a.csv"], "K=a")
    for folder in tmp_path, tmp_path / "study":
        lay_out(folder, data | {"job.sh": job, "read.py": READER})
    for levels in [1, 2], [1, 2, 3]:
        study = write_study(folder, runner={"type": "command", "run": run}, factors={"x": levels})
        assert doe_ml.run(study).best.observed == levels[-1]
    for folder in tmp_path, tmp_path / "study":
        lay_out(folder, dict.fromkeys(data, "K=b"))
    assert read_status(load_study(study)).stale == stale
    with pytest.raises(StoreError, match=f"^{stale[0]} changed since 3"):
        doe_ml.run(study)


def test_what_a_functions_child_processes_read_is_watched(tmp_path):
    inputs = dict.fromkeys(["c.json", "fork.txt", "loky.txt"], "") | {"read.py": READER}
    lay_out(tmp_path, inputs | {"f.py": CHILDREN})
    doe_ml.run(study := write_study(tmp_path, runner={"type": "function", "target": "f.py:train"}))
    lay_out(tmp_path, dict.fromkeys(inputs, "edited"))
    assert read_status(load_study(study)).stale == list(inputs)


def test_a_trial_in_this_process_reports_its_child_and_leaves_the_environment(tmp_path):
    lay_out(tmp_path, {"c.json": "", "read.py": READER})
    line, before = (sys.executable, "read.py", "1"), dict(os.environ)
    doe_ml.run(study := write_study(tmp_path), lambda x: x + subprocess.call(line, cwd=tmp_path))
    assert dict(os.environ) == before
    lay_out(tmp_path, {"c.json": "edited"})
    assert read_status(load_study(study)).stale == ["c.json"]


def test_a_new_file_counts_where_trials_read_all_of_its_kind(tmp_path):
    def train(x):
        shards = [one.read_text() for one in (tmp_path / "data").glob("*.csv")]
        return x + len(shards) + len(min((tmp_path / "some").iterdir()).read_text())

    lay_out(tmp_path, dict.fromkeys(["data/a.csv", "some/a.csv", "some/b.csv"], "1"))
    time.sleep(0.02)
    doe_ml.run(study := write_study(tmp_path), train)
    lay_out(tmp_path, {"data/notes.txt": "", "some/c.csv": ""})
    doe_ml.run(study, train)
    lay_out(tmp_path, {"data/b.csv": ""})
    with pytest.raises(StoreError, match=r"^data/\*.csv changed since"):
        doe_ml.run(study, train)


def test_large_data_are_known_by_more_than_their_age(tmp_path):
    def train(x):
        return x + len((tmp_path / "data/d.bin").read_bytes())

    lay_out(tmp_path, {"data/d.bin": "a" * 11_000_000, "v2/d.bin": "b" * 11_000_000})
    time.sleep(0.02)
    doe_ml.run(study := write_study(tmp_path), train)
    (tmp_path / "data/d.bin").touch()
    doe_ml.run(study, train)
    (tmp_path / "data").rename(tmp_path / "v1")
    (tmp_path / "v2").rename(tmp_path / "data")
    doe_ml.ask(study)
    with pytest.raises(StoreError, match=r"^data/d.bin changed since"):
        doe_ml.run(study, train)


@pytest.mark.parametrize(
    ("name", "texts", "stale"),
    [
        ("data_cache/a.csv", ("1", "2"), True),
        ("data/logs/clicks.jsonl", ("1", "2"), True),
        ("cache/state.txt", ("1", "2"), False),
        ("hf_token.txt", ("a8f3k2j9d7s1", "a8f3k2j9d7s2"), False),
        ("c.json", ('{"api_key": "a8f3k2j9d7s1"}', '{"api_key": "a8f3k2j9d7s2"}'), False),
        (
            "c.json",
            ('{"api_key": "a8f3k2j9d7s1", "n": 1}', '{"api_key": "a8f3k2j9d7s1", "n": 2}'),
            True,
        ),
    ],
)
def test_data_count_in_any_folder_and_keys_in_none(tmp_path, name, texts, stale):
    lay_out(tmp_path, {name: texts[0]})
    doe_ml.run(study := write_study(tmp_path), lambda x: x * len((tmp_path / name).read_text()))
    lay_out(tmp_path, {name: texts[1]})
    assert read_status(load_study(study)).stale == [name] * stale
