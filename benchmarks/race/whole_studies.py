"""How right the findings of whole default studies are, against known truth.

    python benchmarks/race/whole_studies.py [--suites landscapes] [--budgets 50] [--studies 100]

Each problem has three or more idle factors. A factor is strong if its penalty at the winner is at
least ten standard deviations of the noise there. With `--margin 5`, the margin is 5 of those.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from typing import Any

import numpy as np
from problems import SUITES, TROUBLES, Problem, problem
from threadpoolctl import threadpool_limits

import doe_ml

STRONG, CLEAR_LEAD, PREDICTIONS = 10, 1.25, 10
Tally = dict[str, list[float]]


def judge(task: Problem, analysis: Any, rng: np.random.Generator) -> Tally:
    """Each measure is a list of hits and misses."""
    best, tally = analysis.best.settings, defaultdict(list)
    parents = {name for one in task.factors.values() if "when" in one for name in one["when"]}
    # A parent's penalty depends on the values that its other branches are given.
    truth = {name: task.penalty(best, name) for name in best if name not in parents}
    tally["false active"].append(
        any(one.verdict == "active" for one in analysis.factors if one.name in task.idle)
    )
    for one in analysis.factors:
        size = truth.get(one.name, np.nan)
        if size >= STRONG * task.noise(best):
            tally["strong: active"].append(one.verdict == "active")
            tally["strong: negligible"].append(one.verdict == "negligible")
        if one.name in task.idle:
            tally["idle: negligible"].append(one.verdict == "negligible")
        if one.verdict == "negligible" and np.isfinite(size):
            tally["negligible is true"].append(size <= analysis.margin)
        if one.penalty and np.isfinite(size):
            high = np.inf if one.penalty.high is None else one.penalty.high
            covered = one.penalty.low - 1e-12 <= size <= high + 1e-12
            tally["penalty covers"].append(covered)
            if one.name not in task.idle:
                tally["real penalty covers"].append(covered)
                tally["safe is true"].append(_loss_within(task, best, one) <= analysis.margin)

    sizes = sorted(truth.values(), reverse=True)
    if np.isfinite(sizes).all() and sizes[0] >= max(
        CLEAR_LEAD * sizes[1], STRONG * task.noise(best)
    ):
        first = next(one.name for one in analysis.factors if one.name not in parents)
        tally["leader first"].append(truth.get(first) == sizes[0])

    for _ in range(PREDICTIONS):
        anywhere = {name: rng.choice(np.array(task.levels(name), object)) for name in truth}
        nearby = dict([list(anywhere.items())[rng.integers(len(anywhere))]])
        for measure, moved in (("prediction covers", anywhere), ("near the best", nearby)):
            found, actual = analysis.predict(best | moved), task.truth(best | moved)
            if found.low is not None and np.isfinite(actual):
                tally[measure].append(found.low - 1e-12 <= actual <= found.high + 1e-12)
    return tally


def _loss_within(task: Problem, best: Any, factor: Any) -> float:
    levels = factor.safe
    if isinstance(levels, dict):
        levels = [x for x in task.levels(factor.name) if levels["low"] <= x <= levels["high"]]
    losses = [task.truth(best) - task.truth(best | {factor.name: level}) for level in levels]
    return float(np.max(np.array(losses) * (1 if task.goal == "maximize" else -1), initial=0))


def one_study(
    suite: str, budget: int, index: int, margin: float | None, keys: dict, trouble: str = ""
) -> Tally:
    task = replace(problem(suite, index)[1], trouble=trouble)
    keys = keys | ({"margin": margin * task.noise_at_best} if margin else {})
    analysis = doe_ml.run(task.study(budget=budget, seed=index) | keys, task.train)
    return judge(task, analysis, np.random.default_rng(index))


def one_history(suite: str, budget: int, index: int, margin: float | None, keys: dict) -> Tally:
    """The same for the table of an Optuna study under its default sampler, TPE."""
    import optuna

    _, task = problem(suite, index)
    factors = task.study()["factors"]

    def objective(trial: optuna.Trial) -> float:
        settings: dict[str, Any] = {}
        for name, given in factors.items():
            one = {"levels": given} if isinstance(given, list) else given
            if any(
                settings[parent] not in levels for parent, levels in one.get("when", {}).items()
            ):
                continue
            if "levels" in one:
                settings[name] = trial.suggest_categorical(name, one["levels"])
            else:
                suggest = trial.suggest_int if one.get("integer") else trial.suggest_float
                settings[name] = suggest(name, one["low"], one["high"], log=one.get("log", False))
        return task.train(index, **settings)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction=task.goal, sampler=optuna.samplers.TPESampler(seed=index))
    study.optimize(objective, budget)
    table = study.trials_dataframe()
    analysis = doe_ml.analyze(
        table, **{task.goal: "value"}, margin=margin and margin * task.noise_at_best
    )
    # A table knows only the values that were tried.
    for name, one in factors.items():
        if "low" in one and f"params_{name}" in table:
            tried = table[f"params_{name}"]
            factors[name] = one | {"low": tried.min(), "high": tried.max()}
    # A parameter that never varied apart from another is no factor, and keeps its best value.
    rest = study.best_params
    known = replace(task, factors=factors, truth=lambda settings: task.truth(rest | settings))
    return judge(known, analysis, np.random.default_rng(index))


def print_row(label: str, tallies: list[Tally], measures: list[str]) -> None:
    hits = ([hit for tally in tallies for hit in tally.get(name, [])] for name in measures)
    cells = [f"{100 * np.mean(one):.1f}".removesuffix(".0") if one else "-" for one in hits]
    print(f"| {label} | {' | '.join(cells)} |", flush=True)


MEASURES = [
    "strong: active", "strong: negligible", "leader first", "false active", "idle: negligible",
    "negligible is true", "penalty covers", "real penalty covers", "safe is true",
    "prediction covers", "near the best",
]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--budgets", nargs="+", type=int, default=[30, 50, 80, 200])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="development used those below")
    parser.add_argument("--margin", type=float)
    parser.add_argument("--histories", action="store_true", help="analyse TPE's trials instead")
    parser.add_argument("--trouble", choices=TROUBLES, help="a harder kind of noise")
    parser.add_argument("--keys", type=json.loads, default={}, help="more of the study, as JSON")
    options = parser.parse_args()
    run = one_history if options.histories else partial(one_study, trouble=options.trouble)
    indices = range(options.first, options.first + options.studies)
    print(f"| % | {' | '.join(MEASURES)} |\n|" + " --- |" * (1 + len(MEASURES)))
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for suite in options.suites:
            for budget in options.budgets:
                jobs = [(suite, budget, index, options.margin, options.keys) for index in indices]
                print_row(f"{suite}, {budget}", pool.starmap(run, jobs, 1), MEASURES)


if __name__ == "__main__":
    main()
