"""Whether the factor that causes pruning is found, in Optuna studies of a simulated model.

    python benchmarks/pruned_trials.py [--studies 100]

Each study is analysed from its learning curves, as a store has them; from each trial's length and
last value, as in Ray's table; from the last value alone, as in Optuna's; and, for comparison, from
the completed trials only.
"""

import argparse
import math
from collections import defaultdict
from functools import partial

import numpy as np
import optuna
from optuna.pruners import MedianPruner, NopPruner, SuccessiveHalvingPruner
from optuna.samplers import RandomSampler, TPESampler

import doe_ml

TRIALS, STEPS, NOISE = 100, 9, 0.005
IDLE = ("i1", "i2", "i3")
SHAPES = {
    "limit": lambda rate: 0,  # the objective itself prunes above a rate of 0.01, and says no more
    "bowl": lambda rate: 0.04 * (rate + 2.5) ** 2,
    "cliff": lambda rate: 0.5 * (rate > -2),
}
STUDIES = [
    ("limit", RandomSampler, NopPruner),
    ("limit", TPESampler, NopPruner),
    ("bowl", RandomSampler, MedianPruner),
    ("bowl", TPESampler, MedianPruner),
    ("bowl", TPESampler, SuccessiveHalvingPruner),
    ("cliff", RandomSampler, MedianPruner),
    ("cliff", TPESampler, MedianPruner),
]


def final_score(shape, lr, dropout, **idle):
    return 0.9 - SHAPES[shape](math.log10(lr)) - 0.1 * (dropout - 0.2) ** 2


def objective(shape, rng, trial):
    settings = {
        "lr": trial.suggest_float("lr", 1e-5, 1, log=True),
        "dropout": trial.suggest_float("dropout", 0, 0.6),
        "i1": trial.suggest_float("i1", 0, 1),
        "i2": trial.suggest_int("i2", 16, 512, log=True),
        "i3": trial.suggest_categorical("i3", ["a", "b", "c"]),
    }
    if shape == "limit" and settings["lr"] > 0.01:
        raise optuna.TrialPruned
    final = final_score(shape, **settings) + rng.normal(0, NOISE)
    for step in range(1, STEPS + 1):
        # The curves fan out, so a gap at an early step understates the final one.
        value = final * (1 - math.exp(-step / 2)) / (1 - math.exp(-STEPS / 2))
        trial.report(value := value + rng.normal(0, NOISE), step)
        if step < STEPS and trial.should_prune():
            raise optuna.TrialPruned
    return value


def readings(shape, sampler, pruner, seed):
    """The same study, as each kind of table."""
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=seed), pruner=pruner())
    study.optimize(partial(objective, shape, np.random.default_rng(seed)), TRIALS)
    curves = study.trials_dataframe(attrs=("value", "params", "state", "intermediate_values"))
    plain = study.trials_dataframe()
    found = {"curves": curves, "values": plain, "completed": plain[plain["state"] == "COMPLETE"]}
    if shape != "limit":
        ray = plain.filter(regex="^(value|params_)")
        ray = ray.rename(columns=lambda name: name.replace("params_", "config/"))
        found["lengths"] = ray.assign(training_iteration=[one.last_step for one in study.trials])
    return found


def measures(shape, analysis):
    """The share pruned; whether lr leads; a false finding; the share of penalties covered."""
    first, found = analysis.factors[0], {factor.name: factor for factor in analysis.factors}
    best, covered = analysis.best.settings, []
    for factor in analysis.factors:
        if (penalty := factor.penalty) and penalty.high is not None:
            ends = {"lr": (1e-5, 1), "dropout": (0, 0.6)}.get(factor.name, ())
            scores = [final_score(shape, **best | {factor.name: end}) for end in ends]
            truth = final_score(shape, **best) - min(scores, default=final_score(shape, **best))
            covered.append(penalty.low <= max(truth, 0) <= penalty.high)
    return (
        analysis.trials.pruned / TRIALS,
        (first.name, first.verdict) == ("lr", "active"),
        any(found[name].verdict == "active" for name in IDLE if name in found),
        np.mean(covered) if covered else np.nan,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--studies", type=int, default=100)
    studies = parser.parse_args().studies
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(f"{'':56}{'pruned':>14}{'lr first':>14}{'false active':>14}{'covered':>14}")
    for shape, sampler, pruner in STUDIES:
        found = defaultdict(list)
        for seed in range(studies):
            for way, table in readings(shape, sampler, pruner, seed).items():
                found[way].append(measures(shape, doe_ml.analyze(table, maximize="value")))
        for way, rows in found.items():
            label = f"{shape}, {sampler.__name__}, {pruner.__name__}, {way}"
            shares = "".join(f"{share:14.0%}" for share in np.nanmean(rows, axis=0))
            print(f"{label:56}{shares}", flush=True)


if __name__ == "__main__":
    main()
