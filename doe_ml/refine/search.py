"""The untried, legal point of a region that a rule values most."""

from collections.abc import Callable

import numpy as np

from doe_ml.designs.region import DIGITS, Region
from doe_ml.errors import StudyError
from doe_ml.refine.kriging import P
from doe_ml.study.domains import Floats, Mask, Range
from doe_ml.study.levels import Settings

Rule = Callable[[Floats], Floats]

STEPS = (0.5, 0.2, 0.07)  # the usual size of a move in each pass, in coded units
MOST_LISTED = 20_000


def best_point(
    region: Region, rule: Rule, anchors: Floats, tried: Floats, rng: np.random.Generator
) -> Floats | None:
    """Search at random and around `anchors`, then around the leaders. None if no point is left."""
    known = _keys(tried)
    pool = np.vstack(
        [region.draw(P["glob"], rng), _moves(region, anchors, P["loc"], STEPS[0], rng)]
    )
    pool = pool[_unknown(pool, known)]
    if not len(pool):
        pool = _remaining(region, known, rng)
    if not len(pool):
        return None
    values = rule(pool)
    for step in (*STEPS[1:], 0.1, 0.05)[: P["stages"]]:
        leaders = pool[np.argsort(-values, kind="stable")[:6]]
        moved = _moves(region, leaders, 120, step, rng)
        moved = moved[_unknown(moved, known)]
        pool, values = np.vstack([pool, moved]), np.concatenate([values, rule(moved)])
    ranked = pool[np.argsort(-values, kind="stable")]
    # Rounding may make a point illegal, or the same as one that has been tried.
    for some in (ranked[:1], ranked):
        rounded = region.runnable(some)
        if len(fresh := rounded[_unknown(rounded, known)]):
            return fresh[:1]
    return None


def _moves(
    region: Region, around: Floats, count: int, step: float, rng: np.random.Generator
) -> Floats:
    """Legal neighbours, each with a few factors or with many of them changed."""
    if not len(around):
        return around
    points = around[rng.integers(len(around), size=count)]
    anywhere = region.spread(rng.random(points.shape))
    points = np.where(np.isnan(points), anywhere, points)  # for a move into another branch
    changed = rng.random(points.shape) < rng.uniform(0.1, 1, (count, 1))
    sizes = step * np.exp(rng.normal(0, 0.7, (count, 1)))
    shifted = np.where(
        changed & region.numeric, points + sizes * rng.normal(size=points.shape), points
    )
    # Jumps reach the other levels of factors that take few values.
    jumps = rng.random(points.shape) < np.where(region.numeric, 0.3, 1) / max(len(region.free), 3)
    moved = region.settle(np.where(jumps, anywhere, shifted))
    return moved[region.space.legal(moved)]


def _remaining(region: Region, known: set[bytes], rng: np.random.Generator) -> Floats:
    """The last untried points of a small space, or some of a space that is hard to hit."""
    drawn = region.draw(MOST_LISTED, rng)
    return drawn[_unknown(drawn, known)][:500]


def _keys(coded: Floats) -> set[bytes]:
    return set(_spelt(coded))


def _unknown(coded: Floats, known: set[bytes]) -> Mask:
    return np.array([key not in known for key in _spelt(coded)], dtype=bool)


def _spelt(coded: Floats) -> list[bytes]:
    plain = np.ascontiguousarray(np.where(np.isnan(coded), np.inf, np.round(coded, 10) + 0.0))
    keys: list[bytes] = plain.view(f"V{8 * coded.shape[1]}").ravel().tolist()
    return keys
