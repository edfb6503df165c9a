"""A verdict for each factor from all the trials, by the surrogate, and its penalty at the winner.

A factor is active if the surrogate explains the scores far better with it than without. It is
negligible if the surrogate bounds its change below the margin, and trials back that up.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from doe_ml.analysis.checks.failures import failure_causes
from doe_ml.analysis.effects.penalties import Penalty, Trace, trace
from doe_ml.analysis.predictor import MOST_FITTED_CONTEXTS, Predictor
from doe_ml.analysis.verdicts.contexts import context_verdict
from doe_ml.analysis.verdicts.margin import default_margin
from doe_ml.analysis.verdicts.verdicts import Guarantee, Screening, Verdict, screen
from doe_ml.linear.cells import collapse
from doe_ml.linear.distributions import ALPHA
from doe_ml.linear.model import is_crossed
from doe_ml.results.results import Results
from doe_ml.study.domains import Floats, Range


def near_best(results: Results, winner: Floats) -> "NearBest":
    """Judge the factors at a coded winner, starting from the design's ANOVA if there is one."""
    return NearBest(Predictor(results), winner, screen(results) if has_anova(results) else None)


def has_anova(results: Results) -> bool:
    """Whether some trials were planned to test the factors, and not just to find the best."""
    if results.observational and results.succeeded.any():
        return is_crossed(collapse(results))
    return not results.opening


@dataclass(frozen=True)
class NearBest:
    """`screening` is the ANOVA of the design, where it has one; the trials since add to it."""

    predictor: Predictor
    winner: Floats  # one coded row in the space of choices
    screening: Screening | None = None
    _acts: dict[str, bool] = field(default_factory=dict, repr=False)
    _within: dict[int, list[Trace]] = field(default_factory=dict, repr=False)

    @cached_property
    def margin(self) -> float:
        if self.screening:
            return self.screening.margin
        arm = self.predictor.arm_of(self.winner)
        scores = np.concatenate([one.tried.score for one in self.predictor.arms])
        noise = arm.surrogate.noise_near_top if arm.surrogate else 0.0
        return self.predictor.results.margin or default_margin(scores, noise, searched=True)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """For each factor that the winner has, and that can be moved."""
        columns = range(self.winner.shape[1])
        found = (trace(self.predictor, self.winner, column, self.margin) for column in columns)
        return {one.factor.name: one for one in found if one}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        results = self.predictor.results
        unknown = Verdict("", "undecided", guarantee=self._guarantee)
        found = {name: replace(unknown, name=name) for name in results.space.names}
        found |= {one.name: one for one in (self.screening.verdicts if self.screening else ())}
        for name, designed in found.items():
            if name not in results.space.choices.names:
                found[name] = designed if self.screening else context_verdict(results, designed)
            elif results.searched or not self.screening:
                found[name] = self._judged(designed, self.traces.get(name))
        return {name: self._with_penalty(one) for name, one in found.items()}

    def acts(self, name: str) -> bool:
        """Whether the surrogate needs a factor, in some compared level or in some context."""
        if name not in self._acts:
            predictors, space = (
                [self.predictor, *self._contexts],
                self.predictor.results.space.choices,
            )
            columns = space.columns(name)
            columns += [child for column in columns for child in space.descendants(column)]
            tests = len(space.names) * len(self.predictor.arms) * len(predictors)
            enough = math.log(tests / ALPHA)  # the tests share the error rate
            arms = (arm for predictor in predictors for arm in predictor.arms)
            self._acts[name] = any(
                arm.surrogate.evidence_for({*columns} & {*arm.region.free}, enough) > enough
                for arm in arms
                if arm.surrogate and {*space.columns(name)} & {*arm.region.free}
            )
        return self._acts[name]

    def _judged(self, designed: Verdict, one: Trace | None) -> Verdict:
        """The design's verdict stands, unless it is open or its levels missed an effect."""
        missed = designed.verdict == "negligible" and one and one.limits(one.worst)[0] > self.margin
        if designed.verdict != "undecided" and not missed:
            return designed
        name, found = designed.name, replace(designed, trials_to_settle=None, reason=None)
        decided = replace(found, p=None, guarantee=self._guarantee)
        if one:
            size = float(np.abs(one.loss).max())
            decided = replace(decided, change=size, change_bound=one.change_bound)
        if name in self._failure_causes:
            return replace(decided, verdict="active", reason="trials fail at some of its levels")
        flat = one and self._is_flat(one)
        if one and flat and not (one.largest_effect > self.margin and self.acts(name)):
            return replace(decided, verdict="negligible", reason="near the best settings")
        if self.acts(name) and not (one and self._needs_more(one)):
            return replace(decided, verdict="active")
        undecided = found if self.screening else decided
        return replace(undecided, verdict="undecided", reason=self._why_open(name))

    def _is_flat(self, one: Trace) -> bool:
        """In every context too, as opposite effects would cancel in the mean."""
        if not one.is_flat or self.predictor.results.context.max() >= MOST_FITTED_CONTEXTS:
            return False
        return all(each.change_bound < self.margin for each in self._in_contexts(one))

    def _needs_more(self, one: Trace) -> bool:
        """Whether its change must be clear too, and is not.

        The evidence for a parent includes its nested factors. That from re-splits, or from a few
        seeds, includes what is peculiar to them.
        """
        if one.nested or self.predictor.sample_error:
            return not one.is_clear
        return self._may_be_luck(one)

    def _may_be_luck(self, one: Trace) -> bool:
        """Whether its largest effect, in any context, may be no more than the seeds' doing."""
        chance = min(each.chance_of_luck for each in (one, *self._in_contexts(one)))
        return chance > ALPHA / len(self.predictor.results.space.names)

    def _in_contexts(self, one: Trace) -> list[Trace]:
        if one.column not in self._within:
            found = (trace(each, self.winner, one.column, self.margin) for each in self._contexts)
            self._within[one.column] = list(filter(None, found))
        return self._within[one.column]

    @cached_property
    def _contexts(self) -> list[Predictor]:
        """A predictor for each context in which something worked, if there are several and few."""
        results = self.predictor.results
        worked = np.unique(results.context[results.succeeded])
        few = 1 < len(worked) <= MOST_FITTED_CONTEXTS
        return [self.predictor.within(results.context == one) for one in worked] if few else []

    def _why_open(self, name: str) -> str:
        results = self.predictor.results
        if results.observational:
            return "a designed study would settle it"
        if np.isnan(self.winner[0, results.space.choices.columns(name)]).all():
            return "it is not among the best settings, so it was not probed"
        one, rules = self.traces.get(name), results.space.constraints
        if any(name in rule.names for rule in rules) and not (one and one.is_whole):
            return "the constraints keep it from moving alone"
        if one is None:
            return "it has results at only one level, or the response never varied"
        if self.acts(name) and self._may_be_luck(one):
            return "its effect may be peculiar to the search's seed; more `replicates` would tell"
        if not (results.stage == "probe").any():
            return "it was not probed, for want of `budget` or because `probe` is off"
        return "a larger `budget` would give it more probes, and a larger `margin` would need fewer"

    def _with_penalty(self, found: Verdict) -> Verdict:
        if (one := self.traces.get(found.name)) is None:
            return found
        penalty, safe, gain = one.penalty(), one.safe(), one.gain()
        if found.verdict == "negligible":
            bound = found.change_bound or 0.0
            penalty = Penalty(min(penalty.estimate, bound), 0, min(one.high, bound), penalty.level)
            safe = one.whole()
            if isinstance(one.factor.domain, Range) and not (
                one.is_flat and self.predictor.results.searched
            ):
                safe = one.tried_levels()  # a design says nothing of the values between them
        elif found.verdict == "undecided":
            penalty = replace(penalty, low=0.0)
        elif one.failing.any() and found.name in self._failure_causes:
            penalty = one.failure_penalty()
        if gain and found.verdict != "active":  # no effect has been shown, so none is claimed
            gain = replace(gain, low=min(gain.low or 0, 0), high=max(gain.high or 0, 0))
        return replace(found, penalty=penalty, safe=safe, gain=gain)

    @property
    def _guarantee(self) -> Guarantee:
        return "observational" if self.predictor.results.observational else "approximate"

    @cached_property
    def _failure_causes(self) -> set[str]:
        return failure_causes(self.predictor.tried, self.predictor.results.space.choices)
