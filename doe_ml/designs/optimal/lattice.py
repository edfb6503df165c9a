"""The legal points from which an optimal design is chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from doe_ml.designs.families.factorial import grid_size
from doe_ml.study.domains import Floats, Ordered, Range
from doe_ml.study.space import Factor, Space, distinct_rows

MOST_LISTED = 20_000  # a larger lattice is sampled
LEAST_SAMPLED = 1_000
SAMPLING_ROUNDS = 20
CONSTRAINED_LEVELS = 9  # a constraint cuts corners off, and the best points lie along the cut
FINEST_LEVELS = 256  # unless more points than that are wanted


@dataclass(frozen=True)
class Lattice:
    """A space whose factors all list their levels, and distinct legal points of it."""

    space: Space
    points: Floats
    complete: bool  # whether `points` holds them all, rather than a sample


def lattice(
    space: Space,
    wanted: int,
    rng: np.random.Generator,
    levels: int | None = None,
    degrees: Mapping[int, int] = {},
) -> Lattice:
    """A lattice with at least `wanted` legal points, if the factors have so many.

    Unless `levels` fixes their number, a range gets enough levels for the highest power that
    `degrees` gives its column, and they are made finer for as long as points are lacking.
    """
    constrained = constrained_columns(space)
    counts = [
        levels
        or max(CONSTRAINED_LEVELS if column in constrained else 3, degrees.get(column, 0) + 1)
        for column in range(len(space.factors))
    ]
    fixed = levels or not any(isinstance(factor.domain, Range) for factor in space.factors)
    while True:
        listed = replace(space, factors=tuple(map(_listed, space.factors, counts)))
        complete = grid_size(listed) <= max(MOST_LISTED, min(4 * wanted, 1_000_000))
        points = listed.grid() if complete else _sample(listed, wanted, rng)
        # Finer levels add to a listed lattice, but only by luck to a sample.
        finest = max(FINEST_LEVELS, wanted if complete else 0)
        if fixed or len(points) >= wanted or min(counts) >= finest:
            return Lattice(listed, points, complete)
        counts = [2 * count - 1 for count in counts]


def constrained_columns(space: Space) -> set[int]:
    return {c for rule in space.constraints for name in rule.names for c in space.columns(name)}


def distinct(coded: Floats) -> Floats:
    """Drop repeated points, and keep the order."""
    return coded[np.sort(distinct_rows(coded)[0])]


def filled(points: Floats, runs: int) -> tuple[Floats, str]:
    """Repeat the points to make up `runs`, with a sentence if any had to be repeated."""
    if not 0 < len(points) < runs:
        return points[:runs], ""
    return np.resize(points, (runs, points.shape[1])), (
        f" The factors allow only {len(points):,} different points, so some are repeated. "
        "Replicates would tell more for the same cost."
    )


def _listed(factor: Factor, count: int) -> Factor:
    if not isinstance(domain := factor.domain, Range):
        return factor
    levels = sorted(set(map(domain.level, domain.grid(count).tolist())))
    return replace(factor, domain=Ordered(tuple(levels), domain.log))


def _sample(space: Space, wanted: int, rng: np.random.Generator) -> Floats:
    size = max(LEAST_SAMPLED, 2 * wanted)
    points = np.empty((0, len(space.factors)))
    for _ in range(SAMPLING_ROUNDS):
        unit = rng.random((size, len(space.factors)))
        # Some draws lean to low or high levels throughout, where a limit on a sum still holds.
        if space.constraints:
            unit[::2] **= np.exp(rng.normal(0, 1.5, (len(unit[::2]), 1)))
        drawn = space.from_unit(unit)
        points = distinct(np.vstack([points, drawn[space.legal(drawn)]]))
        if len(points) >= size // 2:
            break
    return points
