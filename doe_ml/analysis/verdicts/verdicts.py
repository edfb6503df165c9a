"""A verdict for each factor, from the designed trials."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from doe_ml.analysis.checks.failures import failures_by_factor
from doe_ml.analysis.effects.effects import Interval
from doe_ml.analysis.effects.penalties import Penalty, Safe
from doe_ml.analysis.verdicts.largest_change import (
    Change,
    largest_change,
)
from doe_ml.analysis.verdicts.margin import default_margin
from doe_ml.analysis.verdicts.p_values import factor_p
from doe_ml.analysis.verdicts.transforms import Transform, choose_transform, transformed
from doe_ml.linear.cells import Cells, collapse
from doe_ml.linear.choose_terms import choose_model, given_model
from doe_ml.linear.distributions import ALPHA, finite, holm
from doe_ml.linear.error_terms import ENOUGH_DF, lack_of_fit
from doe_ml.linear.model import Modelled
from doe_ml.linear.stepwise import established_columns
from doe_ml.results.candidates import tabulate
from doe_ml.results.results import Results
from doe_ml.study.domains import Categories

CLEAR_ERRORS = 3.5  # standard errors at which a change is likely to get a verdict
MOST_REPLICATES = 100

Guarantee = Literal["exact", "approximate", "observational"]


@dataclass(frozen=True)
class Verdict:
    """What is known of one factor: its main effect, curvature and interactions together."""

    name: str
    verdict: Literal["active", "negligible", "undecided"]
    penalty: Penalty | None = None  # the most that the score worsens, from the best settings
    safe: Safe | None = None  # where that loss stays within the margin
    gain: Interval | None = None  # what its change from the baseline earns, at the best settings
    share: float | None = None  # its total effect, as a part of the variance
    share_low: float | None = None  # its 95% interval
    share_high: float | None = None
    p: float | None = None  # after Holm over the factors
    guarantee: Guarantee = "approximate"
    change: float | None = None  # the largest change that it causes
    change_bound: float | None = None
    trials_to_settle: int | None = None  # further trials, as replicates of the design
    reason: str | None = None  # why replicates would not settle it, or where alone it is negligible


@dataclass(frozen=True)
class Screening:
    verdicts: tuple[Verdict, ...]
    margin: float
    transform: Transform = "none"
    modelled: Modelled | None = field(default=None, repr=False)  # None where nothing succeeded

    @property
    def negligible(self) -> frozenset[str]:
        """The factors that may be fixed: negligible everywhere, not just at the baseline."""
        return frozenset(
            v.name for v in self.verdicts if v.verdict == "negligible" and not v.reason
        )

    @property
    def noise(self) -> float | None:
        """The standard deviation of one trial, from repeats where there are any."""
        if self.modelled is None:
            return None
        fit, pure = self.modelled.fit, self.modelled.fit.cells.pure_error
        ss, df = (pure.ss, pure.df) if pure.df >= ENOUGH_DF else (fit.rss, fit.df)
        return math.sqrt(ss / df) if df else None


def screen(
    results: Results, terms: list[str] | None = None, transform: Transform | None = None
) -> Screening:
    """Trials that were chosen by looking at results would bias the tests, so they are left out."""
    results = results.take(results.stage == "design")
    if not results.succeeded.any():
        return Screening(no_verdicts(results), results.margin or 0.0)

    cells = collapse(results)
    natural = tested = given_model(cells, terms) if terms else choose_model(cells)
    transform = transform or ("none" if terms else choose_transform(natural.fit, results.maximize))
    if transform != "none":
        moved = cells.with_response(transformed(cells.response, transform))
        tested = given_model(moved, terms) if terms else choose_model(moved)

    margin = results.margin or _default_margin(results, cells)
    changes, space = _changes(natural), results.space
    p_of = dict(zip(space.names, holm(factor_p(tested)).tolist(), strict=True))
    failing = failures_by_factor(results)
    obstacles = [
        "trials fail at some of its levels"
        if factor.name in failing
        else _blind_spot(natural, column)
        for column, factor in enumerate(space.factors)
    ]
    bounds = np.array([change.bound for change in changes])
    # Beside a huge result, smaller changes are lost in the rounding.
    small = (bounds + math.sqrt(cells.rounding) < margin) & [not obstacle for obstacle in obstacles]

    def judge(name: str) -> Verdict:
        columns = space.columns(name)
        change = max((changes[c] for c in columns), key=lambda one: np.nan_to_num(one.size))
        found = Verdict(
            name,
            "undecided",
            p=None if cells.repeats_are_identical else finite(p_of[name]),
            guarantee=_guarantee(results, tested),
            change=finite(change.size),
            change_bound=finite(bounds[columns].max()),
        )
        # Fixing a parent would drop whole branches, so its children must be negligible too.
        if small[columns + [c for column in columns for c in space.descendants(column)]].all():
            if natural.one_at_a_time:
                found = replace(found, guarantee="approximate", reason="at the baseline")
            return replace(found, verdict="negligible")
        if p_of[name] < ALPHA:
            return replace(found, verdict="active")
        # Without noise there is no test, and the size of the change decides.
        large = not change.size < margin and not small[columns].all()
        if large and _shown_without_noise(natural, tested, columns):
            return replace(found, verdict="active", p=None)
        if small[columns].all():
            return replace(found, reason="its branches are alike, but factors in them may matter")
        obstacle = next(filter(None, (obstacles[column] for column in columns)), None)
        if obstacle and (natural.fit.df or name in failing):
            return replace(found, reason=obstacle)
        if results.observational:
            return replace(found, reason="a designed study would settle it")
        trials, reason = _to_settle(natural, columns[0], change, margin)
        return replace(found, trials_to_settle=trials, reason=reason)

    return Screening(tuple(map(judge, space.names)), margin, transform, natural)


def no_verdicts(results: Results) -> tuple[Verdict, ...]:
    why = "no trial has succeeded"
    return tuple(Verdict(name, "undecided", reason=why) for name in results.space.names)


def _default_margin(results: Results, cells: Cells) -> float:
    """Only repeats measure the noise here: a residual would hold the cliffs again."""
    tried, pure = tabulate(results), cells.pure_error
    variance = pure.ss / pure.df if pure.df >= ENOUGH_DF else 0.0
    return default_margin(tried.score, math.sqrt(variance / tried.trials.mean()))


def _changes(modelled: Modelled) -> list[Change]:
    """After selection, a factor's bound must allow for its likely terms that were not chosen."""
    fit, changes = modelled.fit, []
    established = established_columns(fit) if modelled.selected else set()
    for column in range(fit.cells.factors):
        noise = modelled.guarded(modelled.noise, column)
        change = largest_change(fit, noise, column)
        if modelled.selected:
            likely = (t for t in fit.model.terms if column in t and {*t} - {column} <= established)
            wider = fit.model.fit(dict.fromkeys([*fit.terms, *likely]))
            bound = largest_change(wider, noise, column).bound
            change = replace(change, bound=max(change.bound, bound))
        changes.append(change)
    return changes


def _shown_without_noise(natural: Modelled, tested: Modelled, columns: list[int]) -> bool:
    """Whether the fit is exact on either scale, and needs these columns for that."""
    if "zero" not in (natural.noise.kind, tested.noise.kind):
        return False
    fit = (natural if natural.noise.kind == "zero" else tested).fit
    return fit.model.ss(fit.explained_by([t for t in fit.terms if set(columns) & set(t)])) > 0


def _blind_spot(modelled: Modelled, column: int) -> str | None:
    """What the design never looked at, so that it cannot call the factor negligible."""
    domain = modelled.fit.cells.space.factors[column].domain
    tried = len(modelled.fit.model.coding.levels[column])
    if tried < 2:
        return "it has results at only one level" if tried else "it has no results"
    if isinstance(domain, Categories):
        return "some of its levels have no result" if tried < len(domain.levels) else None
    if tried < min(3, len(domain.grid(3))):
        return "it has results at only two levels, which cannot show curvature"
    if tried > 2 and column not in modelled.fit.model.coding.by_level:
        return None if (column, column) in modelled.fit.model.terms else "its square is not a term"
    return None


def _to_settle(
    modelled: Modelled, column: int, change: Change, margin: float
) -> tuple[int | None, str | None]:
    """The further trials after which the change is either clear or clearly small."""
    cells, kind = modelled.fit.cells, modelled.noise.kind
    replicated = cells.pure_error.df > 0
    if cells.total_ss == 0 and cells.rows > 1:
        return None, "the response never varied"
    if not replicated and kind in ("unknown", "lenth"):
        return None, "the design has too few trials to measure the noise"
    if not np.isfinite(change.bound) and not (modelled.selected and change.size > margin):
        return None, "these trials cannot estimate all its effects and interactions"
    if not replicated and modelled.crossed and modelled.selected:
        return cells.rows, None  # a second replicate tells interactions from noise
    missed = replicated and (kind == "lenth" or modelled.missed((column,)) is not None)
    aliased = change.size > 2 * CLEAR_ERRORS * change.se  # large, yet not credited to the factor
    if missed or aliased or cells.repeats_are_identical or not change.se > 0 or not margin:
        return None, "it needs more design points, as these cannot tell it from other terms"
    target = max(margin / 2, change.size - change.se)
    shrink = min((target / (CLEAR_ERRORS * change.se)) ** 2, 0.5)  # of the variance
    if modelled.noise.kind == "resplit" and cells.overlap:
        floor = cells.replicates * cells.overlap
        shrink = shrink * (1 + floor) - floor
        if shrink <= 0:
            return None, "more splits of the same data cannot settle it; more data could"
    if shrink < 1 / MOST_REPLICATES:
        return None, f"at this margin it would take over {MOST_REPLICATES} times the trials"
    return cells.rows * (math.ceil(1 / shrink) - 1), None


def _guarantee(results: Results, tested: Modelled) -> Guarantee:
    if results.observational:
        return "observational"
    plain = tested.noise.kind in ("residual", "paired", "resplit", "zero") and not tested.selected
    # Terms that a user gave may leave out interactions that leak into them.
    leaky = tested.given and not tested.crossed
    lack = lack_of_fit(tested.fit)
    misshapen = not tested.crossed and lack is not None and (lack.p or 0) < ALPHA and lack.ss > 0
    # Two seeds that happen to agree can hide that some trials are near copies of others.
    hidden = (
        tested.fit.cells.replicates == 2 and tested.noise.kind == "residual" and not tested.given
    )
    return "exact" if plain and not hidden and not leaky and not misshapen else "approximate"
