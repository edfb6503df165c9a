"""Refinement's decision after each round: more candidates, or a winner."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from threadpoolctl import ThreadpoolController

from doe_ml.analysis.verdicts.near_best import near_best
from doe_ml.analysis.winner.winner import choose, settings_of
from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import Proposal, propose, spread_out
from doe_ml.refine.escape import LAST_ROUNDS, gamble, is_stuck, neglected_branch, toward_a_cliff
from doe_ml.refine.held_factors import Focus, focus_after
from doe_ml.refine.plateau import explore, on_plateau
from doe_ml.refine.probes import better_probe, next_probes, probes_wanted
from doe_ml.refine.search import Search, guide
from doe_ml.refine.second_order import propose_second_order
from doe_ml.refine.stopping import Stall, stall_of
from doe_ml.results.candidates import tabulate
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice, ProbeRound, RefineRound, SearchRound, Stopped
from doe_ml.study.domains import Floats
from doe_ml.study.file.schema import RefineSection
from doe_ml.study.levels import Settings, identity
from doe_ml.study.study import Study
from doe_ml.study.trials import derive_seed


class Refinement:
    """`results` hold the trials of the design and then of `rounds`, and never a confirmation.

    All sums run on one thread: split over several they round differently, and the same results
    must always lead to the same next round.
    """

    def __init__(self, study: Study, options: RefineSection) -> None:
        self.study, self.options = study, options
        self._regions = [Region.at(study.space.choices, level) for level in study.space.compared]
        self._threads = ThreadpoolController()
        self._focus: Focus | None = None

    def advance(
        self, results: Results, rounds: list[SearchRound], room: int
    ) -> SearchRound | Choice | None:
        """Up to `room` new candidates, or the winner; None if it ends and nothing has worked.

        The search goes on until it stalls, or only the probes' share of the budget is left.
        """
        with self._threads.limit(limits=1, user_api="blas"):
            design = results.take(results.stage == "design")
            focus = self._focus = self._focus or focus_after(self.study, design, self.options)
            arms = [
                replace(a, narrowed=focus.narrow(a.region)) for a in self._arms(results, rounds)
            ]
            probes = [one for one in rounds if isinstance(one, ProbeRound)]
            allowed = self.study.most_probes - sum(len(one.points) for one in probes)
            reserve = min(allowed, max(map(probes_wanted, arms))) if allowed > 1 else 0
            decided = self._search(results, arms, focus, max(room - reserve, 0))
            if not isinstance(decided, Choice) or not decided.meets or not self.study.probe:
                return decided

            winner = results.space.choices.encode([decided.settings])
            near = near_best(results, winner)
            arm = next(arm for arm in arms if arm.region.includes(winner)[0])
            noise = arm.surrogate.noise_near_top if arm.surrogate else 0.0
            better = better_probe(near, arm, focus.tolerance if focus.stated else noise)
            if better is not None:
                # On the search's own seeds it can be judged like any other candidate.
                (settings,) = settings_of(better, results)
                return RefineRound((settings,)) if room else _taken_up(decided, settings)
            if issue := next_probes(near, probes, min(allowed, room)):
                return issue
            return self._search(results, arms, focus, room) if room and reserve else decided

    def best_so_far(self, results: Results, rounds: list[SearchRound]) -> Choice | None:
        with self._threads.limit(limits=1, user_api="blas"):
            return choose([*self._arms(results, rounds)], results)

    def _search(
        self, results: Results, arms: list[Search], focus: Focus, room: int
    ) -> RefineRound | Choice | None:
        def finish(stopped: Stopped, why: str) -> Choice | None:
            notes = (Note("stopped", f"Refinement stopped, as {why}."), *focus.notes)
            choice = choose(arms, results)
            return choice and replace(choice, stopped=stopped, notes=notes + choice.notes)

        tunable = [arm for arm in arms if arm.narrowed.free]
        proposals = self._proposals(tunable, room)
        due = [(arm, proposals.get(arm.name) or self._propose(arm, 1, room)) for arm in tunable]
        if not any(len(proposal.coded) for _, proposal in due):
            why = "no setting that could matter is left to try"
            if self.study.space.constraints:  # a search cannot show that a thin region is used up
                why = "it found no untried setting that meets the constraints"
            return finish("no improvement", why)
        # Compared levels stop together, or they would not be tuned on equal budgets.
        stalls = [
            s
            for arm, proposal in due
            if (s := stall_of(arm, self.options, focus, proposal.expected_gain))
        ]
        if len(stalls) == len(due):
            return finish("no improvement", _in_words(stalls, arms))
        if not any(len(proposal.coded) for proposal in proposals.values()):
            limit = "the budget is spent" if self.study.budget else "it reached its limit"
            return finish("budget", f"{limit}. A larger `budget` would continue it")
        points = np.vstack([proposal.coded for proposal in proposals.values()])
        return RefineRound(
            tuple(settings_of(points, results)),
            aimed=any(proposal.aimed for proposal in proposals.values()),
            fits={a.name: a.surrogate.state for a in arms if a.name in proposals and a.surrogate},
        )

    def _proposals(self, arms: list[Search], room: int) -> dict[str, Proposal]:
        """The next points of each arm that is due some; none for an arm that has run out."""
        proposals: dict[str, Proposal] = {}
        while arms and not any(len(proposal.coded) for proposal in proposals.values()):
            # Arms are filled up to one level, so that each is tuned on the same budget.
            spent = np.array([len(arm.tried.score) for arm in arms])
            level = spent.min() + self.options.batch
            while np.maximum(level - spent, 0).sum() > room:
                level -= 1
            if level <= spent.min():
                break
            proposals |= {
                arm.name: self._propose(arm, count, room // len(arms))
                for arm, count in zip(arms, (level - spent).tolist(), strict=True)
                if count > 0
            }
            arms = [arm for arm in arms if arm.name not in proposals]
        return proposals

    def _propose(self, arm: Search, count: int, left: int) -> Proposal:
        seed = derive_seed(self.study.seed, "refine", arm.name, len(arm.tried.score))
        rng = np.random.default_rng(seed)
        if arm.surrogate is None:
            return spread_out(arm, count, rng)
        if self.options.method == "kriging":
            if left > 1 and on_plateau(arm, arm.surrogate):
                return explore(arm, count, rng)
            if count == 1 and len(point := toward_a_cliff(arm, arm.surrogate)):
                return Proposal(point)
            if left > LAST_ROUNDS and is_stuck(arm, arm.surrogate):
                if branch := neglected_branch(arm):
                    found = self._propose(branch, count, left).coded
                    if len(found) == count:
                        return Proposal(found)
                return gamble(arm, arm.surrogate, count, rng)
            return propose(arm, arm.surrogate, count, rng)
        starting = not any(one.aimed for one in arm.rounds)
        baseline = self._baseline[arm.region.includes(self._baseline)]
        centre = baseline if starting and len(baseline) else arm.winner
        return propose_second_order(arm, centre, count, left, rng)

    def _arms(self, results: Results, issued: list[SearchRound]) -> Iterator[Search]:
        """Probes run on other seeds, so they take no part."""
        rounds = [one for one in issued if isinstance(one, RefineRound)]
        searched = results.take(results.stage != "probe")
        tried = tabulate(searched, [point for one in rounds for point in one.points])
        tried = tried.take(np.argsort(tried.issued))
        for level, region in zip(self.study.space.compared, self._regions, strict=True):
            own, name = tried.take(region.includes(tried.coded)), identity(level)
            start = next((one.fits[name] for one in reversed(rounds) if name in one.fits), None)
            surrogate = guide(region, own, start)
            yield Search(level, region, own, surrogate, narrowed=region, rounds=rounds)

    @cached_property
    def _baseline(self) -> Floats:
        """The complete baseline as a coded matrix of one row, or of none."""
        baseline = self.study.complete_baseline
        return self.study.space.choices.encode([baseline] if baseline else [])


def _taken_up(choice: Choice, settings: Settings) -> Choice:
    rivals = tuple(settings if one == choice.settings else one for one in choice.rivals)
    return replace(choice, settings=settings, rivals=rivals, predicted=None)


def _in_words(stalls: list[Stall], arms: list[Search]) -> str:
    """Say why refinement stopped, in terms that hold for every arm."""
    rounds = min(stall.rounds for stall in stalls)
    last = "the last round" if rounds == 1 else f"the last {rounds} rounds"
    if not any(arm.eligible.any() for arm in arms):
        return f"{last} came little or no nearer to the requirements"
    if tolerance := max(stall.tolerance for stall in stalls):
        return f"{last} gained no more than the tolerance of {tolerance:.3g}"
    return f"{last} gained nothing"
