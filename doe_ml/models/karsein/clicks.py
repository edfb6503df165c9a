"""A generated click log, in which the truth is known."""

import numpy as np
import pandas as pd

TARGET = "click"
LEVELS = {"user": 100, "ad": 100, "site": 30, "browser": 8, "weekday": 7}
PRODUCTS = (("user", "ad"), ("ad", "site"))
IDLE = ("browser", "weekday")
RANK = 4


def click_log(rows: int, seed: int = 0) -> pd.DataFrame:
    """Clicks fall with `price`, and each value of a field that is not IDLE has a small effect.

    Most of the logit is in PRODUCTS: for each pair, the dot product of two hidden vectors.
    """
    truth, random = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(2))
    log = {name: random.integers(levels, size=rows) for name, levels in LEVELS.items()}
    price = random.uniform(1, 9, rows).round(2)
    active = [name for name in LEVELS if name not in IDLE]
    effects = sum(truth.normal(0, 0.4, LEVELS[name])[log[name]] for name in active)
    vectors = {name: truth.normal(0, 0.8, (LEVELS[name], RANK))[log[name]] for name in active}
    products = sum((vectors[left] * vectors[right]).sum(axis=1) for left, right in PRODUCTS)
    clicked = random.logistic(size=rows) < effects + products - 0.15 * price
    return pd.DataFrame({**log, "price": price, TARGET: clicked.astype(int)})
