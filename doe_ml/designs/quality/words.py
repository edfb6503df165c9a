"""The defining words of a two-level design, regular or not.

For a set of factors, J is the mean over the runs of the product of their columns. The generalized
resolution is that of Deng and Tang (1999), and the word length pattern that of Tang and Deng
(1999), found from the distances between runs as in Xu and Wu (2001).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from doe_ml.study.domains import Floats
from doe_ml.study.space import distinct_rows

MOST_GENERATORS = 12  # each doubles the number of defining words
MOST_IRREGULAR_RUNS = 2_000
MOST_SETS = 50_000


@dataclass(frozen=True)
class Words:
    regular: bool  # every J is 0, 1 or -1
    resolution: int | None  # the fewest factors with J other than 0; None for a full factorial
    generalized_resolution: float | None
    word_length_pattern: list[float]  # the sum of J² over the sets of 1, 2, 3, ... factors
    defining_words: list[str] | None  # the sets with |J| = 1; None where they are too many


def words(table: Floats, names: Sequence[str]) -> Words | None:
    """Find the defining words of a table of -1 and 1. None for a large irregular design."""
    first, kinds = distinct_rows(table)
    runs, shares = table[first], np.bincount(kinds) / len(table)
    generators = _generators(runs)
    regular = len(runs) == 2 ** (len(names) - len(generators)) and np.ptp(shares) == 0
    if not regular and len(runs) > MOST_IRREGULAR_RUNS:
        return None
    pattern = _pattern(runs, np.bincount(kinds).tolist(), origins=1 if regular else len(runs))
    resolution = next((size for size, total in enumerate(pattern, start=1) if total), None)
    generalized: float | None = resolution
    if resolution and not regular:
        largest = _largest_j(runs, shares, resolution)
        generalized = largest and resolution + 1 - largest
    spelt = _spelt(generators, names) if len(generators) <= MOST_GENERATORS else None
    return Words(bool(regular), resolution, generalized, pattern, spelt)


def _generators(runs: Floats) -> list[int]:
    """A basis of the sets of columns whose product is constant, each set as a bit mask."""
    pivots: dict[int, tuple[int, int]] = {}
    found = []
    for column, changes in enumerate((runs != runs[0]).T):
        # Elimination modulo 2, with a column's changes from the first run as one long number.
        bits, members = int.from_bytes(np.packbits(changes).tobytes()), 1 << column
        while (pivot := pivots.get(bits.bit_length())) is not None:
            bits, members = bits ^ pivot[0], members ^ pivot[1]
        if bits:
            pivots[bits.bit_length()] = bits, members
        else:
            found.append(members)
    return found


def _spelt(generators: Sequence[int], names: Sequence[str]) -> list[str]:
    products = [0]
    for generator in generators:
        products += [word ^ generator for word in products]
    sets = [[c for c in range(len(names)) if word >> c & 1] for word in products[1:]]
    return [":".join(names[c] for c in word) for word in sorted(sets, key=lambda s: (len(s), s))]


def _pattern(runs: Floats, counts: Sequence[int], origins: int) -> list[float]:
    """A regular design looks the same from each of its runs, so one origin serves for all.

    The sums are of whole numbers, since with many factors floats would cancel to noise.
    """
    factors = runs.shape[1]
    distances = ((factors - runs[:origins] @ runs.T) / 2).astype(np.intp)
    weights = np.outer(counts[:origins], counts)
    pairs = np.bincount(distances.ravel(), weights.ravel(), factors + 1).astype(int).astype(object)
    slope = np.array(range(factors, -factors - 1, -2), dtype=object)
    before, krawtchouk, pattern = 0 * slope, 0 * slope + 1, []
    for size in range(1, factors + 1):
        before, krawtchouk = (
            krawtchouk,
            (slope * krawtchouk - (factors - size + 2) * before) // size,
        )
        pattern.append(int(pairs @ krawtchouk) / int(pairs.sum()))
    return pattern


def _largest_j(runs: Floats, shares: Floats, size: int) -> float | None:
    if comb(runs.shape[1], size - 1) > MOST_SETS:
        return None
    largest = 0.0
    for most in combinations(range(runs.shape[1] - 1), size - 1):
        last = runs[:, max(most, default=-1) + 1 :]
        largest = max(largest, np.abs((shares * runs[:, most].prod(axis=1)) @ last).max())
    return float(largest)
