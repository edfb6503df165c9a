"""One seed's labelled rows, pool, validation and test rows. No method has a say in them."""

from dataclasses import dataclass

import numpy as np

from doe_ml.models.settings.weak_labels import Scenario
from doe_ml.models.weak_labels.corruption import classes_in_turn, corrupt, shift_pool
from doe_ml.models.weak_labels.examples import UNLABELED, Examples, Labels, Rows
from doe_ml.runners.data.splits import hold_out
from doe_ml.runners.weak_labels.data import DataSource, Sides, apart_from


@dataclass(frozen=True)
class DataSplit:
    """Methods are given `examples` alone. The rest is for scoring them."""

    examples: Examples
    true_labels: Labels  # of the labelled rows
    hidden_labels: Labels  # of the pool; UNLABELED where the table has none
    validation: tuple[Rows, Labels]  # as noisy as the labels to train on
    test: tuple[Rows, Labels]


def draw_split(
    source: DataSource, scenario: Scenario, test_fraction: float, seed: int
) -> DataSplit:
    """Split the data as the scenario asks. Raises ValueError where it cannot."""
    # A stream each, so that changing the noise, say, leaves the labelled rows and the shift alone.
    choosing, thinning, corrupting, shifting = np.random.default_rng([seed, 3]).spawn(4)
    data = source.draw(seed, scenario.overlap)
    truth, classes = data.target, int(data.target.max()) + 1

    with_labels = np.flatnonzero(truth != UNLABELED)
    known, test = hold_out(with_labels, truth, data.groups, test_fraction, seed)
    blank = apart_from(data, np.flatnonzero(truth == UNLABELED), test)

    count = _count(scenario.labels or source.default_labels, len(known), classes)
    labelled, unused = np.split(known[classes_in_turn(truth[known], choosing)], [count])
    validation = labelled[:0]
    if scenario.validation:
        labelled, validation = hold_out(labelled, truth, data.groups, scenario.validation, seed)
    training = np.concatenate([known, blank])
    training = apart_from(data, training[~np.isin(training, validation)], validation)
    features = source.encode(data, Sides(training, test, validation), seed)
    given = corrupt(truth, classes, scenario.noise_rate, scenario.noise_kind, corrupting)

    pool = thinning.permutation(apart_from(data, np.concatenate([unused, blank]), validation))
    pool = pool[: round(scenario.pool_fraction * len(pool))]
    shifted, hidden = shift_pool(
        features[pool], truth[pool], classes, scenario.shift, scenario.shift_kind, shifting
    )
    return DataSplit(
        Examples(features[labelled], given[labelled], shifted, classes),
        true_labels=truth[labelled],
        hidden_labels=hidden,
        validation=(features[validation], given[validation]),
        test=(features[test], truth[test]),
    )


def _count(labels: float, available: int, classes: int) -> int:
    count = round(labels * available if labels <= 1 else labels)
    if not min(classes, available) <= count <= available:
        raise ValueError(
            f"labels is {labels:g}, which is {count} rows, but it must be from {classes} (one a "
            f"class) to {available} (all but the test rows). `labels: 1.0` takes them all."
        )
    return count
