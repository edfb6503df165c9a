"""The Pareto front of several metrics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from doe_ml.errors import DoeError, suggestion
from doe_ml.results.candidates import tabulate
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Level

Goal = Literal["maximize", "minimize"]

_HIGHER = re.compile(r"acc(uracy)?|auc|f1|r2|precision|recall|score|gain|reward|throughput|bleu")
_LOWER = re.compile(
    r"loss|err(or)?|r?mse|mae|violations?|roughness|seconds|time|duration|latency|ms|cost|size"
    r"|param(eter)?s|memory|[mg]b|flops|perplexity|regret"
)


@dataclass(frozen=True)
class FrontPoint:
    settings: dict[str, Level]
    metrics: dict[str, float]  # means over its trials
    meets_requirements: bool


@dataclass(frozen=True)
class Pareto:
    """The candidates that no other beats on one metric without losing on another."""

    goals: dict[str, Goal]
    front: tuple[FrontPoint, ...]  # from the best on the first metric
    candidates: int


def split_goal(text: str) -> tuple[str, Goal | None]:
    """`size:min` is the metric `size`, to be minimised."""
    if match := re.fullmatch(r"(.+):(min|max)(imi[sz]e)?", text):
        return match[1], "minimize" if match[2] == "min" else "maximize"
    return text, None


def pareto_front(results: Results, wanted: Sequence[str]) -> Pareto:
    """Find the front among the candidates whose trials all succeeded, by their means."""
    if len({split_goal(text)[0] for text in wanted}) < 2:
        raise DoeError("--pareto needs two or more metrics, as in accuracy,seconds.")
    goals = dict(_goal(results, text) for text in wanted)
    tried = tabulate(results)
    means, meets = np.column_stack([tried.means[name] for name in goals]), tried.shortfall == 0
    whole = np.flatnonzero(np.isfinite(means).all(axis=1) & (tried.failed == 0))
    costs = means[whole] * [-1 if goal == "maximize" else 1 for goal in goals.values()]
    front = whole[_undominated(costs)]
    settings = results.space.choices.decode(tried.coded[front])
    return Pareto(
        goals,
        tuple(
            FrontPoint(one, dict(zip(goals, means[row].tolist(), strict=True)), bool(meets[row]))
            for one, row in zip(settings, front, strict=True)
        ),
        len(whole),
    )


def _undominated(costs: Floats) -> list[int]:
    """In sorted order the first that is left is on the front, and removes all that it beats."""
    left, front = np.lexsort(costs.T[::-1]), []
    while len(left):
        front.append(int(left[0]))
        leader, left = costs[left[0]], left[1:]
        left = left[(costs[left] < leader).any(axis=1) | (costs[left] == leader).all(axis=1)]
    return front


def _goal(results: Results, text: str) -> tuple[str, Goal]:
    name, goal = split_goal(text)
    known = [results.metric, *results.metrics]
    if name not in known:
        raise DoeError(f"--pareto names {name}, which no trial reports. {suggestion(name, known)}")
    if goal:
        return name, goal
    if name == results.metric:
        return name, "maximize" if results.maximize else "minimize"
    words = re.split(r"[^a-z0-9]+", name.lower())
    bounded = {rule.upper for rule in results.require if rule.metric == name}
    if "per" in words or "neg" in words:
        words = ["throughput"] if {"s", "second", "sec", "neg"} & {*words} else []
    lower = bounded or {
        is_lower
        for is_lower, pattern in ((True, _LOWER), (False, _HIGHER))
        if any(map(pattern.fullmatch, words))
    }
    if len(lower) != 1:
        raise DoeError(f"is a higher or a lower {name} better? Write {name}:max or {name}:min.")
    return name, "minimize" if True in lower else "maximize"
