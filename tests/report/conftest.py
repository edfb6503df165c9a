import math
import random
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

import doe_ml

ODD_LEVELS = [
    "<script>alert(1)</script>",
    "</script><img src=x onerror=alert(1)>",
    "$\\bad{$ | `a` *b*",
    "[red]![x](y) & _z_",
    "模型'\"\x1b[2J",
]


def tuned():
    """Branches, a context, a constraint, failures, refinement and confirmation."""

    def train(optimizer, lr, decay, dataset, seed, momentum=0.9):
        if lr > 0.05:
            raise ValueError("diverged")
        shift = random.Random(seed).gauss(0, 0.002) - 0.1 * (dataset == "hard")
        noise = random.Random(f"{optimizer}{lr}{decay}{dataset}{seed}").gauss(0, 0.003)
        miss = 0.03 * (math.log10(lr) + 2.6) ** 2 + 0.4 * (decay - 0.2) ** 2
        return 0.9 - miss - 0.1 * (1 - momentum) - 0.02 * (optimizer == "sgd") + shift + noise

    study = {
        "maximize": "accuracy",
        "factors": {
            "optimizer": ["adam", "sgd"],
            "lr": {"low": 1e-4, "high": 0.1, "log": True},
            "decay": {"low": 0, "high": 0.6},
            "momentum": {"levels": [0.0, 0.9], "when": {"optimizer": "sgd"}},
            "dataset": ["easy", "hard"],
        },
        "constraints": ["decay < 0.5 or lr > 0.0005"],
        "baseline": {"optimizer": "sgd", "lr": 0.001, "decay": 0.0, "momentum": 0.0},
        "design": {"type": "factorial", "levels": 4},
        "replicates": 3,
        "budget": 320,
        "confirm": 4,
    }
    return doe_ml.run(study, train)


def odd():
    """Names and levels that are markup, mathematics, very long or in another script."""
    long = "a_factor_whose_name_just_goes_on_and_on_without_any_space_" * 2
    rows = list(product(ODD_LEVELS, [f"{long}{n}" for n in "abc"], range(3)))
    frame = pd.DataFrame(rows, columns=["<b>kind</b>", "dataset", "seed"])
    cell = np.arange(len(frame)) // 3
    noise = np.random.default_rng(0).normal(0, 0.1, len(frame))
    frame[f"$x$ {long}"] = cell // 3 + cell % 3 + cell % 2 + noise
    return doe_ml.analyze(frame, maximize=f"$x$ {long}")


def switches():
    """An unreplicated two-level factorial, with a second metric."""
    frame = pd.DataFrame(product([False, True], repeat=4), columns=["aug", "mix", "ema", "warm"])
    noise = np.random.default_rng(1).normal(0, 0.002, 16)
    frame["accuracy"] = 0.8 + 0.04 * frame.aug + 0.03 * frame.mix * (1 - frame.aug) + noise
    frame["seconds"] = 100.0 + 20 * frame.aug + 9 * frame.mix + 3 * frame.ema
    return doe_ml.analyze(frame, maximize="accuracy", pareto="accuracy,seconds")


def empty_cell():
    rows = [(a, b, s) for a, b, s in product("xyz", "uv", range(4)) if (a, b) != ("z", "v")]
    frame = pd.DataFrame(rows, columns=["a", "b", "run"])
    frame["y"] = np.random.default_rng(2).normal(size=len(frame)) + 3 * (frame.a == "x")
    return doe_ml.analyze(frame, maximize="y", terms="a,b,a:b")


def wide():
    """Forty factors, whose long names differ only in the middle."""
    draw = np.random.default_rng(3)
    x = draw.choice([0.0, 0.5], (96, 40))
    frame = pd.DataFrame(x, columns=[f"model.encoder.block_{n}.dropout_rate" for n in range(40)])
    frame["loss"] = x[:, :5] @ [5, 4, 3, 2, 1] + draw.normal(0, 0.1, len(x))
    return doe_ml.analyze(frame, minimize="loss")


def long():
    """100,000 trials of a tuner."""
    draw, rows = np.random.default_rng(4), 100_000
    frame = pd.DataFrame({"lr": 10 ** draw.uniform(-5, -1, rows), "p": draw.random(rows)})
    frame["loss"] = (
        (np.log10(frame.lr) + 3) ** 2 + 4 * (frame.p - 0.4) ** 2 + draw.normal(9, 1, rows)
    )
    return doe_ml.analyze(frame, minimize="loss", observational=True)


def cliff():
    """A default study of an accuracy near 1, which collapses above a rate of 0.1."""

    def train(lr, dropout, aug, idle, seed):
        noise = random.Random(f"{lr}{dropout}{aug}{idle}{seed}").gauss(0, 0.002)
        score = 0.97 - 0.012 * (math.log10(lr) + 2.5) ** 2 - 0.2 * (dropout - 0.2) ** 2
        return (0.1 if lr > 0.1 else score + 0.02 * aug) + noise

    factors = {
        "lr": {"low": 1e-5, "high": 1, "log": True},
        "dropout": {"low": 0, "high": 0.6},
        "aug": [False, True],
        "idle": {"low": 1, "high": 500, "integer": True},
    }
    return doe_ml.run({"factors": factors, "maximize": "accuracy", "budget": 60}, train)


def rivals():
    """A default study of a loss, with two compared methods on two data sets."""

    def train(method, x, dataset, seed):
        noise = random.Random(f"{method}{x}{dataset}{seed}").gauss(0, 0.01)
        best = {"a": 0.3, "b": 0.7}[method]
        return 1 + (1 + (dataset == "hard")) * (x - best) ** 2 + 0.1 * (method == "b") + noise

    factors = {
        "method": {"levels": ["a", "b"], "role": "compare"},
        "x": {"low": 0, "high": 1},
        "dataset": ["easy", "hard"],
    }
    return doe_ml.run({"factors": factors, "minimize": "loss", "budget": 100}, train)


def crowded():
    """A tuner's 300 trials of 20 factors, some of which failed."""
    draw = np.random.default_rng(5)
    frame = pd.DataFrame(draw.random((300, 20)), columns=[f"x{n}" for n in range(20)])
    loss = 1 + (frame.x0 - 0.3) ** 2 + frame.x1 * frame.x2 + draw.normal(0, 0.01, 300)
    frame["loss"] = loss.where(frame.x3 < 0.95)
    return doe_ml.analyze(frame, minimize="loss", observational=True)


@pytest.fixture(scope="session")
def example():
    """The analysis of one of the cases above, by name."""
    makers = (tuned, odd, switches, empty_cell, wide, long, cliff, rivals, crowded)
    cases = {case.__name__: cache(case) for case in makers}
    return lambda name: cases[name]()


@pytest.fixture(scope="session")
def odd_levels():
    """As a report spells them."""
    return [level.replace("\x1b", "?") for level in ODD_LEVELS]
