"""Lenth's method for designs with no replicates (Technometrics 31, 1989)."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import ALPHA, finite, t_critical, t_tail
from doe_ml.study.domains import Floats
from doe_ml.study.terms import Term, term_label

MAX_RUNS = 256  # larger designs have residual df to spare
_MAX_TERMS_TRIED = 2000


@dataclass(frozen=True)
class LenthEffect:
    term: str
    effect: float  # the mean at the high level minus the mean at the low one
    t: float | None
    p: float | None


@dataclass(frozen=True)
class Lenth:
    pse: float
    me: float
    sme: float
    df: float
    effects: tuple[LenthEffect, ...]


def pseudo_error(effects: Floats) -> float:
    sizes = np.abs(effects)
    small = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return 1.5 * float(np.median(small)) if len(small) else 0.0


def lenth(cells: Cells, terms: list[Term] | None) -> Lenth | None:
    """Test the effects of an unreplicated, orthogonal two-level design. Others give None.

    Without `terms`, it takes every contrast of the design, each under its shortest name.
    """
    factors = cells.coded[:, : cells.factors]
    if cells.rows > min(len(cells.points), MAX_RUNS) or np.isnan(factors).any():
        return None
    columns = sorted({c for term in terms for c in term}) if terms else range(cells.factors)
    if any(len(np.unique(cells.coded[:, column])) != 2 for column in columns):
        return None
    signs = np.where(cells.coded == cells.coded.max(axis=0), 1.0, -1.0)

    blocks = [
        cells.coded[:, b] == level for (b,) in cells.blocks for level in set(cells.coded[:, b])
    ]
    taken, effects = [np.ones(cells.rows), *blocks], {}
    for term in terms or _all_interactions(cells.factors):
        contrast = signs[:, term].prod(axis=1)
        if not np.any(np.array(taken) @ contrast):
            taken.append(contrast)
            effects[term_label(cells.space, term)] = 2 * float(contrast @ cells.means) / cells.rows
        elif len(term) == 1:
            return None

    count, pse = len(effects), pseudo_error(np.array([*effects.values()] or [0.0]))
    if count < 3 or pse**2 * cells.rows <= cells.rounding:
        return None
    df = count / 3
    return Lenth(
        pse=pse,
        me=pse * t_critical(df),
        sme=pse * t_critical(df, 1 - (1 - ALPHA) ** (1 / count)),
        df=df,
        effects=tuple(
            LenthEffect(term, effect, effect / pse, finite(float(t_tail(effect / pse, df))))
            for term, effect in effects.items()
        ),
    )


def _all_interactions(factors: int) -> list[Term]:
    terms: list[Term] = []
    for order in range(1, factors + 1):
        if len(terms) * factors > _MAX_TERMS_TRIED and order > 2:
            break
        terms += combinations(range(factors), order)
    return terms[:_MAX_TERMS_TRIED]
