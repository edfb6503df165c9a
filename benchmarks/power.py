"""How often exactly the right three of ten factors are named, beside Optuna's importances.

    python benchmarks/power.py [--studies 200]

doe must call exactly those three `active`. Optuna need only rank them first.
"""

import argparse
import warnings

import numpy as np
import optuna
from simulation import ranges, rate

import doe_ml

FACTORS, TRIALS, NOISE = ranges(10), 32, 0.3
FUNCTIONS = {
    "a + 0.7b + 0.5c - 0.7ab": lambda a, b, c: a + 0.7 * b + 0.5 * c - 0.7 * a * b,
    "a + 0.7b + c² + 0.7ab": lambda a, b, c: a + 0.7 * b + c**2 + 0.7 * a * b,
}


def named_by_doe(train, seed):
    study = {"factors": FACTORS, "minimize": "y", "budget": TRIALS, "refine": False, "seed": seed}
    return {one.name for one in doe_ml.run(study, train).factors if one.verdict == "active"}


def named_by_optuna(train, sampler, evaluator=None):
    study = optuna.create_study(sampler=sampler)
    study.optimize(lambda t: train(**{x: t.suggest_float(x, -1, 1) for x in FACTORS}), TRIALS)
    return set(list(optuna.importance.get_param_importances(study, evaluator=evaluator))[:3])


METHODS = {
    "doe": named_by_doe,
    "Optuna's defaults": lambda train, seed: named_by_optuna(
        train, optuna.samplers.TPESampler(seed=seed)
    ),
    "Random search and fANOVA": lambda train, seed: named_by_optuna(
        train,
        optuna.samplers.RandomSampler(seed),
        optuna.importance.FanovaImportanceEvaluator(seed=seed),
    ),
}


def is_right(method, function, seed):
    rng = np.random.default_rng(seed)
    real = rng.choice(list(FACTORS), 3, replace=False).tolist()

    def train(**settings):
        return function(*(settings[name] for name in real)) + NOISE * rng.normal()

    return method(train, seed) == set(real)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--only", nargs="*", default=list(METHODS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    seeds = range(options.seed, options.seed + options.studies)
    print(f"| % of studies right | {' | '.join(FUNCTIONS)} |\n|" + " --- |" * 3)
    for name in options.only:
        rates = [rate([is_right(METHODS[name], f, s) for s in seeds]) for f in FUNCTIONS.values()]
        print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
