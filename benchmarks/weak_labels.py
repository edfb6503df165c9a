"""The weak_labels runner: `python benchmarks/weak_labels.py [gains] [metric] [losses]`.

gains   what each method gains from the pool, as labels grow and the pool shifts
metric  d gates against d² entries, where half of the features are distractors
losses  accuracy under wrong labels

Each figure is a mean over 10 paired seeds, in accuracy points, with its standard error. The exit
status is 1 if one misses its pass mark.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.weak_labels.runner import WeakLabelsRunner

SEEDS = range(10)
METHODS = {
    "pseudo_label": {"method": "pseudo_label"},
    "entropy": {"method": "entropy"},
    "consistency": {"method": "consistency"},
    "graph": {"method": "graph"},
    "self_training": {"method": "self_training"},
    "isomap": {"method": "projection"},
    "pca": {"method": "projection", "projection": "pca"},
    "metric": {"method": "metric"},
    "mixture": {"method": "mixture"},
}
SCENARIOS = {
    "50 labels": {},
    "500 labels": {"labels": 500},
    "imbalance 0.95": {"shift": 0.95},
    "offset 2": {"shift": 2, "shift_kind": "offset"},
    "foreign 0.8": {"shift": 0.8, "shift_kind": "foreign"},
    "moons 0.1": {"dataset": "moons", "labels": 6},
    "moons 0.3": {"dataset": "moons", "labels": 6, "overlap": 0.3},
}
LOSSES = {
    "ce": {},
    "ce, 300 steps": {"steps": 300},
    **{loss: {"loss": loss} for loss in ("mae", "nce", "rce", "nce_rce", "gce")},
}
NOISES = {
    "clean": {},
    "symmetric 0.4": {"noise_rate": 0.4},
    "symmetric 0.6": {"noise_rate": 0.6},
    "pair 0.4": {"noise_rate": 0.4, "noise_kind": "pair"},
    "symmetric 0.95": {"noise_rate": 0.95},
}

RUNNER = WeakLabelsRunner(
    Setup("weak_labels", {}, Path(), {"dataset": ("digits", "digits_pair", "moons")}, {}, "gain")
)


@cache
def points(metric, **settings):
    return 100 * np.array([RUNNER.run(Job(settings, seed, Path()))[metric] for seed in SEEDS])


def spell(values):
    return f"{values.mean():.1f} ± {values.std(ddof=1) / np.sqrt(len(values)):.1f}"


def table(rows, columns, cell):
    print("| | " + " | ".join(columns) + " |")
    for row in rows:
        print(f"| {row} | " + " | ".join(spell(cell(row, column)) for column in columns) + " |")


def mark(name, values, least=-np.inf, most=np.inf):
    met = least <= values.mean() <= most
    print(f"{'met' if met else 'MISSED'}: {name} is {spell(values)}, for [{least}, {most}]")
    return met


def gains():
    def gain(method, scenario):
        return points("gain", **METHODS[method], **SCENARIOS[scenario])

    table(METHODS, SCENARIOS, gain)
    for scenario in "imbalance 0.95", "50 labels":
        taught = points("gain", method="teacher", loss="mae", **SCENARIOS[scenario])
        print(f"teacher, mae against ce, {scenario}: {spell(taught)}")
    taught = points("gain", method="teacher", loss="mae", shift=1, shift_kind="offset")
    print(f"teacher, mae against ce, offset 1: {spell(taught)}")
    floors = {"consistency": 4, "graph": 4, "isomap": 2, "mixture": 2, "pseudo_label": 1}
    for method, least in floors.items():
        yield mark(f"{method}, 50 labels", gain(method, "50 labels"), least=least)
    for method, most in ("graph", -8), ("mixture", -4):
        yield mark(f"{method}, imbalance", gain(method, "imbalance 0.95"), most=most)
    for method in "pseudo_label", "entropy", "consistency", "graph":
        yield mark(f"{method}, 500 labels", gain(method, "500 labels"), most=3)


def metric():
    kinds = {
        "M = I": (False, "none"),
        "pretrained": (True, "none"),
        "full": (False, "full"),
        "I + select": (False, "select"),
        "pretrained + select": (True, "select"),
    }
    data = {"digits_pair, 50": ("digits_pair", 50), "digits, 500": ("digits", 500)}

    def accuracy(rows, kind):
        names = "dataset", "labels", "pretrain", "adapt"
        settings = dict(zip(names, (*data[rows], *kinds[kind]), strict=True))
        return points("accuracy", method="metric", **settings)

    table(data, kinds, accuracy)
    lead = accuracy("digits_pair, 50", "pretrained + select") - accuracy("digits_pair, 50", "full")
    yield mark("select over full", lead, least=3)


def losses():
    def accuracy(noise, loss):
        return points("accuracy", **{"labels": 1.0, "steps": 3000} | NOISES[noise] | LOSSES[loss])

    table(NOISES, LOSSES, accuracy)
    for method, loss in [
        ("supervised", "ce"), ("supervised", "mae"), ("consistency", "ce"),
        ("consistency", "mae"), ("graph", "ce"),
    ]:  # fmt: skip
        both = points("accuracy", labels=200, noise_rate=0.3, method=method, loss=loss)
        print(f"200 labels, 30% wrong, {method}, {loss}: {spell(both)}")
    for loss in LOSSES:
        yield mark(f"{loss}, clean", accuracy("clean", loss), least=96)
    for loss in "mae", "nce_rce", "gce":
        noisy = accuracy("symmetric 0.4", loss)
        yield mark(f"{loss}, symmetric 0.4", noisy, least=85)
        yield mark(f"{loss} over ce", noisy - accuracy("symmetric 0.4", "ce"), least=15)
    for rate, bounds in (0.3, {"least": 93}), (0.7, {"most": 10}):
        moons = points("accuracy", dataset="moons", labels=1.0, loss="mae", noise_rate=rate)
        yield mark(f"mae on moons, noise {rate}", moons, **bounds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gains, metric, losses)}
    marks = [met for name in sys.argv[1:] or parts for met in parts[name]()]
    sys.exit(not all(marks))
