"""One category has many spellings in Unicode, and two classes may differ only in case."""

import numpy as np
import pandas as pd
import pytest

from doe_ml.errors import TableError
from doe_ml.runners.data.datasets import Columns, find_class, frame_dataset
from doe_ml.runners.karsein.data import load_data
from doe_ml.runners.karsein.options import KarseinOptions

FOREST = {"type": "sklearn", "model": "sklearn.tree.DecisionTreeClassifier", "target": "y"}


def test_another_unicode_form_gives_the_same_score(runner, job, tmp_path):
    rng = np.random.default_rng(0)
    kind, other = rng.integers(3, size=90), rng.random(90) < 0.5
    usual = np.array(["caf\u00e9", "ABC", "x"])[kind]
    mixed = np.where(other, np.array(["cafe\u0301", "\uff21\uff22\uff23", "x"])[kind], usual)
    scores = []
    for name, column in ("usual.csv", usual), ("mixed.csv", mixed):
        frame = pd.DataFrame({"c": column, "g": column, "y": kind == 0})
        data = frame_dataset(frame, Columns("y", groups="g"))
        assert len(data.categories[0]) == len(set(data.groups)) == 3
        frame.drop(columns="g").to_csv(tmp_path / name, index=False)
        built = runner(FOREST | {"data": name}, {"max_depth": [1, 2]}, maximize="accuracy")
        scores.append(built.run(job(max_depth=1))["accuracy"])
    assert scores == [1, 1]


def test_karsein_reads_both_forms_as_one_category(tmp_path):
    pd.DataFrame({"c": ["caf\u00e9", "cafe\u0301"] * 2, "y": [0, 1] * 2}).to_csv(
        tmp_path / "t.csv", index=False
    )
    data = load_data(tmp_path / "t.csv", KarseinOptions(data="t.csv", target="y"))
    assert len(data.fields.categorical["c"].labels) == 1


def test_a_class_is_found_by_its_exact_spelling_first():
    assert [find_class(name, ["A", "a", "b"]) for name in ("A", "a", "B")] == [0, 1, 2]
    assert find_class("cafe\u0301", ["bar", "caf\u00e9"]) == 1
    with pytest.raises(TableError, match="could be AB or Ab"):
        find_class("ab", ["AB", "Ab"])
