"""Which settings won."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from doe_ml.analysis.winner.pareto import shortfalls
from doe_ml.linear.cells import Cells, collapse
from doe_ml.linear.distributions import mean_ranks
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings
from doe_ml.study.space import distinct_rows

UNRELIABLE = 0.5  # a candidate that fails this often wins only if all do


@dataclass(frozen=True)
class Choice:
    """The winner as a candidate: its settings without the context factors."""

    settings: Settings
    predicted: float | None = None
    stopped: Literal["no improvement", "budget"] | None = None
    rivals: tuple[Settings, ...] = ()  # each compared level's own winner
    notes: tuple[Note, ...] = ()
    meets: bool = True  # False: nothing met the requirements, and this came nearest


@dataclass(frozen=True)
class Standings:
    """Candidates, best first. One that often fails or misses a context counts only if all do."""

    coded: Floats  # with NaN for the context factors
    score: Floats  # higher is better; comparable only among themselves
    trials: Floats
    failed: Floats  # the share of its trials
    shortfall: Floats  # 0 where a candidate meets every requirement; else the nearest miss is first
    passed_over: Floats | None = field(kw_only=True)  # one that scores better, but fails too often


def best_tried(results: Results) -> Choice | None:
    """The candidate with the best mean. Confirmation never takes part in a choice."""
    results = results.take(results.stage != "confirm")
    if not results.succeeded.any():
        return None
    return leader(results, standings(results, collapse(results)))


def leader(results: Results, table: Standings) -> Choice:
    return Choice(results.space.decode(table.coded[:1])[0], meets=bool(table.shortfall[0] == 0))


def standings(results: Results, cells: Cells) -> Standings:
    """Rank the candidates among `cells`, which are those of `results`."""
    space, points = results.space, cells.points[:, : cells.factors]
    context = space.is_context
    scores = point_means(cells) * (1 if results.maximize else -1)
    trials = np.bincount(cells.point, cells.counts)
    shortfall = np.zeros(len(points))
    if results.require:
        worked = results.take(results.succeeded)
        shortfall = shortfalls(worked, distinct_rows(worked.coded)[1])
    candidates, contexts = points, np.ones(len(points), dtype=np.intp)
    if context.any():
        place = distinct_rows(points[:, context])[1]
        for one in range(place.max() + 1):
            here = scores[place == one]
            level = mean_ranks(np.round(here, 12)) if results.aggregate == "rank" else here
            scores[place == one] = level - np.median(level)
        # A factor that only some contexts have takes its best value there.
        local = context | [bool(context[list(above)].any()) for above in space.ancestors]
        first, candidate = distinct_rows(points[:, ~local])
        ranked = np.lexsort((-scores, shortfall))
        kept = ranked[distinct_rows(np.column_stack([candidate, place])[ranked])[0]]
        candidates = np.full((len(first), cells.factors), np.nan)
        np.fmax.at(candidates, candidate[kept], np.where(context, np.nan, points[kept]))
        contexts = np.bincount(candidate[kept])
        scores = np.bincount(candidate[kept], scores[kept]) / contexts
        trials = np.bincount(candidate[kept], trials[kept])
        shortfall = np.bincount(candidate[kept], shortfall[kept]).astype(float)

    failed = np.zeros(len(candidates))
    if not results.succeeded.all():
        lost = np.where(context, np.nan, results.coded[~results.succeeded])
        kinds, kind = distinct_rows(np.vstack([candidates, lost]))
        count = np.bincount(kind[len(candidates) :], minlength=len(kinds))[kind[: len(candidates)]]
        failed = count / (count + trials)
    standing = 2 * contexts - (failed >= UNRELIABLE)
    shortfall = np.where(contexts < contexts.max(), np.inf, shortfall)
    order = np.lexsort((-scores, -standing, shortfall))
    alike = (standing == standing[order[0]]) & (shortfall == shortfall[order[0]])
    eligible = order[alike[order]]
    barred = (failed >= UNRELIABLE) & (scores > scores[order[0]]) & (shortfall == 0)
    passed_over = candidates[np.argmax(np.where(barred, scores, -np.inf))] if barred.any() else None
    columns = (candidates, scores, trials, failed, shortfall)
    return Standings(*(column[eligible] for column in columns), passed_over=passed_over)


def point_means(cells: Cells) -> Floats:
    """Each point's mean, corrected for the blocks that it happened to be run in."""
    trials, effects = np.bincount(cells.point, cells.counts), np.zeros(cells.replicates)
    balanced = len(cells.coded) == len(cells.points) * cells.replicates
    # Not centred: beside one diverged result, that would round all the others alike.
    own = np.bincount(cells.cell, cells.response) / cells.counts
    for _ in range(1 if balanced or len(cells.coded) == len(cells.points) else 50):
        corrected = own - effects[cells.replicate]
        means = np.bincount(cells.point, cells.counts * corrected) / trials
        left = cells.counts * (own - means[cells.point])
        effects = np.bincount(cells.replicate, left) / np.bincount(cells.replicate, cells.counts)
    return np.asarray(means)
