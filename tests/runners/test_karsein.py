import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from doe_ml.errors import RunnerError, TableError
from doe_ml.models.karsein.model import Model
from doe_ml.runners.karsein.data import load_data
from doe_ml.runners.karsein.movielens import movielens_files, read_movielens
from doe_ml.runners.karsein.options import METRICS, KarseinOptions
from doe_ml.runners.registry import open_runner

TABLE = {"type": "karsein", "data": "t.csv", "target": "rating", "positive_from": 3}
TINY = {"embedding_dim": 2, "explicit_widths": [], "implicit_widths": [], "grid": 1, "degree": 1}
TINY |= {"batch": 64, "lr": 0.05}
TIMINGS = {"train_rows_per_s": 0, "compile_seconds": 0}

ML_100K = {
    "u.data": "2\t1\t4\t880000000\n1\t2\t2\t880000001\n",
    "u.user": "1|30|F|writer|01234\n2|41|M|other|K1A0B\n",
    "u.item": f'1|"Été (1990)|01-Jan-1990||link|0|1|1{"|0" * 16}\n2|unknown||||1{"|0" * 18}\n',
}
ML_1M = {
    "ratings.dat": "2::1::4::970000000\n1::2::2::970000001\n",
    "users.dat": "1::F::30::writer::01234\n2::M::41::other::K1A0B\n",
    "movies.dat": '1::"Été: Part 2 (1990)::Action|Adventure\n2::Other (1991)::unknown\n',
}


@pytest.fixture
def table(tmp_path):
    random = np.random.default_rng(0)
    shop, price = random.integers(9, size=600), random.normal(size=600).round(3)
    frame = pd.DataFrame(
        {
            "id": np.arange(600),
            "shop": shop,
            "visitor": random.integers(10**6, size=600),
            "tags": random.choice(["a|b", "b", "c|a|d", None], 600),
            "price": np.where(random.random(600) < 0.1, np.nan, price),
            "constant": "x",
            "rating": np.where(shop % 2 + price / 3 > 0.5, 4, 2) + random.integers(-1, 1, 600),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    return frame


@pytest.fixture
def karsein(runner):
    def karsein(factors=None, maximize="auc", **options):
        section = {key: value for key, value in (TABLE | options).items() if value is not None}
        return runner(section, factors or {"lr": [0.01, 0.1]}, maximize=maximize)

    return karsein


def load(path, **options):
    return load_data(path, KarseinOptions(**{"target": "rating"} | options))


def test_a_trial_learns_and_keeps_its_model(table, karsein, job, capsys):
    runner, trial = karsein(), job(**TINY)
    metrics = runner.run(trial)
    assert set(metrics) == set(METRICS)
    assert min(metrics["auc"], metrics["test_auc"]) > 0.8
    assert runner.overlap == pytest.approx(1 / 8)
    log = capsys.readouterr().out
    assert 'Left out the column "id"' in log
    assert "categorical: shop, visitor and constant.\nRead as multi_valued: tags." in log

    with np.load(trial.folder / "weights.npz") as arrays:
        model = Model.from_arrays(arrays)
    assert ((model.predict(table) > 0.5) == (table.rating >= 3)).mean() > 0.8
    assert len(model.encoding.vocabularies["visitor"].labels) == 480  # the training rows'
    layers = json.loads((trial.folder / "explanation.json").read_text())["layers"]
    price = layers["implicit.0"]["inputs"][-1]
    assert (price["name"], price["kept"], np.shape(price["cubic"])) == ("price", True, (1, 4))
    with np.load(trial.folder / "curves.npz") as curves:
        assert curves["explicit.0"].shape == (4 + 16, len(curves["x"]))


def test_a_result_depends_on_settings_and_seed_alone(table, karsein, job):
    warm = karsein()
    other = warm.run(job(seed=2, **TINY)) | TIMINGS
    assert warm.run(job(**TINY)) | TIMINGS == karsein().run(job(**TINY)) | TIMINGS != other


def test_test_rows_change_only_the_test_metrics(table, karsein, job, tmp_path):
    runner = karsein()
    before, test_rows = runner.run(job(**TINY)), runner._trainer._splits(1)[2]
    table.loc[test_rows, ["shop", "price", "tags"]] = 99, 1e6, "new|a|b"
    table.to_csv(tmp_path / "t.csv", index=False)
    after = karsein().run(job(**TINY))
    changed = {name for name in before if before[name] != pytest.approx(after[name])}
    assert changed - set(TIMINGS) == {"test_auc", "test_log_loss"}


def test_a_group_is_never_divided(table, karsein):
    parts = karsein(groups="shop")._trainer._splits(1)
    assert sum(table.shop[rows].nunique() for rows in parts) == 9


def test_numbers_alone_are_enough(table, karsein, job):
    runner = karsein(drop=["visitor", "tags", "constant"], numeric=["shop"])
    assert runner.run(job(**TINY))["auc"] > 0.6


def test_every_way_of_saving_gives_the_same_fields(table, tmp_path):
    table.to_csv(tmp_path / "t.csv.gz", index=False, na_rep="")
    table.assign(tags=table.tags.str.split("|")).to_parquet(tmp_path / "t.parquet")
    table.astype({"price": object}).fillna({"price": "?"}).to_csv(
        tmp_path / "marked.csv", index=False, sep=";"
    )
    clean = load(tmp_path / "t.csv", positive_from=3).fields
    for name in "t.csv.gz", "t.parquet", "marked.csv":
        fields = load(tmp_path / name, positive_from=3).fields
        np.testing.assert_array_equal(fields.numeric, clean.numeric)
        for field, column in clean.categorical.items():
            np.testing.assert_array_equal(fields.categorical[field].codes, column.codes)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ("1 0 1", {}),
        ("Yes no yes", {}),
        ("true false true", {}),
        ("1 -1 1 ?", {}),
        ("3 2.5 5", {"positive_from": 3}),
        ("click skip click", {"positive": "Click"}),
        ("false true false", {"positive": False}),
        ("0 1 0", {"positive": 0}),
    ],
)
def test_which_rows_are_positive(values, options, write):
    path = write("t.csv", "x,rating\n" + "".join(f"a,{value}\n" for value in values.split()))
    assert load(path, **options).positive.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "constant", "positive_from": None}, "constant has only one class"),
        ({"positive_from": 6}, "leaves only one class, as rating runs from 1 to 4"),
        ({"positive_from": None}, "has 4 values: 1, 2, 3 and 4. Say which count as positive"),
        ({"positive_from": None, "positive": 9}, "no row has the class 9"),
        ({"target": "id", "positive_from": 595}, "the rarer class has 5 rows"),
        ({"target": "tags"}, "positive_from needs numbers"),
        ({"target": "ratng"}, "Did you mean rating"),
        ({"target": None}, "a table needs `target: COLUMN`"),
        ({"numeric": ["constant"]}, 'constant is numeric, but row 2 holds "x"'),
        ({"groups": "tags"}, "every row needs a tags"),
        ({"groups": "constant"}, "too few groups"),
        ({"data": "click"}, "there is no file .* The built-in data is `clicks`"),
        ({"data": "."}, "does not hold one edition of MovieLens"),
        ({"rows": 500}, "rows is for the built-in"),
        ({"maximize": "accuracy"}, "has no metric accuracy"),
        ({"factors": {"colour": [1, 2]}}, "has no setting colour"),
        ({"factors": {"grid": {"low": 3, "high": 9}}}, "needs `integer: true`"),
    ],
)
def test_a_fault_stops_the_study_before_any_trial(table, karsein, options, message):
    with pytest.raises(RunnerError, match=rf"study.yaml:\d+: .*{message}"):
        karsein(**options)


@pytest.mark.parametrize("edition", [ML_100K, ML_1M])
def test_movielens_as_it_is_shipped(edition, tmp_path):
    (folder := tmp_path / "ml-x").mkdir()
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        for name, text in edition.items():
            (folder / name).write_bytes(text.encode("latin-1"))
            archive.write(folder / name, f"ml-x/{name}")
    ratings, users, _ = files = tuple(folder / name for name in edition)
    for path in folder, tmp_path / "ml.zip", ratings:
        assert read_movielens(path).to_numpy().tolist() == [
            [1, 2, "other", "K1A0B", "M", "Action|Adventure", 41, 4],
            [2, 1, "writer", "01234", "F", "unknown", 30, 2],
        ]
    assert movielens_files(folder) == files
    data = load_data(folder, KarseinOptions(categorical=["user", "movie"]))
    assert (len(data.fields.categorical), data.fields.schema.numeric) == (6, ["age"])
    assert data.positive.tolist() == [True, False]

    users.write_text(edition[users.name].splitlines()[0])
    with pytest.raises(TableError, match="each rated user must be listed once"):
        read_movielens(folder)
    ratings.write_text("user,movie,rating\n")
    with pytest.raises(TableError, match="should have 4 values on each line"):
        read_movielens(folder)


def test_a_broken_download(write):
    with pytest.raises(TableError, match="Download it again"):
        read_movielens(write("ml-1m.zip", "<html>"))


def test_insteval_reaches_its_mark(shared, karsein, job):
    runner = karsein(data=str(shared / "data/ctr/insteval.csv.gz"), target="y")
    assert runner.run(job(epochs=2))["test_auc"] > 0.71


def python(code, folder, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        **{"cwd": folder, "env": os.environ | environment, "capture_output": True, "text": True},
    )
    return done.stdout + done.stderr


def test_opening_imports_nothing_heavy(table, study, tmp_path):
    opened = open_runner(study(TABLE, {"lr": [0.01, 0.1]}, maximize="auc"))
    assert opened[1].files == (tmp_path / "t.csv",)
    code = (
        "import sys; from doe_ml.study.file.load import load_study; "
        "from doe_ml.runners.registry import open_runner; open_runner(load_study('study.yaml')); "
        "print({'jax', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert python(code, tmp_path) == "set()\n"


def test_without_jax_one_line_says_what_to_install(study, tmp_path):
    study({"type": "karsein"}, {"lr": [0.01, 0.1]}, maximize="auc")
    code = (
        "import sys; sys.modules['jax'] = None; sys.argv = ['doe', 'run', 'study.yaml']; "
        "from doe_ml.cli.app import main; main()"
    )
    (line,) = python(code, tmp_path, COLUMNS="500").splitlines()
    assert line.endswith('pip install "doe-ml[models]"')


def test_compiled_code_is_kept_on_disk(tmp_path):
    code = (
        "from doe_ml.runners.training import start_jax; start_jax(); import jax; "
        "jax.monitoring.register_event_listener(print); jax.jit(jax.numpy.sin)(1.0)"
    )
    environment = {
        "XDG_CACHE_HOME": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    assert "cache_hits" not in python(code, tmp_path, **environment)
    assert "cache_hits" in python(code, tmp_path, **environment)
    assert any((tmp_path / "doe" / "jax").iterdir())


def test_the_log_names_the_positive_class(write):
    path = write("t.csv", "shop,rating\n1,bought\n1,skipped\n2,skipped\n")
    assert "Positive: 2 rows, where rating is skipped." in load(path).notes


def test_a_blank_target_is_not_called_one_class(write):
    with pytest.raises(TableError, match="rating is blank in every row"):
        load(write("t.csv", "shop,rating\n1,?\n2,?\n"))
