"""From a table to the network's inputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.errors import DoeError, TableError
from doe_ml.models.karsein.encoding import encode, learn_encoding
from doe_ml.models.karsein.fields import infer_schema, read_fields
from doe_ml.models.settings.karsein import read_settings


def encoded(training, other, most_labels=100, **kinds):
    training = pd.DataFrame(training)
    schema = infer_schema(training, **kinds)
    encoding = learn_encoding(read_fields(training, schema), most_labels)
    return encode(read_fields(pd.DataFrame(other), schema), encoding)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2], "categorical"),
        ([1, None], "categorical"),
        (["a", None], "categorical"),
        ([True, False], "categorical"),
        ([None, None], "categorical"),
        ([1, 2.5], "numeric"),
        (pd.array([None, 2.5], "Float64"), "numeric"),
        (["a|b", None], "multi_valued"),
        (pd.Categorical(["a|b", "c"]), "multi_valued"),
        ([[1, 2], None], "multi_valued"),
        (["a|b"] + ["title"] * 200, "categorical"),
    ],
)
def test_the_kind_of_a_column(values, kind):
    frame = pd.DataFrame({"x": values})
    assert infer_schema(frame).kinds == {"x": kind}
    inputs = encoded(frame, frame)
    assert len(inputs.ids) + inputs.numeric.shape[1] == 1


def test_whole_numbers_are_numeric_where_they_measure_something():
    rows = np.arange(200)
    measures = {"age": rows % 50, "clickCount": rows % 30, "t": 1_700_000_000 + rows * 61}
    labels = {"user_id": rows // 2 + rows % 3, "page": rows % 50, "n_rooms": rows % 5}
    assert infer_schema(pd.DataFrame(measures | labels)).numeric == list(measures)


def test_an_id_is_the_same_however_it_is_typed_and_a_gap_is_not_an_unseen_id():
    training = {"x": [7, 7, 7, None, None, 8]}
    (ids,) = encoded(training, {"x": ["7", 7, " 8 ", None, "", 9]}).ids
    assert ids.ravel().tolist() == [1, 1, 3, 2, 2, 0]


def test_ids_too_large_for_a_float_stay_apart():
    table = {"x": [2**60, 2**60 + 1]}
    assert encoded(table, table).ids[0].ravel().tolist() == [1, 2]


def test_the_rarest_ids_share_a_vector():
    (ids,) = encoded({"x": list("abbccc")}, {"x": list("abc")}, most_labels=2).ids
    assert ids.ravel().tolist() == [0, 2, 1]


@pytest.mark.parametrize("other", [["b", None, "a;new;b"], [["b"], [], ["a", "new", "b"]]])
def test_lists_are_padded_to_the_longest_in_training(other):
    (ids,) = encoded({"x": ["a;b", "a"]}, {"x": other}, multi_valued={"x": ";"}).ids
    assert ids.tolist() == [[2, 0, -1], [0, 0, -1], [1, 0, 2]]


def test_numbers_are_scaled_by_the_training_rows():
    training = {"x": [1, 3, None], "constant": [0.1] * 3, "empty": [None] * 3}
    other = {"x": [5, None, np.inf], "constant": [9] * 3, "empty": [9] * 3}
    numeric = encoded(training, other, numeric=list(training)).numeric
    assert numeric.tolist() == [[3, 0, 0], [0, 0, 0], [0, 0, 0]]


ROWS = st.lists(st.tuples(st.sampled_from(["a", "b|a", "c|d|e"]), st.floats(-9, 9)), min_size=1)


@given(ROWS, ROWS)
def test_other_rows_change_nothing_that_is_learned(training, others):
    def learned(rows):
        frame = pd.DataFrame(rows, columns=["tags", "x"])
        fields = read_fields(frame, infer_schema(frame, ["x"], multi_valued={"tags": "|"}))
        encoding = learn_encoding(fields.take(np.arange(len(rows))[-len(training) :]), 100)
        tags = encoding.vocabularies["tags"]
        return tags.labels, tags.slots, encoding.means, encoding.scales

    assert learned(others + training) == learned(training)


@pytest.mark.parametrize(
    ("values", "kinds", "message"),
    [
        (["1", "one"], {"numeric": ["x"]}, 'row 1 holds "one"'),
        ([1], {"numeric": ["X1"]}, "no column X1. Did you mean x"),
        ([1], {"numeric": ["x"], "categorical": ["x"]}, "both numeric and categorical"),
        ([list(range(300))], {}, "300 values in one row, and the limit is 256"),
    ],
)
def test_a_column_that_cannot_be_read(values, kinds, message):
    with pytest.raises(TableError, match=message):
        encoded({"x": values}, {"x": values}, **kinds)


@pytest.mark.parametrize("widths", [[12, 6], (12, 6), "12-6", np.array([12, 6])])
def test_ways_to_write_widths(widths):
    assert read_settings({"explicit_widths": widths}) == read_settings({})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "no setting epoch. Did you mean epochs"),
        ({"model": "mlp"}, "model must be 'karsein', 'kan' or 'dnn'"),
        ({"lr": 0}, r"lr must be greater than 0 \(got 0\)"),
        ({"grid": 3.5}, "a range needs `integer: true`"),
        ({"implicit_widths": "wide"}, r"written like \[12, 6\] or 12-6"),
        ({"product_layers": 2}, "must list layers, counted from 0"),
    ],
)
def test_a_bad_setting(settings, message):
    with pytest.raises(DoeError, match=message):
        read_settings(settings)


def test_a_day_is_one_id_as_text_and_as_a_timestamp():
    days = pd.DataFrame({"day": ["2020-02-07", "2020-02-08"]})
    schema = infer_schema(days)
    stamps = read_fields(days.apply(pd.to_datetime), schema).categorical["day"]
    assert list(stamps.labels) == list(days.day)


def test_columns_may_be_a_mapping_and_one_name_needs_no_list():
    columns = {"age": [20, 30], "shop": [1, 2]}
    fields = read_fields(columns, infer_schema(columns, numeric="age"))
    assert fields.numeric.tolist() == [[20], [30]] and list(fields.categorical) == ["shop"]


def test_a_wild_number_stays_finite():
    schema = infer_schema(usual := {"price": [0.5, 1.5]})
    encoding = learn_encoding(read_fields(usual, schema), most_labels=10)
    assert np.isfinite(encode(read_fields({"price": [1e300]}, schema), encoding).numeric).all()
