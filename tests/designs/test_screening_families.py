"""Plackett-Burman and definitive screening designs."""

import numpy as np
import pytest

from doe_ml.errors import StudyError


@pytest.mark.parametrize("runs", [runs for runs in range(4, 101, 4) if runs != 92])
def test_plackett_burman_is_orthogonal(coded_of, runs):
    x = np.column_stack([np.ones(runs), coded_of(runs - 1, design="plackett_burman")])
    assert np.array_equal(x.T @ x, runs * np.eye(runs))


@pytest.mark.parametrize("factors", [*range(2, 21), 22, 26, 28, 40, 50])
def test_definitive_main_effects_are_clear_of_second_order(coded_of, factors):
    x = coded_of(factors, design="definitive")
    assert len(x) == 2 * {22: 24}.get(factors, factors + factors % 2) + 1
    assert not np.triu(x.T @ x, 1).any()
    assert not np.einsum("ri,rj,rk->ijk", x, x, x).any()
    assert np.linalg.matrix_rank(np.column_stack([np.ones(len(x)), x, x**2])) == 2 * factors + 1


def test_definitive_takes_two_level_categories(coded_of):
    factors = {name: {"low": 0, "high": 1} for name in "abcd"} | {"e": ["x", "y"], "f": [0, 1]}
    x = coded_of(factors, design="definitive")
    x[:, 4] = 2 * x[:, 4] - 1
    assert len(x) == 14
    assert set(x[:, 4:].ravel()) == {-1, 1}
    assert not np.einsum("ri,rj,rk->ijk", x, x, x).any()
    assert np.abs(np.triu(np.corrcoef(x.T), 1)).max() < 0.2


def test_more_runs_on_request(coded_of):
    assert len(coded_of(7, design={"type": "plackett_burman", "runs": 12})) == 12
    assert len(coded_of(10, design={"type": "definitive", "runs": 29})) == 29


@pytest.mark.parametrize(
    ("design", "keys", "message"),
    [
        ({"type": "plackett_burman", "runs": 10}, {}, "Try 12"),
        ({"type": "plackett_burman", "runs": 4}, {}, "Try 8"),
        ({"type": "definitive", "runs": 16}, {}, "Try 17"),
        ("definitive", {"constraints": ["x0 + x1 < 2"]}, "rule out .* of its 13 points"),
    ],
)
def test_refusals(design_of, design, keys, message):
    with pytest.raises(StudyError, match=message):
        design_of(6, design=design, **keys)
