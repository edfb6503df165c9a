"""Regular two-level fractions, of minimum aberration up to 128 runs."""

from dataclasses import dataclass

import numpy as np

from doe_ml.designs.design import Design, check_size, option_error
from doe_ml.designs.families.catalogue import catalogued_generators
from doe_ml.designs.families.two_level import table_columns, two_level_design
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.space import MAX_TRIALS
from doe_ml.study.study import Study

DEFAULT_RESOLUTION = 4  # the lowest that keeps main effects clear of two-factor interactions
MOST_CATALOGUED = 128
NUMERALS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")


@dataclass(frozen=True)
class Fraction:
    """The full factorial of `base` factors, and one more factor for each generator."""

    base: int
    generators: tuple[int, ...] = ()

    @property
    def runs(self) -> int:
        return 1 << self.base

    @property
    def resolution(self) -> float:
        """The length of the shortest defining word; infinite for a full factorial."""
        lengths, shortest = _word_lengths(self.base), np.inf
        for generator in self.generators:
            shortest = min(shortest, int(lengths[generator]) + 1)
            lengths = _with_factor(lengths, generator)
        return shortest

    def table(self) -> Floats:
        """Shape (runs, factors), in standard order."""
        words = np.array([*(1 << bit for bit in range(self.base)), *self.generators], dtype=int)
        low = np.bitwise_count(~np.arange(self.runs)[:, None] & words)
        return np.where(low % 2, -1.0, 1.0)


def fractional(study: Study) -> Design:
    columns = table_columns(study)
    factors, runs, wanted = len(columns), study.design.runs, study.design.resolution
    if runs is None:
        fraction = smallest_fraction(factors, wanted or DEFAULT_RESOLUTION)
    else:
        least, most = 1 << factors.bit_length(), 1 << factors
        if runs & (runs - 1) or not least <= runs <= most:
            raise option_error(
                study,
                "runs",
                f"a fraction of {factors} factors needs a power of two from {least} to "
                f"{min(most, 1 << 19):,} runs (got {runs:,}). "
                "For any other number, use `design: optimal`.",
            )
        fraction = best_fraction(factors, runs.bit_length() - 1)
        if wanted and fraction.resolution < wanted:
            raise option_error(
                study,
                "resolution",
                f"{factors} factors reach only resolution {fraction.resolution} in {runs:,} runs. "
                f"Resolution {wanted} takes {smallest_fraction(factors, wanted).runs:,} or more.",
            )
    check_size(study, fraction.runs)
    reason = "The full two-level factorial, as no fraction of it will do."
    if fraction.generators:
        kind = "minimum-aberration" if fraction.runs <= MOST_CATALOGUED else "regular"
        reason = (
            f"The {kind} 2^({factors}-{len(fraction.generators)}) fraction, "
            f"of resolution {numeral(int(fraction.resolution))}."
        )
    elif runs:
        reason = "The full two-level factorial."
    return two_level_design(study, columns, fraction.table(), reason)


def smallest_fraction(factors: int, resolution: int) -> Fraction:
    """Find the smallest fraction of a resolution; past the limit on trials, only its size."""
    base = factors.bit_length()
    while 1 << base <= MAX_TRIALS:
        if 1 << base <= MOST_CATALOGUED or _greedy(factors, base, resolution):
            fraction = best_fraction(factors, base)
            if fraction.resolution >= resolution:
                return fraction
        base += 1
    return Fraction(base)


def best_fraction(factors: int, base: int) -> Fraction:
    """Look up the fraction in 2^base runs, or else search for the highest resolution."""
    if factors == base:
        return Fraction(base)
    if generators := catalogued_generators(1 << base, factors - base):
        return Fraction(base, tuple(generators))
    return next(filter(None, (_greedy(factors, base, r) for r in range(base + 1, 2, -1))))


def numeral(resolution: int) -> str:
    return NUMERALS[resolution] if resolution < len(NUMERALS) else str(resolution)


def _greedy(factors: int, base: int, resolution: int) -> Fraction | None:
    """Keep adding the first column that makes no short word (Sanchez and Sanchez 2005)."""
    lengths = _word_lengths(base)
    generators: list[int] = []
    while base + len(generators) < factors:
        generator = int(np.argmax(lengths >= resolution - 1))
        if not generator:
            return None
        generators.append(generator)
        lengths = _with_factor(lengths, generator)
    return Fraction(base, tuple(generators))


def _word_lengths(base: int) -> Ints:
    """For each column of the full factorial, the fewest factors whose product it is."""
    return np.bitwise_count(np.arange(1 << base)).astype(np.intp)


def _with_factor(lengths: Ints, generator: int) -> Ints:
    return np.asarray(np.minimum(lengths, lengths[np.arange(len(lengths)) ^ generator] + 1))
