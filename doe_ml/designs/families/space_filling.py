"""Designs that spread points through the space: Sobol sequences and Latin hypercubes."""

from collections.abc import Callable

import numpy as np

from doe_ml.designs.design import Design, counted, crossed, spendable
from doe_ml.designs.optimal.lattice import distinct, filled
from doe_ml.study.domains import Floats
from doe_ml.study.space import Space
from doe_ml.study.study import Study
from doe_ml.study.trials import derive_seed

RUNS_PER_FACTOR = 10  # the rule of Loeppky, Sacks and Welch (2009)
MOST_DRAWS = 2**16  # in search of legal points, unless the runs alone need more
HYPERCUBE_TRIES = 50


def sobol(study: Study) -> Design:
    from scipy.stats import qmc  # slow to import, and it alone has the direction numbers

    space = study.space.choices
    # The sequence is most even at a power of two.
    runs = _runs(study, 1 << (RUNS_PER_FACTOR * len(space.factors) - 1).bit_length())
    sequence = qmc.Sobol(len(space.factors), rng=derive_seed(study.seed, "design"))

    def draw(count: int) -> Floats:
        return space.from_unit(sequence.reset().random_base2((count - 1).bit_length()))

    reason = "A scrambled Sobol sequence, which covers the space evenly."
    return _topped_up(study, draw(runs)[:runs], draw, reason)


def latin_hypercube(study: Study) -> Design:
    space = study.space.choices
    runs = _runs(study, RUNS_PER_FACTOR * len(space.factors))
    rng = np.random.default_rng(derive_seed(study.seed, "design"))
    tries = min(HYPERCUBE_TRIES, 1 + MOST_DRAWS // (runs * max(len(space.factors), 1)))
    best = min(
        (_hypercube(space, runs, rng) for _ in range(tries)),
        key=lambda coded: (-len(distinct(coded)), _largest_correlation(coded)),
    )
    reason = "A Latin hypercube, which spreads each factor evenly over its values."
    return _topped_up(study, best, lambda count: _hypercube(space, count, rng), reason)


def _runs(study: Study, usual: int) -> int:
    return study.design.runs or spendable(study) or max(usual, 1)


def _hypercube(space: Space, runs: int, rng: np.random.Generator) -> Floats:
    """One point in the middle of each of a factor's strata, counted within its branch."""
    coded = np.full((runs, len(space.factors)), np.nan)
    for column, factor in enumerate(space.factors):
        rows = np.flatnonzero(space.exists(column, coded))
        coded[rows, column] = factor.domain.from_unit(
            (rng.permutation(len(rows)) + 0.5) / len(rows)
        )
    return coded


def _largest_correlation(coded: Floats) -> float:
    centred = np.nan_to_num(coded)
    centred -= centred.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return round(float(np.abs(np.triu(unit.T @ unit, 1)).max(initial=0)), 9)


def _topped_up(study: Study, first: Floats, draw: Callable[[int], Floats], reason: str) -> Design:
    """Replace the illegal and repeated points of `first` from ever larger draws."""
    space, runs = study.space.choices, len(first)
    points = distinct(first[space.legal(first)])
    kept, count = len(points), 2 * runs
    while len(points) < runs and count <= max(MOST_DRAWS, 4 * runs):
        more = draw(count)
        points = distinct(np.vstack([points, more[space.legal(more)]]))
        count *= 2
    if kept < min(len(points), runs):
        reason += (
            f" Further draws replace {counted(runs - kept, 'illegal or repeated point')}, "
            "so the spread is less even."
        )
    points, repeats = filled(points, runs if study.design.runs else min(runs, len(points)))
    return crossed(study, study.design.type, space.decode(points), reason + repeats)
