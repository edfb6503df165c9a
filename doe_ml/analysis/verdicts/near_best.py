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
from doe_ml.analysis.predictor import Predictor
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
    _evidence: dict[str, float] = field(default_factory=dict, repr=False)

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

    def evidence(self, name: str) -> float:
        """The log likelihood ratio for a factor, less what it takes to call it active.

        That threshold is the log of the number of tests over their joint error rate.
        """
        if name not in self._evidence:
            space, ratios = self.predictor.results.space.choices, []
            for arm in self.predictor.arms:
                columns = [column for column in space.columns(name) if column in arm.region.free]
                if columns and arm.surrogate:
                    ratios.append(arm.surrogate.evidence_for(columns))
            tests = len(space.names) * max(len(ratios), 1)
            self._evidence[name] = max(ratios, default=-np.inf) - math.log(tests / ALPHA)
        return self._evidence[name]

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
        if one and one.is_flat and not (one.acts_elsewhere and self.evidence(name) > 0):
            return replace(decided, verdict="negligible", reason="near the best settings")
        if self.evidence(name) > 0 and not (one and self._may_be_the_splits(one)):
            return replace(decided, verdict="active")
        undecided = found if self.screening else decided
        return replace(undecided, verdict="undecided", reason=self._why_open(name))

    def _may_be_the_splits(self, one: Trace) -> bool:
        """Re-splits share their rows, so an effect must exceed what one sample alone can show."""
        low, high = one.limits(int(np.abs(one.loss).argmax()))
        return bool(self.predictor.sample_error) and low <= 0 <= high

    def _why_open(self, name: str) -> str:
        results = self.predictor.results
        if results.observational:
            return "a designed study would settle it"
        if np.isnan(self.winner[0, results.space.choices.columns(name)]).all():
            return "it is not among the best settings, so it was not probed"
        if name not in self.traces:
            return "it has results at only one level, or the response never varied"
        if not (results.stage == "probe").any():
            return "probes would settle it, which take `probe: true` and some budget"
        return "a larger `budget` would give it more probes, and a larger `margin` would need fewer"

    def _with_penalty(self, found: Verdict) -> Verdict:
        if (one := self.traces.get(found.name)) is None:
            return found
        penalty, safe = one.penalty(), one.safe()
        if found.verdict == "negligible":
            bound = found.change_bound or 0.0
            penalty = Penalty(min(penalty.estimate, bound), 0, min(one.high, bound), penalty.level)
            safe = one.whole()
            if isinstance(one.factor.domain, Range) and not (found.reason and one.is_flat):
                safe = one.tried_levels()  # a design says nothing of the values between them
        elif found.verdict == "undecided":
            penalty = replace(penalty, low=0.0)
        elif one.failing.any() and found.name in self._failure_causes:
            penalty = one.failure_penalty()
        return replace(found, penalty=penalty, safe=safe, gain=one.gain())

    @property
    def _guarantee(self) -> Guarantee:
        return "observational" if self.predictor.results.observational else "approximate"

    @cached_property
    def _failure_causes(self) -> set[str]:
        return failure_causes(self.predictor.tried, self.predictor.results.space.choices)
