"""Finished trials as one score for each candidate, over its seeds and contexts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from doe_ml.results.results import DIVERGED, Results, beyond_jump
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.levels import Settings
from doe_ml.study.space import distinct_rows

LARGEST = 1e100  # a score is cut to this, so that sums and squares stay finite


@dataclass(frozen=True)
class Evidence:
    """The candidates that have been tried, in the order of their first trial."""

    coded: Floats  # (candidates, factors) in the space of choices
    score: Floats  # higher is better; a failed trial counts as the worst of its context
    failed: Floats  # the share of its trials that failed; 1 if all of one context's did
    slack: Floats  # (candidates, requirements), in its worst context; NaN where it is not known

    def take(self, rows: Mask | Ints) -> "Evidence":
        return Evidence(self.coded[rows], self.score[rows], self.failed[rows], self.slack[rows])

    @property
    def shortfall(self) -> Floats:
        """0 where every requirement is met; else the worst miss, over that metric's range."""
        known = np.nan_to_num(self.slack)
        spread = known.max(axis=0, initial=0) - known.min(axis=0, initial=0)
        missed = np.where(
            self.slack >= 0, 0, np.maximum(-known / np.maximum(spread, 1e-300), 1e-300)
        )
        return np.asarray(np.where(np.isnan(self.slack), 2, missed).max(axis=1, initial=0))

    @property
    def worked(self) -> Mask:
        return self.failed < 1


def without_diverged(results: Results, jump: float = DIVERGED) -> Results:
    """Trials that diverged, as failed ones. Beside a loss of 1e30, all others would look alike."""
    is_context = results.space.is_context
    contexts, context = distinct_rows(results.coded[:, is_context])
    response = results.response.copy()
    for level in range(len(contexts)):
        rows = np.flatnonzero((context == level) & results.succeeded)
        response[rows[beyond_jump(response[rows], results.maximize, jump)]] = np.nan
    return replace(results, response=response)


def gather(results: Results, proposed: Sequence[Settings] = ()) -> Evidence:
    """`proposed` are refinement's candidates, which trials may show only in part."""
    space = results.space
    is_context = space.is_context
    choices = results.coded[:, ~is_context]
    contexts, context = distinct_rows(results.coded[:, is_context])
    first, point = distinct_rows(choices)

    # Sums by point and context.
    def table(values: Floats) -> Floats:
        cells = np.bincount(point * len(contexts) + context, values, len(first) * len(contexts))
        return cells.reshape(len(first), len(contexts)).astype(float)

    score = np.clip(results.score, -LARGEST, LARGEST)
    for level in range(len(contexts)):
        here, worked = context == level, (context == level) & results.succeeded
        score[here & ~worked] = score[worked].min() if worked.any() else 0.0
    order = np.argsort(first)
    ones, failures = np.ones(len(score)), np.where(results.succeeded, 0.0, 1.0)
    required = [rule.slack(results.metrics[rule.metric]) for rule in results.require]
    slacks = [np.where(results.succeeded, slack, 0.0) for slack in required]
    sums = np.array([table(values)[order] for values in (ones, score, failures, *slacks)])
    coded = choices[first[order]]

    by_context = [c for c in range(len(is_context)) if is_context[list(space.ancestors[c])].any()]
    if not is_context[by_context].all():
        coded, parts = _assemble(coded, sums[0] > 0, space.choices.encode(proposed))
        sums = sums[:, parts, np.arange(len(contexts))]

    # A context in which nothing has worked says nothing about any candidate.
    count, _, failed = sums[:3]
    sums = sums[:, :, (failed < count).any(axis=0) | (failed == count).all()]
    complete = (sums[0] > 0).all(axis=1)
    (count, total, failed), slack = sums[:3, complete], sums[3:, complete]
    means = total / count
    scores = _by_rank(means) if results.aggregate == "rank" and len(means) else means.mean(axis=1)
    worst = (slack / np.where(failed < count, count - failed, np.nan)).min(axis=2, initial=np.inf)
    # What fails wholly in one context cannot win by the others, unless everything does.
    share, broken = (failed / count).mean(axis=1), (failed == count).any(axis=1)
    if len(contexts) > 1 and not broken.all():
        scores[broken], share[broken] = scores[~broken].min(), 1
    return Evidence(coded[complete], scores, share, worst.T)


def _by_rank(means: Floats) -> Floats:
    """Mean ranks over the contexts, in the metric's units so that a tolerance still applies."""
    ordered = np.sort(means, axis=0)
    ranks = [
        (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right") - 1) / 2
        for known, values in zip(ordered.T, means.T, strict=True)
    ]
    typical = ordered.mean(axis=1)  # the score that goes with each rank
    return np.asarray(np.interp(np.mean(ranks, axis=0), np.arange(len(means)), typical))


def _assemble(points: Floats, ran: Mask, proposed: Floats) -> tuple[Floats, Ints]:
    """Whole candidates, where some factors exist in only some contexts.

    Returns them with the point that stands for each in each context. Points of different
    contexts make up a candidate if they agree wherever both have a value.
    """
    used = np.zeros(len(points), dtype=bool)
    found: list[tuple[Floats, list[int]]] = []

    def complete(candidate: Floats) -> None:
        parts = []
        for here in ran.T:
            agree = here & ~(np.abs(points - candidate) > 0).any(axis=1)
            if not agree.any():
                return
            parts.append(int(np.argmax(agree * (2 - used))))
            candidate = np.where(np.isnan(candidate), points[parts[-1]], candidate)
        used[parts] = True
        found.append((candidate, parts))

    for candidate in proposed:
        complete(candidate)
    known = len(found)
    for row, point in enumerate(points):
        if not used[row]:
            complete(point)
    found = found[known:] + found[:known]
    coded = np.array([candidate for candidate, _ in found]).reshape(-1, points.shape[1])
    return coded, np.array([parts for _, parts in found], dtype=np.intp).reshape(-1, ran.shape[1])
