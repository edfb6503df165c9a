"""A fitted model and its error terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.quality.model_matrix import covers_every_combination
from doe_ml.linear.blocks import block_error, seed_errors
from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import ALPHA, STRICT_ALPHA, f_tail
from doe_ml.linear.error_terms import (
    ENOUGH_DF,
    ErrorTerm,
    Noise,
    interaction_error,
    lenth_noise,
    textbook_noise,
)
from doe_ml.linear.fit import Fit
from doe_ml.linear.lenth import pseudo_error
from doe_ml.linear.point_residuals import PointResiduals, spare_df
from doe_ml.linear.stepwise import full_aliases
from doe_ml.study.space import Space
from doe_ml.study.terms import Term

DOMINANT_RATIO = 4  # of the residual mean squares, without and with the higher orders
FEWEST_MAINS = 6  # for Lenth's error of the main effects alone
FEWEST_CONTRASTS = 3  # with fewer, small effects cannot be told from large ones


@dataclass(frozen=True)
class Modelled:
    fit: Fit
    given: bool = False  # the user chose the terms
    selected: bool = False  # the terms were chosen by looking at the response
    one_at_a_time: bool = False  # no interaction can be seen, so effects hold only at the baseline

    @cached_property
    def crossed(self) -> bool:
        return is_crossed(self.fit.cells)

    @cached_property
    def tabled(self) -> Fit:
        """The ANOVA table's fit. Without repeats, higher orders are error unless they dominate."""
        fit = self.fit
        if self.given or self.selected or fit.cells.pure_error.df:
            return fit
        if all(len(term) <= 2 for term in fit.terms):
            return fit
        usual = fit.model.fit(term for term in fit.terms if len(term) <= 2)
        return usual if usual.rss / usual.df < DOMINANT_RATIO * fit.rss / fit.df else fit

    @cached_property
    def own_error(self) -> ErrorTerm | None:
        """Each term's own interaction with the seeds, where these are paired and noisy."""
        cells = self.fit.cells
        usable = cells.blocks and cells.paired and cells.pure_error.ss > 0 and self.fit.rss > 0
        return interaction_error(self.fit) if usable and not cells.overlap else None

    @cached_property
    def block_error(self) -> ErrorTerm | None:
        return block_error(self.fit) if self.fit.rss > 0 else None

    @cached_property
    def saturated(self) -> bool:
        """Whether omitted terms are partly aliased with fitted ones, with no df to show it."""
        if not self.selected or self.crossed or spare_df(self.fit) >= 0.5:
            return False
        model = self.fit.model
        unused = model.columns(term for term in model.terms if term not in self.fit.terms)
        # In a regular fraction each such effect lands on one term alone, which selection knows.
        reached = np.abs(self.fit.estimators().T[1:] @ model.design[:, unused]) > 1e-7
        return bool((reached.sum(axis=0) > 1).any())

    @cached_property
    def noise(self) -> Noise:
        fit = self.fit
        noise = textbook_noise(fit)
        if self.block_error and noise.kind == "resplit":
            noise = Noise("resplit", (*noise.errors, self.block_error))
        elif self.block_error:
            noise = Noise("paired", (self.block_error,))
        elif self.own_error and (errors := seed_errors(fit, self.own_error)):
            noise = Noise("paired", errors)
        if self.saturated or (self.selected and noise.kind == "residual" and fit.df < ENOUGH_DF):
            pooled = lenth_noise(fit)
            if pooled.errors and _prefers_lenth(pooled.errors[0], fit, self.saturated):
                return pooled
            if self.saturated and len(fit.cells.points) <= FEWEST_CONTRASTS:
                return Noise("unknown")
        return noise

    @cached_property
    def confounded(self) -> set[int]:
        """The columns whose main effect may as well be the interaction of two that show effects."""
        if not self.selected:
            return set()
        fit, mains = self.fit, self._mains
        shown = {t[0] for t in mains if self.noise.p(fit, fit.explained_by([t])) < ALPHA}
        likely = [t for t in fit.model.terms if t not in fit.terms and {*t} <= shown]
        return {term[0] for term in mains if likely and full_aliases(fit, term, likely)}

    @cached_property
    def misfit(self) -> PointResiduals | None:
        """The lack of fit at each point. None where it cannot bias an effect, or is unknown."""
        replicated = self.fit.cells.pure_error.df > 0
        if self.given or not self.noise.errors or self.noise.kind == "lenth":
            return None
        if self.crossed and (replicated or not self.fit.cells.space.parents):
            return None
        return PointResiduals(self.fit)

    def missed(self, term: Term) -> ErrorTerm | None:
        """Return the lack of fit in a term's branch."""
        branch = ~np.isnan(self.fit.cells.points[:, term].sum(axis=1))
        return self.misfit.error(branch) if self.misfit else None

    def stricter(self, term: Term) -> list[ErrorTerm | None]:
        """Return the errors besides the residual for a term's row of the ANOVA table."""
        replaced = self.noise.kind in ("paired", "resplit", "lenth")
        own = self.noise.errors if replaced and term not in self.fit.cells.blocks else ()
        return [self.missed(term), *own]

    def guarded(self, noise: Noise, column: int) -> Noise:
        """Add the errors that come from what the model misses."""
        further = filter(None, (self.missed((column,)), self._leak))
        return Noise(noise.kind, (*noise.errors, *further)) if noise.errors else noise

    @cached_property
    def _leak(self) -> ErrorTerm | None:
        """Lenth's error of the main effects, where even the small ones exceed the residual.

        In a foldover, odd terms that the model misses land on them and leave no residual.
        """
        fit = self.fit
        if not self.selected or self.crossed or self.noise.kind != "residual":
            return None
        mains = np.hstack([fit.model.response @ fit.explained_by([t]) for t in self._mains])
        error = ErrorTerm(pseudo_error(mains) ** 2, len(mains) / 3)
        return error if len(mains) >= FEWEST_MAINS and _prefers_lenth(error, fit, True) else None

    @property
    def _mains(self) -> list[Term]:
        return [t for t in self.fit.terms if len(t) == 1 and t not in self.fit.cells.blocks]


def _prefers_lenth(lenth: ErrorTerm, fit: Fit, saturated: bool) -> bool:
    """Lenth's error replaces a residual on fewer df, or one that even the small effects exceed."""
    if fit.rss == 0 or not saturated:
        return fit.rss == 0 or lenth.df > fit.df
    return f_tail(lenth.variance / (fit.rss / fit.df), lenth.df, fit.df) < STRICT_ALPHA


def is_crossed(cells: Cells) -> bool:
    """Whether every legal combination of the levels that occur was tried."""
    factors = Space(cells.space.factors[: cells.factors], cells.space.constraints)
    return covers_every_combination(factors, cells.points[:, : cells.factors])
