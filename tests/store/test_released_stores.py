"""Stores of released formats. Never regenerate a dump: it stands for those that users have."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import doe_ml
from doe_ml.errors import StoreError
from doe_ml.store.paths import Layout
from doe_ml.store.reader import read_stored
from doe_ml.study.file.load import load_study

STUDY = """
factors:
  kind: {levels: [a, b], role: compare}
  x: {low: 0, high: 1}
maximize: y
baseline: {kind: a, x: 0.1}
confirm: 2
"""


def test_a_refined_study_opens_whole_and_continues_under_a_larger_budget(tmp_path):
    study, calls = tmp_path / "study.yaml", []
    study.write_text(STUDY + "budget: 18")
    (tmp_path / "study.doe").mkdir()
    with closing(sqlite3.connect(tmp_path / "study.doe/results.sqlite")) as store:
        store.executescript(Path(__file__).with_name("format_1_refined.sql").read_text())
        earlier = {trial for (trial,) in store.execute("SELECT trial FROM attempts")}

    def train(kind, x, seed):
        calls.append(x)
        return 0.1 * (kind == "b") - (x - 0.6) ** 2 + seed % 7 / 1000

    analysis = doe_ml.run(study, train)
    assert not calls and analysis.trials.used == len(earlier) == 18
    assert analysis.best.settings == {"kind": "b", "x": 0.605}
    assert analysis.best.confirmed.mean == pytest.approx(0.104975)

    study.write_text(STUDY + "budget: 30")
    assert doe_ml.run(study, train).best.confirmed.seeds == 2
    with closing(sqlite3.connect(tmp_path / "study.doe/results.sqlite")) as store:
        ran = [trial for (trial,) in store.execute("SELECT trial FROM attempts")]
    assert len(set(ran)) == len(ran) == 18 + len(calls) and 18 < len(ran) <= 30


SECRETIVE = """
factors: {url: ["db://me:zqzq1@host/a", "db://me:zqzq22@host/a"], x: [1, 2]}
fixed: {api_key: sk-zqzqzqzq1, hub: {token: zqzqzqzq2}}
maximize: y
design: factorial
"""


@pytest.mark.parametrize("place", [".", "earlier/1"])
def test_secrets_in_clear_text_are_taken_out_and_no_trial_is_repeated(tmp_path, place):
    (study := tmp_path / "study.yaml").write_text(SECRETIVE)
    (logs := tmp_path / "study.doe" / place / "logs").mkdir(parents=True)
    (logs / "one.log").write_text("refused sk-zqzqzqzq1")
    with closing(sqlite3.connect(logs.with_name("results.sqlite"))) as store:
        store.executescript(Path(__file__).with_name("format_1_secrets.sql").read_text())
    for _ in range(2):
        assert len(doe_ml.ask(study)) == (1 if place == "." else 4)
        files = [path for path in (tmp_path / "study.doe").rglob("*") if path.is_file()]
        assert [path.name for path in files if b"zqzq" in path.read_bytes()] == []
    if place == ".":
        outcomes = read_stored(load_study(study)).outcomes.values()
        assert sorted(one.error or one.status for one in outcomes) == ["done", "done", "no ***"]
        assert doe_ml.ask(study)[0]["url"].startswith("db://me:zqzq")


def test_a_key_is_taken_out_of_old_logs_where_the_database_holds_none(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_KEY", "zqzqzqzq1234")
    (study := tmp_path / "study.yaml").write_text("factors: {x: [1, 2]}\nmaximize: y\n")
    log = Layout.beside(study).logs / f"{doe_ml.ask(study)[0]['trial']}.log"
    log.parent.mkdir(exist_ok=True)
    log.write_text("refused zqzqzqzq1234")
    Layout.beside(study).scrubbed.unlink()  # as in a store of the first release
    doe_ml.ask(study)
    assert log.read_text() == "refused ***"


def test_a_new_key_stops_before_the_trials_whose_ids_hold_the_old_one_are_repeated(tmp_path):
    (study := tmp_path / "study.yaml").write_text(SECRETIVE.replace("zqzqzqzq1", "zqzqzqzqzq7"))
    (tmp_path / "study.doe").mkdir()
    dump = Path(__file__).with_name("format_1_secrets.sql").read_text()
    with closing(sqlite3.connect(tmp_path / "study.doe/results.sqlite")) as store:
        store.executescript(dump)
    with pytest.raises(StoreError, match=r"^the secret in api_key under `fixed` has changed"):
        doe_ml.run(study, lambda **settings: 1)


def test_the_id_of_a_trial_with_a_key_never_changes(tmp_path):
    (study := tmp_path / "study.yaml").write_text(SECRETIVE.replace("zqzqzqzq1", "zqzqzqzqzq7"))
    assert min(row["trial"] for row in doe_ml.ask(study)) == "tdp7xoxnp7yiw"
