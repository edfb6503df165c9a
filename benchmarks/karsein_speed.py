"""KarSein's training speed beside an eager PyTorch DNN, and its cost as the table grows.

    python benchmarks/karsein_speed.py speed [--movielens ml-100k.zip]    # needs torch
    python benchmarks/karsein_speed.py growth

Both use one thread and report CPU time. Without MovieLens, a random table has its fields.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PJRT_NPROC": "1"}

import numpy as np
import pandas as pd

from doe_ml.runners.karsein.movielens import read_movielens
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.registry import build_runner

BATCH = 512


def like_movielens(rows):
    """Random ratings. With more rows come more users and movies."""
    random, growth = np.random.default_rng(0), rows // 100_000
    levels = {"movie": 1682 * growth, "user": 943 * growth, "zip": 795 * growth}
    levels |= {"occupation": 21, "gender": 2, "age": 60, "rating": 6}
    lists = ["|".join(map(str, random.choice(19, 1 + n % 6, replace=False))) for n in range(216)]
    table = {name: random.integers(count, size=rows) for name, count in levels.items()}
    return pd.DataFrame(table | {"genres": random.choice(lists, rows)})


def yardstick(inputs, labels, table_rows):
    """Rows per CPU second in one epoch: one dense table, ReLU layers 64-64-1, stock Adam."""
    import torch
    from torch import nn

    widths = [field.shape[1] for field in inputs.ids]
    order = np.argsort(widths, kind="stable")  # the multi-valued field comes last
    ids = torch.from_numpy(np.hstack([inputs.ids[field] for field in order])).long()
    numeric, labels = torch.from_numpy(inputs.numeric), torch.tensor(labels, dtype=torch.float32)
    table = nn.Embedding(table_rows, 16)
    nn.init.xavier_normal_(table.weight)
    net = nn.Sequential(
        nn.Linear(97, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)
    )
    adam = torch.optim.Adam([*table.parameters(), *net.parameters()], 0.003, weight_decay=1e-5)
    started = time.process_time()
    for rows in torch.randperm(len(ids)).split(BATCH):
        vectors = table(ids[rows])
        x = torch.cat([vectors[:, :5].flatten(1), vectors[:, 5:].mean(1), numeric[rows]], 1)
        adam.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(net(x)[:, 0], labels[rows]).backward()
        adam.step()
    return len(ids) / (time.process_time() - started)


def speed(frame, rounds):
    """The two sides take turns, an epoch each, so that a busy machine slows both alike."""
    from doe_ml.models.karsein.encoding import encode
    from doe_ml.models.karsein.fields import infer_schema, read_fields
    from doe_ml.models.karsein.model import fit_split
    from doe_ml.models.settings.karsein import Settings

    positive = frame.pop("rating").to_numpy() >= 3
    fields = read_fields(frame, infer_schema(frame, numeric=["age"]))
    order = np.random.default_rng(0).permutation(len(frame))
    parts = order[: len(order) * 8 // 10], order[-BATCH:]
    training, validation = ((fields.take(rows), positive[rows]) for rows in parts)
    speeds = []
    for seed in range(rounds + 1):  # the first round warms both sides up
        model = fit_split(training, validation, Settings(epochs=1), seed)
        ours = model.training.rows_seen / model.training.cpu_seconds
        inputs = encode(training[0], model.encoding)
        theirs = yardstick(inputs, training[1], len(model.weights.table))
        speeds += [(ours, theirs, ours / theirs)] if seed else []
    ours, theirs, ratios = zip(*speeds, strict=True)
    print(f"KarSein, {model.parameters:,} parameters: {median(ours):,.0f} rows per CPU second")
    print(f"PyTorch DNN: {median(theirs):,.0f} rows per CPU second")
    print(f"ratio: {median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})")


def worker_costs(table):
    """What a fresh worker spends on reading a table and on two trials of one epoch."""
    os.environ["XDG_CACHE_HOME"] = str(table.parent)
    options = {"data": table.name, "target": "rating", "positive_from": 3, "numeric": ["age"]}
    clock = [time.process_time()]
    runner = build_runner(Setup("karsein", options, table.parent, {}, {}, "auc"))
    for seed in 1, 2:
        clock.append(time.process_time())
        with redirect_stdout(None):
            runner.run(Job({"epochs": 1}, seed, table.parent / "trial"))
    start, first, second = np.diff([*clock, time.process_time()])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"start {start:.1f} s, first trial {first:.1f} s, second {second:.1f} s, {peak:.0f} MB"


def growth():
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "ratings.csv")
        for rows, cache in (100_000, "empty"), (100_000, "filled"), (1_000_000, "empty"):
            like_movielens(rows).to_csv(table, index=False)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(f"{rows:,} rows, {cache} cache: {pool.apply(worker_costs, [table])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "growth"])
    parser.add_argument("--movielens", type=Path, help="a zip file or folder from GroupLens")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if arguments.part == "growth":
        growth()
    elif arguments.movielens:
        speed(read_movielens(arguments.movielens), arguments.rounds)
    else:
        speed(like_movielens(100_000), arguments.rounds)


if __name__ == "__main__":
    main()
