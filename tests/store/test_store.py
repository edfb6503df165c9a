import math
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from doe_ml.errors import StoreError
from doe_ml.results.rounds import DesignRound
from doe_ml.stages.schedule import Schedule
from doe_ml.store.format import MIGRATIONS
from doe_ml.store.lock import holder
from doe_ml.store.paths import Layout
from doe_ml.store.reader import Stored, read_stored
from doe_ml.store.writer import writing
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome

STUDY = "factors: {depth: [null, 3], wide: [true, false]}\nmaximize: y\nseeds: [7]\n"
POINTS = tuple({"depth": depth, "wide": wide} for depth in (None, 3) for wide in (True, False))
DESIGN = DesignRound(POINTS, "factorial", "It is small.", "key", "digest")
DONE = Outcome("done", {"y": 0.1, "epochs": 3, "loss": math.inf}, seconds=1.5)
FAILED = Outcome("failed", error="ValueError: no", seconds=0.5)


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    return load_study(tmp_path / "study.yaml")


@pytest.fixture
def layout(study):
    return Layout.beside(study.path)


@pytest.fixture
def trials(study):
    return [study.trials("design", [point])[0] for point in POINTS]


@pytest.fixture
def filled(study, layout, trials):
    """A store whose last two results were still in the spool when its run was killed."""
    with writing(layout) as store:
        store.begin(study, 0.25, {}, again=())
        store.record(trials[0], DONE, "node")
        store.plan(trials, DESIGN)
        store.record(trials[1], Outcome("crashed", error="killed"), "node", counts=False)
        store.record(trials[1], FAILED, "node")
    return {trials[0].id: DONE, trials[1].id: FAILED}


def query(layout, statement):
    with closing(sqlite3.connect(layout.database)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_reading_creates_nothing(study, layout):
    assert read_stored(study) == Stored([], {}, None)
    assert not layout.folder.exists()


def test_what_was_written_reads_back_with_its_types(study, filled):
    expected = Stored([DESIGN], filled, 0.25)
    assert repr(read_stored(study)) == repr(expected)


def test_a_spool_that_is_torn_or_taken_twice_doubles_nothing(study, layout, filled):
    spooled = layout.spool.read_bytes()
    for _ in range(2):
        layout.spool.write_bytes(spooled + spooled[:30])
        assert read_stored(study).outcomes == filled
        with writing(layout):
            assert query(layout, "SELECT counts FROM attempts") == [(1,), (0,), (1,)]


def test_a_second_writer_is_told_who_holds_the_lock(layout):
    with writing(layout), pytest.raises(StoreError, match=r"already running, in process \d+ on"):
        writing(layout).__enter__()
    assert holder(layout) is None


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[:5000],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
)
def test_an_unreadable_store_is_named_and_left_untouched(study, layout, filled, harm):
    layout.database.write_bytes(before := harm(layout.database.read_bytes()))
    for use in (lambda: read_stored(study), writing(layout).__enter__):
        with pytest.raises(StoreError, match=r"results\.sqlite is damaged"):
            use()
    assert layout.database.read_bytes() == before
    with writing(layout, restart=True):
        assert (layout.earlier / "1" / "results.sqlite").read_bytes() == before


def test_a_newer_store_is_named_and_left_untouched(study, layout, filled):
    query(layout, "PRAGMA user_version = 99")
    before = layout.database.read_bytes()
    for use in (lambda: read_stored(study), writing(layout).__enter__):
        with pytest.raises(StoreError, match="from a newer version"):
            use()
    assert layout.database.read_bytes() == before


def test_only_the_writer_upgrades_an_older_store(study, layout, filled, monkeypatch):
    current = len(MIGRATIONS)
    step = "UPDATE runs SET overlap = 2 * overlap"
    for module in "format", "database":
        monkeypatch.setattr(f"doe_ml.store.{module}.MIGRATIONS", [*MIGRATIONS, step])
    assert read_stored(study).overlap == 0.5
    assert query(layout, "PRAGMA user_version") == [(current,)]
    with writing(layout):
        assert query(layout, "PRAGMA user_version") == [(current + 1,)]
    assert read_stored(study).overlap == 0.5
    assert read_stored(study).outcomes == filled


def test_a_store_of_format_1_still_resumes(study, layout):
    """Never regenerate the dump: it stands for the stores that users already have."""
    layout.folder.mkdir()
    with closing(sqlite3.connect(layout.database)) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())
    with writing(layout):
        stored = read_stored(study)
    schedule = Schedule(study)
    trials = schedule.trials(stored.rounds)
    found = {tuple(t.settings.values()): stored.outcomes.get(t.id) for t in trials}
    assert found == {(None, True): DONE, (None, False): FAILED, (3, True): None, (3, False): None}
    step = schedule.next(stored.rounds, stored.outcomes)
    assert (step.issue, len(step.pending)) == (None, 2)
