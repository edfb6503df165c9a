"""Files that no hook sees being opened, or that lie elsewhere, are watched all the same."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
import venv
from contextlib import closing, nullcontext

import pandas as pd
import pytest
from pyarrow.parquet import read_table

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.errors import StoreError
from doe_ml.runners.watch.opens import name_from
from doe_ml.study.file.load import load_study

TRAIN = """
import sys, model
name = "small"
print("y =", int(sys.argv[1]) + len(open(f"conf/{name}.yaml").read()))
"""
LAUNCHER = """
import subprocess, sys
subprocess.run([sys.argv[1], "train.py", sys.argv[2]], env={"PYTHONPATH": "src"}, check=True)
"""
PROJECT = {
    "train.py": TRAIN,
    "src/model.py": "",
    "src/unused.py": "",
    "conf/small.yaml": "",
    "conf/large.yaml": "",
    "notes.md": "",
    "launch.py": LAUNCHER,
    "job.sh": "export PYTHONPATH=src\n$1 train.py $2",
    "Makefile": "train:\n\tPYTHONPATH=src $(PY) train.py $(X)",
}


def lay_out(folder, files, levels=(1, 2), **keys):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    folder.mkdir(exist_ok=True)
    study = {"factors": {"x": levels}, "maximize": "y", "design": "factorial"} | keys
    (folder / "s.yaml").write_text(json.dumps(study))
    time.sleep(0.02)  # the clock of file times is coarse
    return folder / "s.yaml"


def stale(study):
    return read_status(load_study(study)).stale


@pytest.fixture(scope="module")
def other_python(tmp_path_factory):
    """One of an environment without doe."""
    venv.create(home := tmp_path_factory.mktemp("environment"), symlinks=True)
    return home / "bin/python"


@pytest.mark.parametrize("has_doe", [True, False])
@pytest.mark.parametrize(
    ("run", "launcher"),
    [
        ("sh job.sh PYTHON {x}", "job.sh"),
        ("make -s train PY=PYTHON X={x}", "Makefile"),
        ("{python} launch.py PYTHON {x}", "launch.py"),
    ],
)
def test_a_launcher_may_replace_the_search_path(tmp_path, other_python, has_doe, run, launcher):
    if not shutil.which(run.split()[0].format(python=sys.executable)):
        pytest.skip("that program is absent")
    run = run.replace("PYTHON", sys.executable if has_doe else str(other_python))
    study = lay_out(tmp_path, PROJECT, runner={"type": "command", "run": run})
    assert doe_ml.run(study).best.observed == 2
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text + "\n")
    assert stale(study) == sorted([launcher, "conf/small.yaml", "src/model.py", "train.py"])


def test_a_script_that_a_function_starts_is_watched_with_its_inputs(tmp_path):
    files = {"job.sh": ". ./more.sh", "more.sh": "cat a.txt", "a.txt": "", "b.txt": ""}
    study = lay_out(tmp_path, files)
    doe_ml.run(study, lambda x: x + subprocess.call(["sh", "job.sh"], cwd=tmp_path))
    lay_out(tmp_path, dict.fromkeys(files, "2"))
    assert stale(study) == ["a.txt", "job.sh", "more.sh"]


def test_a_named_config_that_is_edited_under_the_first_trial_stops_the_run(tmp_path):
    files = {"job.sh": "cat c.yaml; echo y=$1; sh -c 'echo >> c.ya\"\"ml'", "c.yaml": ""}
    study = lay_out(tmp_path, files, runner={"type": "command", "run": "sh job.sh {x}"})
    with pytest.raises(StoreError, match=r"^c.yaml changed during the run"):
        doe_ml.run(study)


@pytest.mark.parametrize(("name", "stops"), [("live.csv", True), ("best.pt", False)])
def test_data_that_change_all_the_time_stop_the_run_but_a_checkpoint_does_not(
    tmp_path, name, stops
):
    def train(x):
        for _ in range(2):
            subprocess.run(["sh", "-c", f"echo >> {name}"], cwd=tmp_path, check=True)
            rows = len((tmp_path / name).read_text())
        return x + rows

    study = lay_out(tmp_path, {name: ""})
    with pytest.raises(StoreError, match=f"^{name} changed during") if stops else nullcontext():
        doe_ml.run(study, train)
    assert read_status(load_study(study)).trials.done == (0 if stops else 2)


def test_a_variable_that_a_runners_script_looks_up_counts(tmp_path, monkeypatch):
    files = {"t.py": "import os\nN = int(os.getenv('EPOCHS', 1))\ndef train(x): return x * N"}
    study = lay_out(tmp_path, files, runner={"type": "function", "target": "t.py:train"})
    doe_ml.run(study)
    monkeypatch.setenv("UNUSED", "2")
    doe_ml.run(study)
    monkeypatch.setenv("EPOCHS", "2")
    with pytest.raises(StoreError, match=r"^\$EPOCHS changed since"):
        doe_ml.run(study)


def test_a_hidden_failure_shows_in_a_python_without_the_hook(tmp_path, other_python):
    files = {
        "job.sh": f"PYTHONPATH=. {other_python} train.py $1 | tee log",
        "train.py": "import sys; print('y =', sys.argv[1]); assert sys.argv[1] == '1'",
    }
    study = lay_out(tmp_path, files, runner={"type": "command", "run": "sh job.sh {x}"})
    assert doe_ml.run(study).best.observed == 1


ARROW = "from pyarrow.parquet import read_table\n"
READERS = {
    "pyarrow": ARROW + "def rows(): return len(read_table(f'{AT}/d.parquet'))",
    "folder": ARROW + "def rows(): return len(read_table(AT))",
    "at the top": ARROW + "rows = read_table(AT + '/d.parquet').__len__",
    "sqlite": "import sqlite3\ndef rows():\n"
    " return len(sqlite3.connect(AT + '/d.db').execute('SELECT * FROM t').fetchall())",
    "python": "def rows(): return len(open(AT + '/d.csv').readlines())",
}


def write_data(folder, rows, suffix):
    folder.mkdir(parents=True, exist_ok=True)
    frame, path = pd.DataFrame({"a": range(rows)}), folder / f"d.{suffix}"
    if suffix == "db":
        with closing(sqlite3.connect(path)) as database:
            frame.to_sql("t", database, if_exists="replace")
    else:
        getattr(frame, f"to_{suffix}")(path)
    return path


@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize("reader", READERS)
def test_data_are_watched_whoever_opens_them_and_wherever(tmp_path, reader, outside):
    folder = tmp_path / "projects/study"
    place = tmp_path / "scratch" if outside else folder / "data"
    suffix = {"sqlite": "db", "python": "csv"}.get(reader, "parquet")
    data = write_data(place, 1, suffix)
    script = f"AT = '{place if outside else 'data'}'\n{READERS[reader]}\n"
    files = {"t.py": script + "def train(x): return x + rows()"}
    study = lay_out(folder, files, runner={"type": "function", "target": "t.py:train"})
    doe_ml.run(study)
    assert stale(study) == []
    write_data(place, 2, suffix)
    assert stale(study) == [f"{'../../scratch' if outside else 'data'}/d.{suffix}"]
    shutil.copy(data, data.with_stem("more"))
    assert len(stale(study)) == 1 + (reader == "folder")
    shutil.rmtree(place)  # as on a machine without that disk
    assert bool(stale(study)) != outside


def test_what_a_bystander_opens_and_edits_during_trials_stops_nothing(tmp_path):
    others = ["notes.md", "plots.py", "conf/large.yaml", "data/other.csv", "results.csv"]
    files = dict.fromkeys([*others, "conf/small.yaml", "data/train.csv"], "1")
    (tmp_path / "others").write_text("\n".join(others))
    edit = "for f in $(cat others); do cat $f; echo >>$f; done >/dev/null"
    editor = f"while read -r _; do {edit}; echo; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["sh", "-c", editor], cwd=tmp_path, **pipes) as bystander:
        ask, wait = bystander.stdin.write, bystander.stdout.readline

        def train(x):
            ask(b"\n"), wait()
            return x + sum(
                len((tmp_path / n).read_text()) for n in ("conf/small.yaml", "data/train.csv")
            )

        assert doe_ml.run(study := lay_out(tmp_path, files, [1, 2, 3]), train).trials.used == 3
    lay_out(tmp_path, dict.fromkeys(files, "2"), [1, 2, 3])
    assert stale(study) == ["conf/small.yaml", "data/train.csv"]


@pytest.mark.parametrize(
    ("listing", "pattern"),
    [
        ("glob.glob('part*.csv')", "part*.csv"),
        ("pathlib.Path().glob('part*')", "part*.csv"),
        ("[name for name in os.listdir() if name.endswith('.csv')]", "*.csv"),
    ],
)
def test_a_listing_of_the_studys_own_folder_counts(tmp_path, listing, pattern):
    script = f"import glob, os, pathlib\ndef train(x): return x + len([open(f) for f in {listing}])"
    runner = {"type": "function", "target": "t.py:train"}
    doe_ml.run(study := lay_out(tmp_path, {"t.py": script, "part1.csv": ""}, runner=runner))
    (tmp_path / ("export.csv" if pattern != "*.csv" else "notes.txt")).touch()
    assert stale(study) == []
    (tmp_path / "part2.csv").touch()
    assert stale(study) == [pattern]


SAVER = """
import os, sys, pyarrow as pa, pyarrow.parquet as pq
if sys.argv[1] == "2" and not os.path.getsize(sys.argv[2]):
    pq.write_table(pa.table({"best": [2]}), sys.argv[2])
if not os.path.exists("features.parquet"):
    pq.write_table(pa.table({"a": [1]}), "features.parquet")
print("y =", int(sys.argv[1]) * len(pq.read_table("features.parquet")))
"""


def test_what_a_c_library_writes_once_is_no_edit(tmp_path):
    runner = {"type": "command", "run": "{python} t.py {x} best.parquet"}
    doe_ml.run(lay_out(tmp_path, {"t.py": SAVER, "best.parquet": ""}, [1, 3, 4], runner=runner))
    (tmp_path / "features.parquet").unlink()
    study = lay_out(tmp_path, {}, [1, 2, 3, 4], runner=runner)
    assert doe_ml.run(study).trials.used == doe_ml.run(study).trials.used == 4


def test_a_database_that_trials_only_read_may_not_change_under_them(tmp_path):
    write_data(tmp_path, 1, "db")
    script = f"AT = '.'\n{READERS['sqlite']}\nimport os\ndef train(x):\n"
    script += " return x + rows() + os.system('echo >> d.d\"\"b' * (x == 2))"
    runner = {"type": "function", "target": "t.py:train"}
    doe_ml.run(lay_out(tmp_path, {"t.py": script}, [1, 3], runner=runner))
    with pytest.raises(StoreError, match=r"^d.db changed during the run"):
        doe_ml.run(lay_out(tmp_path, {}, [1, 2, 3], runner=runner))


FUNCTION = {"type": "function", "target": "t.py:train"}
FETCHER = """
import os, time
def train(x):
    if not os.path.exists("data.csv"):
        with open("data.csv", "w") as file: file.write(str(time.time()))
    with open("results.csv", "a") as file: file.write("1")
    time.sleep(0.02)
    with open("data.csv") as data, open("results.csv") as results:
        return x + bool(data.read() + results.read())
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_data_that_a_trial_has_fetched_may_be_deleted_but_not_edited(tmp_path, workers):
    study = lay_out(tmp_path, {"t.py": FETCHER}, [*range(8)], runner=FUNCTION)
    doe_ml.run(study, workers=workers)
    lay_out(tmp_path, {"data.csv": "2", "results.csv": ""}, [*range(8)], runner=FUNCTION)
    assert stale(study) == ["data.csv"]
    (tmp_path / "data.csv").unlink()
    lay_out(tmp_path, {}, [*range(16)], runner=FUNCTION)
    assert doe_ml.run(study, workers=workers).trials.used == 16
    assert stale(study) == []


def test_a_copy_of_a_project_goes_by_its_own_files(tmp_path):
    script = "def train(x):\n with open('../../conf/k.txt') as file: return x + len(file.read())"
    files = {"t.py": script, "../../conf/k.txt": ""}
    doe_ml.run(study := lay_out(tmp_path / "a/studies/one", files, runner=FUNCTION))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b/conf/k.txt").write_text("2")
    assert stale(study) == []
    assert stale(tmp_path / "b/studies/one/s.yaml") == ["../../conf/k.txt"]


@pytest.mark.parametrize("floods", [False, True])
def test_a_crowded_folder_hides_no_file_that_a_c_library_reads(tmp_path, floods):
    images = [f"images/{i}.png" for i in range(9000 if floods else 1100)]
    study = lay_out(tmp_path, dict.fromkeys(images, ""))
    data = tmp_path / ("labels.parquet" if floods else "images/labels.parquet")
    pd.DataFrame({"a": [1]}).to_parquet(data)
    lay_out(tmp_path, {}, [1, 2, 3])

    def train(x):
        for name in images * floods:
            (tmp_path / name).read_bytes()
        return x + len(read_table(str(data)))

    doe_ml.run(study, train)
    pd.DataFrame({"a": [1, 2]}).to_parquet(data)
    assert stale(study) == [str(data.relative_to(tmp_path))]


def test_a_namesake_that_a_bystander_opens_is_no_input(tmp_path):
    names = ["data/train.csv", "../base.txt", "old/train.csv", "../copy/data/train.csv"]
    study = lay_out(folder := tmp_path / "project", dict.fromkeys(names, ""))

    def train(x):
        subprocess.run(["grep", "-rq", "absent", tmp_path], check=False)
        return x + sum(len((folder / n).read_text()) for n in ("data/train.csv", "../base.txt"))

    doe_ml.run(study, train)
    lay_out(folder, dict.fromkeys(names, "2"))
    assert stale(study) == ["../base.txt", "data/train.csv"]


def test_a_tree_of_images_leaves_room_for_the_other_inputs(tmp_path):
    images = [f"data/{label}/{i}.png" for label in range(21) for i in range(100)]
    others = ["labels.csv", "params/1.yaml", "params/2.yaml"]
    study = lay_out(tmp_path, dict.fromkeys(images + others, ""))

    def train(x):
        names = [*images, "labels.csv", f"params/{x}.yaml"]
        return x + sum(len((tmp_path / name).read_text()) for name in names)

    doe_ml.run(study, train)
    lay_out(tmp_path, dict.fromkeys(others, "2"))
    assert stale(study) == others


def test_a_memory_map_is_an_input_until_a_trial_writes_to_it(tmp_path):
    script = "import numpy as np\ndef train(x):\n np.memmap('scratch.dat')[0] = x\n"
    script += " return x + int(np.memmap('train.dat')[0])"
    files = dict.fromkeys(["train.dat", "scratch.dat"], "1")
    doe_ml.run(study := lay_out(tmp_path, files | {"t.py": script}, runner=FUNCTION))
    lay_out(tmp_path, dict.fromkeys(files, "2"), runner=FUNCTION)
    assert stale(study) == ["train.dat"]


def test_a_vocabulary_elsewhere_is_no_key(tmp_path):
    names = ["../added_tokens.json", "../tokens.txt", "../hf_token.txt", "../credentials.json"]
    study = lay_out(folder := tmp_path / "project", dict.fromkeys(names, ""))
    doe_ml.run(study, lambda x: x + sum(len((folder / name).read_text()) for name in names))
    lay_out(folder, dict.fromkeys(names, "2"))
    assert stale(study) == names[:2]


@pytest.mark.parametrize(
    ("folder", "path", "name"),
    [
        ("/scratch/me/exp/one", "/scratch/me/data/a.csv", "../../data/a.csv"),
        ("/scratch/me/exp/one", "/scratch/all/a.csv", "/scratch/all/a.csv"),
        ("/home/me/exp/one", "/home/me/data/a.csv", "/home/me/data/a.csv"),
    ],
)
def test_a_file_moves_with_a_project_but_not_with_a_home(monkeypatch, folder, path, name):
    monkeypatch.setenv("HOME", "/home/me")
    assert name_from(path, folder) == name
