"""Constrained networks: `python benchmarks/constrained.py [tables] [coupon] [speed] [scale]`.

tables  the three tables of ../shared/data/monotone, beside monotone gradient boosting
coupon  what the priors do on the built-in task
speed   a warm trial beside the same MLP in eager PyTorch (`pip install torch`)
scale   the time and memory of a trial as its table grows

Every figure comes from whole trials of the runner. The exit status is 1 if a mark is missed.
"""

import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pandas as pd

from doe_ml.runners.constrained.runner import ConstrainedRunner
from doe_ml.runners.protocol import Job, Setup

DATA = Path(__file__).parents[2] / "shared" / "data" / "monotone"
SEEDS = range(1, 11)
GUARANTEED = ("lattice", "dln", "smm")
COUNTS = ("priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count")
TABLES = {  # the target, the monotone columns, and the pass mark of each guaranteed model
    "auto_mpg": ("mpg", dict.fromkeys(("displacement", "horsepower", "weight"), -1), 13.5),
    "heart": ("target", dict.fromkeys(("trestbps", "chol"), 1), 0.79),
    "compas": ("two_year_recid", dict.fromkeys(COUNTS, 1), 0.665),
}
SCRATCH = tempfile.TemporaryDirectory()
missed = []


def check(claim, holds):
    print(f"  {'met' if holds else 'MISSED'}: {claim}")
    missed.extend([] if holds else [claim])


def open_trial(**options):
    runner = ConstrainedRunner(Setup("constrained", options, DATA, {}, {}, "roughness"))
    runner.prepare()
    return lambda seed, **settings: runner.run(Job(settings, seed, Path(SCRATCH.name)))


def over_seeds(trial, **settings):
    return pd.DataFrame([trial(seed, **settings) for seed in SEEDS])


def show(runs, columns):
    means = pd.DataFrame({name: frame[columns].mean() for name, frame in runs.items()}).T
    print(means.to_string(float_format="{:.4g}".format))


def boosting(name, target, signs, regression):
    """Its test score, and the standard error that the size of the test set gives that."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    train, test = (pd.read_csv(DATA / f"{name}_{part}.csv") for part in ("train", "test"))
    kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    model = kind(monotonic_cst=signs, random_state=0).fit(train.drop(columns=target), train[target])
    predicted = model.predict(test.drop(columns=target))
    by_row = (predicted - test[target]) ** 2 if regression else predicted == test[target]
    return by_row.mean(), by_row.sem()


def tables():
    for name, (target, signs, mark) in TABLES.items():
        trial = open_trial(
            data=f"{name}_train.csv",
            test_data=f"{name}_test.csv",
            target=target,
            monotone={c: "increasing" if sign > 0 else "decreasing" for c, sign in signs.items()},
        )
        runs = {model: over_seeds(trial, model=model) for model in ("mlp", *GUARANTEED)}
        regression = "mse" in runs["mlp"]
        loss, score, up = (
            ("mse", "test_mse", -1) if regression else ("log_loss", "test_accuracy", 1)
        )
        peer, error = boosting(name, target, signs, regression)
        print(f"\n{name}: boosting has {score} {peer:.4g} ± {error:.2g}")
        show(runs, [loss, score, "violation_on", "violation_off"])
        scores = {model: runs[model][score].mean() for model in GUARANTEED}
        best = min(GUARANTEED, key=lambda model: runs[model][loss].mean())
        check("no violation", not any(runs[model].largest_drop.any() for model in GUARANTEED))
        check(f"each reaches {mark}", all(up * (mean - mark) >= 0 for mean in scores.values()))
        check("the mlp has violation_off of 5% or more", runs["mlp"].violation_off.mean() >= 0.05)
        check(
            f"{best}, best on validation, is within an error", up * (peer - scores[best]) <= error
        )


def coupon():
    trial, small = open_trial(data="coupon"), {"model": "mlp", "train_rows": 100}
    biased = {"model": "mlp", "bias": 0.6}
    cases = {
        "lattice": {},
        "lattice, simplex": {"interpolation": "simplex"},
        "lattice, biased": {"bias": 0.6},
        "lattice, biased, not enforced": {"bias": 0.6, "enforce": False},
        "lattice, 50 rows": {"train_rows": 50},
        "lattice, 50 rows, not enforced": {"train_rows": 50, "enforce": False},
        "lattice, extrapolating": {"extrapolate": True},
        "lattice, extrapolating, not enforced": {"extrapolate": True, "enforce": False},
        "mlp, extrapolating": {"model": "mlp", "extrapolate": True},
        "mlp, biased": biased,
        "mlp, biased, penalty 10": biased | {"mono_weight": 10},
        "mlp, biased, divergence 10": biased | {"mono_weight": 10, "mono_form": "divergence"},
        "mlp, 100 rows": small,
        **{f"mlp, 100 rows, smooth {mu}": small | {"smooth_weight": mu} for mu in (0.1, 1, 10)},
        **{f"mlp, 100 rows, output {to}": small | {"output": to} for to in ("softplus", "relu")},
    }
    runs = {name: over_seeds(trial, **settings) for name, settings in cases.items()}
    runs["lattice, wrong way"] = over_seeds(
        open_trial(data="coupon", monotone={"coupon": "decreasing"})
    )
    show(runs, ["test_mse", "violation_off", "roughness", "min_output"])

    def ratio(metric, one, other):
        return runs[one][metric].mean() / runs[other][metric].mean()

    repaired = ratio("test_mse", "lattice, biased", "lattice, biased, not enforced")
    penalised = "mlp, biased, penalty 10"
    smoothed = ratio("roughness", "mlp, 100 rows, smooth 1", "mlp, 100 rows")
    check("the biased lattice has MSE ≤ 0.04", runs["lattice, biased"].test_mse.mean() <= 0.04)
    check(f"and {repaired:.2f} ≤ 0.75 of that without the constraint", repaired <= 0.75)
    check("penalty 10 leaves violation_off ≤ 3%", runs[penalised].violation_off.mean() <= 0.03)
    check("and lowers the MSE", ratio("test_mse", penalised, "mlp, biased") < 1)
    check(f"smoothing 1 leaves {smoothed:.2f} ≤ 0.5 of the roughness", smoothed <= 0.5)
    check("the wrong way triples the MSE", ratio("test_mse", "lattice, wrong way", "lattice") >= 3)


def torch_steps(seed):
    """The training steps alone, with PyTorch's quickest Adam: no validation, probes or files."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    x, y = torch.randn(320, 4), torch.randn(320, 1)
    hidden = nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU()
    network = nn.Sequential(nn.Linear(4, 32), *hidden, nn.Linear(32, 1))
    adam = torch.optim.Adam(network.parameters(), lr=0.01, fused=True)
    for rows in torch.randint(320, (1000, 64)):
        adam.zero_grad()
        nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
        adam.step()


def cpu_seconds(work, *arguments, **keywords):
    started = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - started


def speed():
    import jax

    trial, compiled = open_trial(data="coupon"), []
    rivals = {"PyTorch": torch_steps} | {
        model: lambda seed, model=model: trial(seed, model=model) for model in ("mlp", *GUARANTEED)
    }
    first = {name: cpu_seconds(work, 0) for name, work in rivals.items()}
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiled.append(event)
    )
    turns = [{name: cpu_seconds(work, seed) for name, work in rivals.items()} for seed in SEEDS]
    warm = pd.DataFrame(turns).median()
    for name, seconds in warm.items():
        share = seconds / warm["PyTorch"]
        print(f"{name:8} first {first[name]:.1f} s, warm {seconds * 1000:.0f} ms, {share:.2f}")
    for model in ("mlp", *GUARANTEED):
        changed = {"mono_weight": 3, "smooth_weight": 0.1, "lr": 0.02}
        seconds = median(cpu_seconds(trial, seed, model=model, **changed) for seed in range(3))
        print(f"{model:8} with both penalties {seconds * 1000:.0f} ms")
    check("each takes at most half of PyTorch's time", (2 * warm[1:] <= warm["PyTorch"]).all())
    check("no weight, learning rate or seed compiled anything", not compiled)


def scale():
    random, path = np.random.default_rng(0), Path(SCRATCH.name) / "table.parquet"
    for rows, columns in (10_000, 10), (100_000, 10), (1_000_000, 10), (10_000, 100):
        frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
        frame.assign(y=np.tanh(frame.x0) + frame.x1 * frame.x2).to_parquet(path)
        trial = open_trial(data=str(path), target="y", monotone={"x0": "increasing"})
        trial(0)
        seconds = cpu_seconds(trial, 1)
        tracemalloc.start()
        trial(2)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{rows:>9,} rows, {columns:3} columns: {seconds:.2f} s, {peak:.0f} MB of arrays")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, coupon, speed, scale)}
    with SCRATCH:
        for name in sys.argv[1:] or parts:
            parts[name]()
    sys.exit(bool(missed))
