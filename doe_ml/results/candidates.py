"""Trials grouped into candidates. The winner, refinement and the Pareto front all read this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doe_ml.results.divergence import without_diverged
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.levels import Settings
from doe_ml.study.space import distinct_rows

BACKFITS = 50  # passes that separate the blocks' effects from the points', where unbalanced


@dataclass(frozen=True)
class Candidates:
    """A candidate is a setting of every factor but the contexts. Arrays have a row for each."""

    coded: Floats  # (candidates, factors) in the space of choices
    score: Floats  # higher is better; a failed trial counts as the worst of its context
    trials: Floats
    failed: Floats  # the share of its trials; 1 if all of one context's failed
    pruned: Mask  # some of its trials were, and none ran to the end
    slack: Floats  # (candidates, requirements) in its worst context; NaN where it is not known
    issued: Floats  # rises with the order in which they were first tried
    means: Mapping[str, Floats]  # of each metric, over the trials that ran to the end

    def take(self, rows: Mask | Ints) -> "Candidates":
        arrays = {name: own[rows] for name, own in vars(self).items() if name != "means"}
        return Candidates(**arrays, means={name: own[rows] for name, own in self.means.items()})

    def nearest(self, coded: Floats) -> int:
        """The row of the candidate at this point, whatever rounding did to it."""
        return int(np.nansum(np.abs(self.coded - coded), axis=1).argmin())

    @property
    def shortfall(self) -> Floats:
        """0 where every requirement is met; else the worst miss, as a part of its range."""
        known = np.nan_to_num(self.slack)
        spread = known.max(axis=0, initial=0) - known.min(axis=0, initial=0)
        missed = np.where(known < 0, np.maximum(-known / np.maximum(spread, 1e-300), 1e-300), 0)
        return np.asarray(np.where(np.isnan(self.slack), 2, missed).max(axis=1, initial=0))

    @property
    def worked(self) -> Mask:
        """Those with a final score, which alone can win."""
        return (self.failed < 1) & ~self.pruned


class _Grouping(NamedTuple):
    """Which design points make up each candidate, as pairs."""

    coded: Floats
    issued: Floats
    candidate: Ints
    point: Ints


def tabulate(results: Results, proposed: Sequence[Settings] = ()) -> Candidates:
    """Average the trials over seeds, then over contexts. Confirmation takes no part.

    Only the candidates that were run in the most contexts are kept. `proposed` are refinement's
    candidates, which the trials show only in part where a factor exists in only some contexts.
    """
    results = without_diverged(results.take(results.stage != "confirm").filled())
    # A context in which nothing has worked says nothing about any candidate.
    alive = np.bincount(results.context, results.succeeded) > 0
    if alive.any() and not alive.all():
        results = results.take(alive[results.context])

    first, point = results.points
    context, done = results.context[first], results.succeeded
    trials, successes = np.bincount(point).astype(float), np.bincount(point, done)
    final = done & ~results.pruned
    finals = np.bincount(point, final)
    scores = _sums(_comparable_scores(results), point, len(first)) / trials
    coded, issued, candidate, member = _group(results, scores, proposed)
    contexts = np.bincount(candidate, minlength=len(coded))

    def averaged(values: Floats | Mask) -> Floats:
        return np.asarray(np.bincount(candidate, values, len(coded)) / contexts)

    def point_means(values: Floats) -> Floats:
        totals = _sums(values[final], point[final], len(first))
        return np.asarray(totals / np.where(finals, finals, np.nan))[member]

    slack = np.full((len(coded), len(results.require)), np.inf)
    for column, rule in enumerate(results.require):
        own = rule.slack(point_means(results.metrics[rule.metric]))
        with np.errstate(invalid="ignore"):
            np.minimum.at(slack[:, column], candidate, own)

    score = _over_contexts(scores[member], context[member], averaged, results.aggregate)
    failed = averaged(1 - successes[member] / trials[member])
    # What fails wholly in one context cannot win by the others, unless everything does.
    broken, complete = averaged(successes[member] == 0) > 0, contexts == contexts.max(initial=0)
    if (sound := complete & ~broken).any():
        score[broken & (contexts > 1)], failed[broken] = score[sound].min(), 1
    metrics = {results.metric: results.response, **results.metrics}
    means = {name: averaged(point_means(values)) for name, values in metrics.items()}
    counts = averaged(trials[member]) * contexts
    pruned = (averaged(finals[member] > 0) == 0) & (averaged(successes[member] > 0) > 0)
    return Candidates(coded, score, counts, failed, pruned, slack, issued, means).take(complete)


def _sums(values: Floats, group: Ints, groups: int) -> Floats:
    """Added in sorted order, so that the order of the rows changes no digit."""
    order = np.argsort(values) if len(values) > groups else slice(None)
    return np.bincount(group[order], values[order], groups).astype(float)


def _comparable_scores(results: Results) -> Floats:
    """Each trial's score less the effect of its blocks, or for a failure its context's worst."""
    done, scores = results.succeeded, results.score.copy()
    scores[done] -= _block_effects(results.take(done))
    worst = np.full(results.context.max(initial=0) + 1, np.inf)
    np.minimum.at(worst, results.context[done], scores[done])
    return np.where(done, scores, np.nan_to_num(worst, posinf=0)[results.context])


def _block_effects(results: Results) -> Floats | float:
    """For each trial. They are 0 where all points ran in the same blocks, or each in only one."""
    if not results.blocks or not len(results.response):
        return 0.0
    point, block = results.points[1], results.replicate
    first, cell = distinct_rows(np.column_stack([point, block]))
    counts, totals = np.bincount(cell), _sums(results.score, cell, len(first))
    point, block = point[first], block[first]
    effects, points = np.zeros(block.max() + 1), point.max() + 1
    if len(first) in (points, points * len(effects)):
        return 0.0
    for _ in range(BACKFITS):
        means = np.bincount(point, totals - counts * effects[block]) / np.bincount(point, counts)
        effects = np.bincount(block, totals - counts * means[point]) / np.bincount(block, counts)
    return np.asarray(effects[block][cell])


def _over_contexts(
    scores: Floats, context: Ints, averaged: Callable[[Floats], Floats], aggregate: str
) -> Floats:
    """The mean or the mean rank, both in the metric's units so that a margin applies."""
    groups = np.split(np.argsort(context), np.cumsum(np.bincount(context))[:-1])
    if len(groups := [rows for rows in groups if len(rows)]) < 2:
        return averaged(scores)
    # Measured from its median, an easy context is no advantage to those that alone ran in it.
    centred, ranks = np.empty((2, len(scores)))
    steps = (np.arange(count := max(map(len, groups))) + 0.5) / count
    typical = np.mean([np.quantile(scores[rows], steps, method="hazen") for rows in groups], axis=0)
    for rows in groups:
        own = np.round(scores[rows], 12)
        below, up_to = (np.searchsorted(np.sort(own), own, side) for side in ("left", "right"))
        ranks[rows] = (below + up_to) / 2 / len(rows)
        centred[rows] = scores[rows] - np.median(scores[rows])
    if aggregate == "rank":
        return np.asarray(np.interp(averaged(ranks), steps, typical))
    return averaged(centred) + float(np.median(typical))


def _group(results: Results, scores: Floats, proposed: Sequence[Settings]) -> _Grouping:
    space, first = results.space, results.points[0]
    points = results.coded[first][:, ~space.is_context]
    local = np.array([space.is_context[list(above)].any() for above in space.ancestors])
    local = local[~space.is_context]
    if not local.any():
        own = np.arange(len(points))
        kinds, candidate = distinct_rows(points) if space.is_context.any() else (own, own)
        issued = np.full(len(kinds), np.inf)
        np.minimum.at(issued, candidate, first)
        return _Grouping(points[kinds], issued, candidate, own)

    # Some factors exist in only some contexts. Points of different contexts then make up a
    # candidate if they agree wherever both have a value, and the best ones are joined first.
    context, ranked = results.context[first], np.argsort(-scores, kind="stable")
    used = np.zeros(len(points), dtype=bool)

    def assemble(candidate: Floats) -> tuple[Floats, list[int]]:
        parts, rows = [], ranked
        for one in np.unique(context):
            rows = rows[~(np.abs(points[rows] - candidate) > 0).any(axis=1)]
            if len(here := rows[context[rows] == one]):
                parts.append(int(here[np.argmin(used[here])]))
                candidate = np.where(np.isnan(candidate), points[parts[-1]], candidate)
        used[parts] = True
        return candidate, parts

    later = [one for one in map(assemble, space.choices.encode(proposed)) if one[1]]
    found = [assemble(points[row]) for row in ranked if not used[row]] + later
    return _Grouping(
        np.array([candidate for candidate, _ in found]).reshape(-1, points.shape[1]),
        np.arange(len(found), dtype=float),
        np.repeat(np.arange(len(found)), [len(parts) for _, parts in found]),
        np.array([part for _, parts in found for part in parts], dtype=np.intp),
    )
