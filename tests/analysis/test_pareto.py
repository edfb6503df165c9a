import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doe_ml
from doe_ml.study.requirements import parse_requirement


@given(st.integers(0, 10**6))
def test_the_front_is_what_comparing_every_pair_gives(seed):
    values = np.random.default_rng(seed).integers(0, 5, (12, 3))
    frame = pd.DataFrame(values, columns=["f1", "peak_memory", "odd"])
    frame["model"] = list("abcdefghijkl")
    front = doe_ml.analyze(frame, maximize="f1", factors="model", pareto="f1,peak_memory,odd:max")
    gains = values * [1, -1, 1]
    beaten = [any((other >= row).all() and (other > row).any() for other in gains) for row in gains]
    found = {point.settings["model"] for point in front.pareto.front}
    assert found == set(frame.model[~np.array(beaten)])


def test_a_direction_that_cannot_be_known_is_asked_for():
    frame = pd.DataFrame({"model": ["a", "b"], "y": [1, 2], "odd": [3, 4]})
    with pytest.raises(doe_ml.DoeError, match="Write odd:max or odd:min"):
        doe_ml.analyze(frame, maximize="y", pareto="y,odd")


@pytest.mark.parametrize(
    ("text", "met"),
    [("m <= 2", [1, 2]), ("m<2", [1]), ("2 <= m", [2, 3]), ("1 < m <= 2e0", [2]), ("m == 2", [2])],
)
def test_a_requirement_is_read_as_written(text, met):
    values = np.array([1.0, 2.0, 3.0, np.nan])
    slack = np.min([rule.slack(values) for rule in parse_requirement(text)], axis=0)
    assert values[slack >= 0].tolist() == met


@pytest.mark.parametrize("text", ["m", "m = 1", "m <= n", "1 < 2", "m <= nan", "m < 1 and n < 2"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="must compare one metric with a number"):
        parse_requirement(text)
