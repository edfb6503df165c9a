"""A task whose truth is known: how much a coupon raises a customer's spending."""

import numpy as np
from numpy.typing import NDArray

from doe_ml.models.constrained.table import Sample, coded_table
from doe_ml.models.settings.constrained import Direction

COLUMNS = ("coupon", "distance", "season", "idle")
DIRECTIONS: dict[str, Direction] = {"coupon": "increasing", "distance": "decreasing"}
TRAIN_ROWS, TEST_ROWS = 400, 1000
NOISE = 0.2


def truth(x: NDArray[np.float64]) -> NDArray[np.float64]:
    coupon, distance, season, _ = x.T
    wave = 1 + 0.5 * np.sin(2 * np.pi * season)
    return np.asarray(2 * (1 - np.exp(-3 * coupon)) * np.exp(-1.5 * distance) * wave)


def coupon_task(
    seed: int, rows: int = TRAIN_ROWS, bias: float = 0.0, extrapolate: bool = False
) -> tuple[Sample, Sample]:
    """Noisy training rows, and test rows that hold the truth itself.

    With `bias`, the biggest coupons went to reluctant customers, and look harmful. With
    `extrapolate`, training sees only the smaller half of the coupons, and the test the larger.
    """
    for_test, for_training, for_noise = np.random.default_rng(seed).spawn(3)
    test, x = for_test.random((TEST_ROWS, 4)), for_training.random((rows, 4))
    if extrapolate:
        test[:, 0], x[:, 0] = (1 + test[:, 0]) / 2, x[:, 0] / 2
    reluctance = bias * np.maximum(0, x[:, 0] - 0.7) / 0.3
    observed = truth(x) * (1 - reluctance) + for_noise.normal(0, NOISE, rows)
    return (
        Sample(coded_table(COLUMNS, x, {}), observed),
        Sample(coded_table(COLUMNS, test, {}), truth(test)),
    )
