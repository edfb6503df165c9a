import csv
from itertools import combinations

import numpy as np
import pytest

from doe_ml.designs.quality.words import words
from doe_ml.errors import StudyError


def shortest_word(x):
    for size in range(1, x.shape[1] + 1):
        if any(x[:, s].prod(axis=1).sum() for s in combinations(range(x.shape[1]), size)):
            return size
    return np.inf


def test_every_fraction_has_minimum_aberration(shared, coded_of):
    with (shared / "reference/min_aberration.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 218
    for row in rows:
        factors = int(row["factors"])
        x = coded_of(factors, design={"type": "fractional", "runs": int(row["runs"])})
        found = words(x, [f"x{index}" for index in range(factors)])
        assert found.resolution == int(row["resolution"])
        pattern = [*found.word_length_pattern, 0, 0, 0, 0][2:8]
        assert pattern == [int(row[f"A{size}"]) for size in range(3, 9)], row["catalogue_name"]


# The smallest sizes, as tabulated by Box, Hunter and Hunter and by Sanchez and Sanchez.
@pytest.mark.parametrize(
    ("factors", "resolution", "runs"),
    [(3, 3, 4), (7, 3, 8), (8, 4, 16), (9, 4, 32), (5, 5, 16), (8, 5, 64), (11, 5, 128),
     (17, 5, 256), (6, 6, 32), (12, 6, 256), (3, 5, 8), (1, 3, 2)],
)  # fmt: skip
def test_a_resolution_is_reached_in_the_fewest_runs(coded_of, factors, resolution, runs):
    x = coded_of(factors, design={"type": "fractional", "resolution": resolution})
    assert len(x) == runs
    assert shortest_word(x) >= resolution


def test_levels_keep_their_type(design_of):
    factors = {"a": [None, "x"], "b": [True, False], "c": [1, 2, 4], "d": {"low": 1, "high": 2}}
    design = design_of(factors, design="fractional")
    assert [{p[name] for p in design.points} for name in "abc"] == [{None, "x"}, {0, 1}, {1, 4}]
    assert "resolution IV" in design.reason


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        (5, {"runs": 12}, "power of two from 8 to 32"),
        (8, {"runs": 8}, "power of two from 16"),
        (3, {"runs": 16}, "from 4 to 8"),
        (6, {"runs": 16, "resolution": 5}, "only resolution 4 in 16 runs. Resolution 5 takes 32"),
        (200, {"resolution": 8}, "the limit is 1,000,000"),
        ({"a": list("xyz"), "b": [1, 2]}, {}, "a has 3 unordered levels.*design: optimal"),
    ],
)
def test_refusals(design_of, factors, options, message):
    with pytest.raises(StudyError, match=message):
        design_of(factors, design={"type": "fractional", **options})
