"""Comparing levels across data sets by their ranks (Demsar, JMLR 7, 2006)."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from doe_ml.analysis.effects.effects import MOST_COMPARED_LEVELS
from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import f_tail, holm, mean_ranks, range_critical, range_tail
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Level
from doe_ml.study.space import distinct_rows

FEWEST_DATA_SETS = 3
_NAMES_DATA_SETS = re.compile(r"data|task|benchmark|corpus", re.IGNORECASE)


@dataclass(frozen=True)
class Friedman:
    chi2: float
    p: float
    iman_davenport_f: float | None  # None where every data set agrees
    iman_davenport_p: float | None


@dataclass(frozen=True)
class RankPair:
    a: Level
    b: Level
    difference: float  # of the mean ranks
    p_nemenyi: float
    p_wilcoxon: float  # after Holm; unlike Nemenyi's, it does not depend on the other entrants


@dataclass(frozen=True)
class Ranking:
    factor: str
    across: str
    data_sets: int
    levels: tuple[Level, ...]
    mean_ranks: tuple[float, ...]  # 1 is best
    friedman: Friedman  # corrected for ties, as in R
    friedman_uncorrected: Friedman  # as in Demsar's paper
    critical_difference: float
    pairs: tuple[RankPair, ...]


def rankings(cells: Cells, maximize: bool) -> list[Ranking]:
    """For each categorical factor, over the data sets on which all its levels have results."""
    factors = cells.space.factors
    across = [
        column
        for column, factor in enumerate(factors)
        if factor.role == "context"
        and (column < cells.factors or _NAMES_DATA_SETS.search(factor.name))
    ]
    if not across:
        return []
    first, data_set = distinct_rows(cells.coded[:, across])
    found = []
    for column, factor in enumerate(factors):
        present = ~np.isnan(cells.coded[:, column])
        levels, level = np.unique(cells.coded[present, column], return_inverse=True)
        if factor.numeric or column in across or column >= cells.factors:
            continue
        if not 2 <= len(levels) <= MOST_COMPARED_LEVELS:
            continue
        totals, counts = np.zeros((2, len(first), len(levels)))
        np.add.at(totals, (data_set[present], level), (cells.counts * cells.means)[present])
        np.add.at(counts, (data_set[present], level), cells.counts[present])
        complete = counts.all(axis=1)
        # Rounded, so that equal scores still tie after the centring.
        scores = np.round(totals[complete] / counts[complete] / np.sqrt(cells.total_ss or 1), 12)
        if len(scores) >= FEWEST_DATA_SETS and np.ptp(scores, axis=1).any():
            names = " x ".join(factors[one].name for one in across)
            spelt = tuple(factor.domain.level(one) for one in levels)
            found.append(_rank(factor.name, names, spelt, scores if maximize else -scores))
    return found


def _rank(factor: str, across: str, levels: tuple[Level, ...], scores: Floats) -> Ranking:
    from scipy.stats import wilcoxon

    sets, entrants = scores.shape
    ranks = np.array([mean_ranks(-row) for row in scores])
    means, middle = ranks.mean(axis=0), (entrants + 1) / 2
    spread = sets * float(np.sum((means - middle) ** 2))
    untied_variance = entrants * (entrants + 1) / 12
    variance = float(np.sum((ranks - middle) ** 2)) / sets / (entrants - 1)

    a, b = np.array(list(combinations(range(entrants), 2))).T
    unit = np.sqrt(untied_variance / sets)
    nemenyi = range_tail(np.abs(means[a] - means[b]) / unit, entrants, np.inf)
    gaps = (gap[gap != 0] for gap in np.round(scores[:, a] - scores[:, b], 11).T)
    signed = holm([float(wilcoxon(gap).pvalue) if len(gap) > 1 else 1.0 for gap in gaps])
    return Ranking(
        factor=factor,
        across=across,
        data_sets=sets,
        levels=levels,
        mean_ranks=tuple(means.tolist()),
        friedman=_friedman(spread / variance, sets, entrants),
        friedman_uncorrected=_friedman(spread / untied_variance, sets, entrants),
        critical_difference=range_critical(entrants, np.inf) * float(unit),
        pairs=tuple(
            RankPair(levels[i], levels[j], float(means[i] - means[j]), float(p), float(q))
            for i, j, p, q in zip(a, b, nemenyi, signed, strict=True)
        ),
    )


def _friedman(chi2: float, sets: int, entrants: int) -> Friedman:
    df = entrants - 1
    p = float(special.chdtrc(df, chi2))
    if chi2 >= sets * df - 1e-9:
        return Friedman(chi2, p, None, None)
    f = (sets - 1) * chi2 / (sets * df - chi2)
    return Friedman(chi2, p, f, f_tail(f, df, df * (sets - 1)))
