import pytest

from doe_ml.analysis.checks.edges import beyond
from doe_ml.study.domains import Ordered, Range


@pytest.mark.parametrize(
    ("domain", "upward", "advice"),
    [
        (Range(0.0, 10.0), True, "try low: 5, high: 15"),
        (Range(-1.0, 1.0), False, "try low: -2, high: 0"),
        (Range(0.1, 0.9), False, "try low: 0.01, high: 0.5"),
        (Range(1000.0, 1002.0), True, "try low: 1001, high: 1003"),
        (Range(1e-4, 1.0, log=True), False, "try low: 1e-06, high: 0.01"),
        (Range(1, 64, log=True, integer=True), True, "try low: 8, high: 512"),
        (Range(1, 64, log=True, integer=True), False, None),
        (Ordered((16, 32, 64), log=True), True, "add the level 128"),
        (Ordered((16, 32, 64)), True, "add the level 128"),
        (Ordered((16, 32, 64)), False, "add the level 8"),
        (Ordered((0.1, 0.2, 0.3)), True, "add the level 0.4"),
        (Ordered((1e-15, 1e-14, 1e-13), log=True), False, "add the level 1e-16"),
        (Ordered((0.5, 0.9, 0.99)), True, "add the level 0.999"),
        (Range(0.5, 0.99), True, "try low: 0.745, high: 0.999"),
        (Range(0, 8, integer=True), False, None),
        (Range(0.0, 0.5), False, None),
        (Range(0.1, 1.0), True, None),
        (Ordered((0.0, 0.3, 0.6)), False, None),
        (Ordered((0.5, 0.75, 1.0)), True, None),
        (Range(0.01, 0.9, log=True), True, "try low: 0.09487, high: 0.99"),
    ],
)
def test_the_range_to_try(domain, upward, advice):
    assert beyond(domain, upward) == advice
