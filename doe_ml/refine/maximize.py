"""Maximising an acquisition function over the untried, legal points of a region."""

from collections.abc import Callable, Sequence

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.study.domains import Floats

ANYWHERE, NEARBY = 200, 200  # the first pass: random points, and moves from the anchors
LEADERS, MOVES = 6, 120  # each later pass: moves from the best points so far
STEPS = (0.5, 0.2, 0.07)  # the usual size of a move in each pass, in coded units
THOROUGH = 30_000  # random points that must all be tried or illegal before it gives up


def best_point(
    region: Region,
    rule: Callable[[Floats], Floats],
    anchors: Floats,
    tried: Floats,
    rng: np.random.Generator,
    steps: Sequence[float] = STEPS,
) -> Floats:
    """Maximise `rule` by random search. Gives one coded row, or none if no point is left."""
    known = set(_keys(tried))

    def untried(coded: Floats) -> Floats:
        return np.compress([key not in known for key in _keys(coded)], coded, axis=0)

    def climb(pool: Floats) -> Floats:
        values = rule(pool)
        for step in steps[1:]:
            leaders = pool[np.argsort(-values, kind="stable")[:LEADERS]]
            moved = untried(_moves(region, leaders, MOVES, step, rng))
            pool, values = np.vstack([pool, moved]), np.concatenate([values, rule(moved)])
        ranked = pool[np.argsort(-values, kind="stable")]
        # Rounding may make the best point illegal, or the same as one that has been tried.
        best = untried(region.runnable(ranked[:1]))
        return best if len(best) else untried(region.runnable(ranked))[:1]

    nearby = _moves(region, anchors, NEARBY, steps[0], rng)
    pool = untried(np.vstack([region.draw(ANYWHERE, rng), nearby]))
    if len(pool) and len(best := climb(pool)):
        return best
    return climb(untried(region.draw(THOROUGH, rng))[:ANYWHERE])


def _moves(
    region: Region, around: Floats, count: int, step: float, rng: np.random.Generator
) -> Floats:
    """Legal neighbours, some with a few factors changed and some with many."""
    if not len(around):
        return around
    points = around[rng.integers(len(around), size=count)]
    anywhere = region.spread(rng.random(points.shape))
    points = np.where(np.isnan(points), anywhere, points)  # for a move into another branch
    changed = (rng.random(points.shape) < rng.uniform(0.1, 1, (count, 1))) & region.numeric
    sizes = step * np.exp(rng.normal(0, 0.7, (count, 1)))
    points = points + changed * sizes * rng.normal(size=points.shape)
    # Jumps reach other levels, and other hills.
    jumps = rng.random(points.shape) < np.where(region.numeric, 0.3, 1) / max(len(region.free), 3)
    moved = region.settle(np.where(jumps, anywhere, points))
    return moved[region.space.legal(moved)]


def _keys(coded: Floats) -> list[bytes]:
    """Rows as bytes that are equal where the points are, whatever their last digits."""
    plain = np.where(np.isnan(coded), np.inf, coded.round(10) + 0.0)
    keys: list[bytes] = np.ascontiguousarray(plain).view(f"V{8 * coded.shape[1]}").ravel().tolist()
    return keys
