import pytest

from doe_ml.errors import TableError
from doe_ml.runners.data.datasets import Columns, table_dataset


def test_letter_case_makes_no_new_class_or_category(write):
    path = write("t.csv", "plan,y\npro,Yes\nPro,yes\npro,Yes\n,No\nA,NO\na,No\n")
    data = table_dataset(path, Columns("y"))
    assert list(data.target) == ["Yes"] * 3 + ["No"] * 3
    assert data.categories == (("A", "a", "pro"),)
    assert list(data.features[:, 0]) == [2, 2, 2, -1, 0, 1]
    assert len(set(table_dataset(path, Columns("y", categorical=["y"])).target)) == 4


def test_classes_that_are_one_letter_in_both_cases_need_a_decision(write):
    path = write("t.csv", "x,won\n1,Y\n2,y\n3,N\n")
    with pytest.raises(TableError, match="won has both Y and y"):
        table_dataset(path, Columns("won"))
    assert list(table_dataset(path, Columns("won", categorical=["won"])).target) == ["Y", "y", "N"]
