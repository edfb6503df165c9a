"""More than one metric: which candidates meet the requirements, and the Pareto front."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from doe_ml.errors import DoeError, suggestion
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.levels import Level
from doe_ml.study.space import distinct_rows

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


def group_means(values: Floats, group: Ints) -> Floats:
    """NaN where a value is missing. Summed in sorted order, so that row order changes nothing."""
    order = np.argsort(values)
    return np.asarray(np.bincount(group[order], values[order]) / np.bincount(group))


def shortfalls(results: Results, group: Ints) -> Floats:
    """For each group of rows, 0 if its means meet every requirement; else how far they miss."""
    worst = np.zeros(group.max() + 1)
    for rule in results.require:
        values = results.metrics[rule.metric]
        known = values[np.isfinite(values)]
        scale = (float(np.ptp(known)) if len(known) else 0.0) or 1.0
        missed = np.nan_to_num(-rule.slack(group_means(values, group)), nan=np.inf, posinf=np.inf)
        worst = np.maximum(worst, np.where(missed > 0, np.maximum(missed / scale, 1e-300), 0))
    return worst


def split_goal(text: str) -> tuple[str, Goal | None]:
    """`size:min` is the metric `size`, to be minimised."""
    if match := re.fullmatch(r"(.+):(min|max)(imi[sz]e)?", text):
        return match[1], "minimize" if match[2] == "min" else "maximize"
    return text, None


def pareto_front(results: Results, wanted: Sequence[str]) -> Pareto:
    """Over the candidates whose trials all succeeded, by their means over seeds and contexts."""
    if len({split_goal(text)[0] for text in wanted}) < 2:
        raise DoeError("--pareto needs two or more metrics, as in accuracy,seconds.")
    goals = dict(_goal(results, text) for text in wanted)
    results = results.take(results.stage != "confirm")
    context = results.space.is_context
    points, point = distinct_rows(results.coded)
    choices = np.where(context, np.nan, results.coded[points])
    first, candidate = distinct_rows(choices)
    columns = [results.response if n == results.metric else results.metrics[n] for n in goals]
    means = np.column_stack([group_means(group_means(c, point), candidate) for c in columns])
    meets = np.bincount(candidate, shortfalls(results, point) > 0) == 0

    contexts = np.bincount(candidate)
    whole = np.flatnonzero(np.isfinite(means).all(axis=1) & (contexts == contexts.max()))
    costs = means[whole] * [-1 if goal == "maximize" else 1 for goal in goals.values()]
    front = whole[_undominated(costs)]
    settings = results.space.decode(choices[first[front]])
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
