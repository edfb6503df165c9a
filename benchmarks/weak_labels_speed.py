"""CPU time of weak_labels trials: `python benchmarks/weak_labels_speed.py [torch] [scale]`.

torch  a warm trial beside the same MLP, steps and batch in eager PyTorch (`pip install torch`)
scale  a warm trial on a table, and on one of ten times the rows

Set OMP_NUM_THREADS=1. Our time is a whole trial: split, training, control and scores. PyTorch's
is the training alone, of the method and of its control.
"""

import sys
import tempfile
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from doe_ml.models.settings.weak_labels import Learner, Scenario
from doe_ml.models.weak_labels.neighbours import typical_spacing
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.weak_labels.data import bundled_source
from doe_ml.runners.weak_labels.runner import WeakLabelsRunner
from doe_ml.runners.weak_labels.split import draw_split


def timed(function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    return time.process_time() - started, result


def runner(**options):
    return WeakLabelsRunner(Setup("weak_labels", options, Path(), {}, {}, "accuracy"))


def torch_accuracy(split, radius, seed, fused):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    examples, learner = split.examples, Learner()
    rows, pool, test = (
        torch.tensor(x - examples.labelled.mean(axis=0), dtype=torch.float32)
        for x in (examples.labelled, examples.pool, split.test[0])
    )
    labels = torch.tensor(examples.labels)
    widths = rows.shape[1], learner.width, learner.width, examples.classes
    layers = [part for w in pairwise(widths) for part in (torch.nn.Linear(*w), torch.nn.ReLU())]
    net = torch.nn.Sequential(*layers[:-1])
    adam = torch.optim.Adam(net.parameters(), learner.lr, fused=fused)
    for step, chosen in enumerate(torch.randint(len(rows), (learner.steps, learner.batch))):
        loss = functional.cross_entropy(net(rows[chosen]), labels[chosen])
        if radius:
            here = pool[torch.randint(len(pool), (learner.batch,))]
            moved = here + radius * functional.normalize(torch.randn_like(here))
            with torch.no_grad():
                target = net(here).softmax(1)
            drift = functional.kl_div(net(moved).log_softmax(1), target, reduction="batchmean")
            loss = loss + min(2 * step / learner.steps, 1) * drift
        adam.zero_grad()
        loss.backward()
        adam.step()
    return float((net(test).argmax(1).numpy() == split.test[1]).mean())


def beside_torch():
    ours, digits = runner(), bundled_source("digits")
    for method in "supervised", "consistency":
        runs = {"doe": [], "eager": [], "eager, fused Adam": []}
        for seed in range(6):
            seconds, metrics = timed(ours.run, Job({"method": method}, seed, Path()))
            runs["doe"].append((seconds, metrics["accuracy"]))
            split = draw_split(digits, Scenario(), 0.3, seed)
            radii = [0] if method == "supervised" else [0, typical_spacing(split.examples.rows)]
            for name, fused in ("eager", None), ("eager, fused Adam", True):
                fits = [timed(torch_accuracy, split, radius, seed, fused) for radius in radii]
                runs[name].append((sum(seconds for seconds, _ in fits), fits[-1][1]))
        times = {name: median(seconds for seconds, _ in run[1:]) for name, run in runs.items()}
        for name, run in runs.items():
            print(
                f"{method}, {name}: {times[name]:.3f} s, {times[name] / times['doe']:.1f} times "
                f"ours, accuracy {fmean(accuracy for _, accuracy in run):.3f}; "
                f"first call {run[0][0]:.1f} s"
            )


def scale():
    for rows in 2000, 20_000:
        features, classes = make_classification(rows, 20, n_informative=8, random_state=0)
        frame = pd.DataFrame(features).add_prefix("x")
        frame["y"] = np.where(np.arange(rows) < rows / 10, classes, np.nan)
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(path := Path(folder, "table.csv"), index=False)
            (ours := runner(data=str(path), target="y")).prepare()
        for method in "consistency", "self_training", "graph", "metric", "mixture":
            tracemalloc.start()
            ours.run(Job({"method": method}, 0, Path()))
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            seconds, _ = timed(ours.run, Job({"method": method}, 1, Path()))
            print(f"{rows} rows, {method}: {seconds:.2f} s, {peak / 1e6:.0f} MB traced")


if __name__ == "__main__":
    parts = {"torch": beside_torch, "scale": scale}
    for name in sys.argv[1:] or parts:
        parts[name]()
