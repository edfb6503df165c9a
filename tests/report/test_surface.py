"""The quadratic surface is reported where it fits, and nowhere else."""

import random
from itertools import product

import numpy as np
import pandas as pd
import pytest

import doe_ml

UNIT = {"low": 0, "high": 1}


@pytest.mark.parametrize("draw", range(3))
def test_a_noisy_bowl_has_its_maximum_under_default_settings(draw):
    def train(x, y, idle, seed):
        noise = random.Random(f"{x}{y}{idle}{seed}{draw}").gauss(0, 0.003)
        return 0.9 - 0.3 * (x - 0.3) ** 2 - 0.2 * (y - 0.6) ** 2 + noise

    study = {"factors": {"x": UNIT, "y": UNIT, "idle": UNIT}, "maximize": "score", "budget": 50}
    surface = doe_ml.run(study, train).surface
    assert surface.nature == "maximum"
    assert surface.stationary == pytest.approx({"x": 0.3, "y": 0.6}, abs=0.04)
    assert surface.predicted == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize(
    "levels",
    [{1e-4: 0.95, 1e-2: 0.97, 1.0: 0.1}, {1e-4: 0.6, 1e-3: 0.62, 1e-2: 0.63, 0.1: 0.6, 1.0: 0.1}],
    ids=["it would peak at 1.07", "it misses the data"],
)
def test_a_cliff_has_a_surface_only_if_its_terms_are_asked_for(levels):
    frame = pd.DataFrame(product(levels, range(3)), columns=["lr", "seed"])
    frame["accuracy"] = frame.lr.map(levels) + np.random.default_rng(0).normal(0, 0.003, len(frame))
    assert doe_ml.analyze(frame, maximize="accuracy").surface is None
    assert doe_ml.analyze(frame, maximize="accuracy", terms="lr,lr^2").surface.nature == "maximum"


def test_nothing_is_predicted_at_an_optimum_beyond_the_ranges():
    frame = pd.DataFrame(product(np.linspace(0, 1, 5), range(3)), columns=["x", "seed"])
    frame["y"] = 9 - (frame.x - 1.5) ** 2 + np.random.default_rng(0).normal(0, 0.001, len(frame))
    surface = doe_ml.analyze(frame, maximize="y").surface
    assert surface.stationary == pytest.approx({"x": 1.5}, abs=0.02)
    assert (surface.inside, surface.predicted) == (False, None)
    assert surface.path[-1].predicted == pytest.approx(8.75, abs=0.005)
