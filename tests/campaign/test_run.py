import json
import math
import os
import sqlite3
import threading
from contextlib import closing

import pytest

from doe_ml.campaign import TrialsFailedError
from doe_ml.campaign.run import run_study
from doe_ml.campaign.status import read_status
from doe_ml.errors import DoeError, RunnerError, StoreError, StudyError
from doe_ml.store.reader import read_stored
from doe_ml.study.file.load import load_study

GRID = {"factors": {"a": [1, 2, 3], "b": ["u", "v"]}, "maximize": "y", "design": "factorial"}
RUNNER = {"runner": {"type": "function", "target": "train.py:train"}}


class Project:
    """A study file and its script, which notes every call."""

    def __init__(self, folder):
        self.folder = folder
        self.edit()
        self.script("pass")

    def edit(self, **keys):
        (self.folder / "study.yaml").write_text(json.dumps(GRID | RUNNER | keys))
        self.study = load_study(self.folder / "study.yaml")

    def script(self, line):
        (self.folder / "train.py").write_text(
            "import os\n"
            "def train(a, b, seed, **fixed):\n"
            "    print(a, b, file=open('calls', 'a'), flush=True)\n"
            f"    {line}\n"
            "    return {'y': a + seed % 5 / 10 * (b == 'u'), 'z': -a}\n"
        )

    def run(self, **options):
        self.calls = self.folder / "calls"
        self.calls.write_text("")
        try:
            return run_study(self.study, **options)
        finally:
            self.calls = sorted(self.calls.read_text().splitlines())

    def query(self, statement):
        with closing(sqlite3.connect(self.folder / "study.doe/results.sqlite")) as database:
            return database.execute(statement).fetchall()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_mapping_with_a_function_runs_here_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = []

    def train(a, b, layers):
        layers.append(0)
        seen.append((os.getpid(), len(layers)))
        return math.nan if (a, b) == (1, "u") else a + (b == "u")

    analysis = run_study(load_study(GRID | {"fixed": {"layers": [8]}}), train)
    assert seen == [(os.getpid(), 2)] * 6
    assert (analysis.best.settings, analysis.trials.failed) == ({"a": 3, "b": "u"}, 1)
    assert not list(tmp_path.iterdir())


def test_a_mapping_with_a_runner_keeps_no_store(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert run_study(load_study(GRID | RUNNER)).best.settings["a"] == 3
    assert not list(project.folder.glob("*.doe"))


def test_a_function_gets_processes_where_a_timeout_needs_them():
    def train(a, b):
        if (a, b) == (1, "u"):
            threading.Event().wait()
        return a

    assert run_study(load_study(GRID | {"timeout": 1}), train).trials.failed == 1
    lock = threading.Lock()
    with pytest.raises(RunnerError, match="cannot be sent to a worker"):
        run_study(load_study(GRID), lambda a, b: lock, workers=2)


def test_a_file_with_a_function_resumes_after_an_interrupt(project):
    calls = []

    def train(a, b):
        calls.append((a, b))
        if len(calls) == 4:
            raise KeyboardInterrupt
        return a

    with pytest.raises(KeyboardInterrupt):
        run_study(project.study, train)
    assert read_status(project.study).trials.done == 3
    run_study(project.study, train)
    assert (len(calls), len(set(calls)), calls[3]) == (7, 6, calls[4])
    with pytest.raises(StoreError, match="the function changed"):
        run_study(project.study, lambda a, b: 2 * a)


def test_an_edited_study_runs_only_what_is_missing(project):
    project.run()
    project.run()
    assert project.calls == []
    project.edit(factors={"a": [2, 3, 4], "b": ["u", "v"]})
    assert (read_status(project.study).trials.pending, read_status(project.study).outside) == (2, 2)
    assert project.run().trials.used == 6
    assert project.calls == ["4 u", "4 v"]
    assert (read_status(project.study).state, read_status(project.study).outside) == ("finished", 2)


def test_the_objective_can_change_to_any_stored_metric(project):
    project.edit(maximize="why")
    with pytest.raises(TrialsFailedError, match="reported no why"):
        project.run()
    first = project.calls
    project.edit(maximize="z")
    assert project.run().best.settings["a"] == 1
    assert len(first + project.calls) == 6
    project.edit(maximize="y")
    assert project.run().best.settings["a"] == 3
    assert project.calls == []


def test_results_of_different_code_never_mix_unasked(project):
    project.run()
    project.script("a += 10")
    with pytest.raises(StoreError, match=r"(?s)train\.py changed.*--keep-results.*--restart"):
        project.run()
    assert project.run(keep_results=True).best.observed < 10
    project.run()
    assert project.calls == []
    assert project.run(restart=True).best.observed > 10
    assert len(project.calls) == 6
    assert (project.folder / "study.doe/earlier/1/results.sqlite").exists()


def test_a_restart_that_cannot_be_planned_moves_nothing(project):
    project.run()
    project.edit(budget=2)
    with pytest.raises(StudyError):
        project.run(restart=True)
    assert len(read_stored(project.study).outcomes) == 6


def test_an_edit_during_the_run_stops_it(project):
    project.script("print('# edited', file=open(__file__, 'a'), flush=True)")
    with pytest.raises(StoreError, match=r"train\.py changed during the run"):
        project.run()
    assert (len(project.calls), read_stored(project.study).outcomes) == (1, {})


def test_a_trial_that_met_an_edit_runs_again_once_that_is_undone(project):
    project.script("a += 100 * (a == 2 and os.system('cp -f edit.py train.py') == 0)")
    script, edit = project.folder / "train.py", project.folder / "edit.py"
    original = script.read_text()
    edit.write_text(original + "# edited")
    with pytest.raises(StoreError, match="under way do not count"):
        project.run()
    edit.unlink()
    script.write_text(original)
    assert project.run().trials.used == 6
    assert max(one.metrics["y"] for one in read_stored(project.study).outcomes.values()) < 4


def test_retrying_runs_only_the_failures_and_keeps_their_attempts(project):
    project.script("assert a < 3 or os.path.exists('mended'), 'too large'")
    assert project.run().trials.failed == 2
    (project.folder / "mended").touch()
    assert project.run().trials.failed == 2
    assert project.run(retry_failed=True).trials.failed == 0
    assert project.calls == ["3 u", "3 v"]
    assert project.query("SELECT status FROM attempts WHERE NOT counts") == [("failed",)] * 2


def test_a_killed_trial_gets_three_tries(project):
    project.script(
        "if (a, b) == (1, 'u') or os.path.getsize('calls') == 4: os.kill(os.getpid(), 9)"
    )
    assert project.run().trials.failed == 1
    assert project.calls.count("1 u") == 3
    assert [failure.status for failure in read_status(project.study).failures] == ["crashed"]


@pytest.mark.parametrize("mend", ["script", "machine"])
def test_like_failures_stop_the_study_until_it_is_mended(project, mend):
    project.edit(replicates=5)
    project.script("open('data')")
    with pytest.raises(TrialsFailedError, match=r"(?s)first \d+ trials all failed alike.*'data'"):
        project.run()
    assert len(project.calls) <= 12
    project.script("pass") if mend == "script" else (project.folder / "data").touch()
    assert project.run().trials.failed == 0
    assert len(project.calls) == 30


def test_a_fault_of_the_set_up_records_nothing(project):
    project.script("raise __import__('doe_ml.errors').errors.RunnerError('no licence')")
    with pytest.raises(RunnerError, match="no licence"):
        project.run()
    assert read_stored(project.study).outcomes == {}


def test_a_script_that_starts_its_own_study_is_refused(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project.folder / "train.py").write_text(f"import doe_ml\ndoe_ml.run({GRID | RUNNER})")
    with pytest.raises(RunnerError, match="__main__"):
        run_study(load_study(GRID | RUNNER))


def test_the_number_of_workers_changes_no_result(project):
    project.edit(replicates=2, confirm=2)
    assert project.run().to_dict() == project.run(restart=True, workers=3).to_dict()


@pytest.mark.parametrize(
    "options", [{"workers": 0}, {"workers": 10**6}, {"keep_results": True, "restart": True}]
)
def test_bad_options_are_refused_before_anything_is_written(project, options):
    with pytest.raises(DoeError):
        project.run(**options)
    assert not (project.folder / "study.doe").exists()
