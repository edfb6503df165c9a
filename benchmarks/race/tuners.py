"""Each tuner as a function of a task, a seed and budgets. It names a setting for each budget."""

import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from surrogate_tasks import Factor, Settings, settings_at

import doe_ml

SEARCH_ONLY = {"confirm": 0, "probe": False}


@dataclass(frozen=True)
class Answer:
    trials: int
    settings: Settings
    cpu: float  # the tuner's own seconds, without the trials'


class Observer:
    """Gives each call a seed of its own, and times the calls."""

    def __init__(self, task: Any, seed: int) -> None:
        self.task, self.seed, self.calls = task, seed, 0
        self._started, self._in_trials = time.process_time(), 0.0

    def __call__(self, **settings: Any) -> float:
        settings.pop("seed", None)
        started = time.process_time()
        score = self.task.observe(settings, 1000 * self.seed + self.calls)
        self.calls += 1
        self._in_trials += time.process_time() - started
        return score

    def answer(self, trials: int, settings: Settings) -> Answer:
        return Answer(trials, settings, time.process_time() - self._started - self._in_trials)


def study_of(task: Any, seed: int, budget: int) -> dict[str, Any]:
    def section(factor: Factor) -> dict[str, Any]:
        span = {
            "low": factor.low,
            "high": factor.high,
            "log": factor.log,
            "integer": factor.integer,
        }
        when = {factor.when[0]: list(factor.when[1])} if factor.when else {}
        return ({"levels": list(factor.levels)} if factor.levels else span) | {"when": when}

    factors = {factor.name: section(factor) for factor in task.factors}
    return {"factors": factors, "maximize": "score", "budget": budget, "seed": seed} | SEARCH_ONLY


def doe(task: Any, seed: int, budgets: Sequence[int], **keys: Any) -> list[Answer]:
    """A study of its own for each budget, since the budget shapes the plan."""
    answers = []
    for budget in budgets:
        observe = Observer(task, seed)
        study = study_of(task, seed, budget) | keys
        answers.append(observe.answer(budget, doe_ml.run(study, observe).best.settings))
    return answers


def random(task: Any, seed: int, budgets: Sequence[int]) -> list[Answer]:
    observe, rng = Observer(task, seed), np.random.default_rng(seed)
    tried = [settings_at(task.factors, p) for p in rng.random((max(budgets), len(task.factors)))]
    scores = np.nan_to_num([observe(**settings) for settings in tried], nan=-math.inf)
    return [Answer(budget, tried[scores[:budget].argmax()], 0.0) for budget in budgets]


def optuna(task: Any, seed: int, budgets: Sequence[int], sampler: str) -> list[Answer]:
    import optuna

    def objective(trial: optuna.Trial) -> float:
        settings: dict[str, Any] = {}
        for f in task.factors:
            if f.when and settings[f.when[0]] not in f.when[1]:
                continue
            if f.levels:
                settings[f.name] = trial.suggest_categorical(f.name, f.levels)
            elif f.integer:
                settings[f.name] = trial.suggest_int(f.name, int(f.low), int(f.high), log=f.log)
            else:
                settings[f.name] = trial.suggest_float(f.name, f.low, f.high, log=f.log)
        return observe(**settings)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    observe, answers = Observer(task, seed), []
    study = optuna.create_study(
        direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed)
    )
    for budget in sorted(budgets):
        study.optimize(objective, n_trials=budget - observe.calls)
        answers.append(observe.answer(budget, study.best_params))
    return answers


TUNERS = {
    "doe": doe,
    "doe-rounds-of-4": partial(doe, refine={"batch": 4}),
    "doe-quadratic": partial(doe, refine={"method": "quadratic"}),
    "doe-default": partial(doe, confirm=None, probe=None),
    "random": random,
    "tpe": partial(optuna, sampler="TPESampler"),
    "gp": partial(optuna, sampler="GPSampler"),  # needs PyTorch
}
