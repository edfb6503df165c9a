"""Refinement's decision after each round: more candidates, or a winner."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from doe_ml.analysis.winner.winner import Choice
from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import Offer, propose, spread_out
from doe_ml.refine.arm import Arm
from doe_ml.refine.edges import edge_notes
from doe_ml.refine.held_factors import Focus, focus_after
from doe_ml.refine.second_order import propose_classically
from doe_ml.refine.stopping import Stall, stall_of
from doe_ml.results.candidates import gather, without_diverged
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Floats
from doe_ml.study.file.schema import RefineSection
from doe_ml.study.levels import Settings, spell_settings
from doe_ml.study.study import Study
from doe_ml.study.trials import Round, derive_seed


class Refinement:
    """`results` hold the trials of the design and then of `rounds`, and never a confirmation.

    All sums run on one thread: split over several they round differently, and the same results
    must always lead to the same next round.
    """

    def __init__(self, study: Study, options: RefineSection) -> None:
        self.study, self.options = study, options
        self._regions = [Region.at(study.space.choices, level) for level in study.compared]
        self._threads = ThreadpoolController()
        self._focus: dict[bytes, Focus] = {}

    def advance(self, results: Results, rounds: list[Round], room: int) -> Round | Choice | None:
        """Up to `room` new candidates, or the winner; None if it ends and nothing has worked."""
        with self._threads.limit(limits=1, user_api="blas"):
            results = without_diverged(results)
            focus = self._focused(results)
            arms = [replace(a, region=focus.narrow(a.whole)) for a in self._arms(results, rounds)]
            return self._advance(arms, focus, room)

    def best_so_far(self, results: Results, rounds: list[Round]) -> Choice | None:
        with self._threads.limit(limits=1, user_api="blas"):
            return self._choose(self._arms(without_diverged(results), rounds))

    def _advance(self, arms: list[Arm], focus: Focus, room: int) -> Round | Choice | None:
        def finish(stopped: Literal["no improvement", "budget"], why: str) -> Choice | None:
            edges = [
                note for arm in arms if arm.eligible.any() for note in edge_notes(arm, focus.strict)
            ]
            notes = (Note("stopped", f"Refinement stopped, as {why}."), *focus.notes, *edges)
            choice = self._choose(arms)
            return choice and replace(choice, stopped=stopped, notes=notes + choice.notes)

        tunable = [arm for arm in arms if arm.region.free]
        offers = self._offers(tunable, room)
        due = [(arm, offers.get(arm.name) or self._offer(arm, 1, room)) for arm in tunable]
        if not any(len(offer.coded) for _, offer in due):
            why = "no setting that could matter is left to try"
            if self.study.space.constraints:  # a search cannot show that a thin region is used up
                why = "it found no untried setting that meets the constraints"
            return finish("no improvement", why)
        # Compared levels stop together, or they would not be tuned on equal budgets.
        stalls = [s for arm, offer in due if (s := stall_of(arm, self.options, focus, offer.hope))]
        if len(stalls) == len(due):
            return finish("no improvement", _in_words(stalls, arms))
        if not any(len(offer.coded) for offer in offers.values()):
            limit = "the budget is spent" if self.study.budget else "it reached its limit"
            return finish("budget", f"{limit}. A larger `budget` would continue it")
        notes = {
            "aimed": any(offer.aimed for offer in offers.values()),
            "fits": {a.name: a.surrogate.state for a in arms if a.name in offers and a.surrogate},
        }
        points = self._settings(np.vstack([offer.coded for offer in offers.values()]))
        return Round("refine", tuple(points), notes)

    def _offers(self, arms: list[Arm], room: int) -> dict[str, Offer]:
        """The next points of each arm that is due some; none for an arm that has run out."""
        offers: dict[str, Offer] = {}
        while arms and not any(len(offer.coded) for offer in offers.values()):
            # Arms are filled up to one level, so that each is tuned on the same budget.
            spent = np.array([len(arm.tried.score) for arm in arms])
            level = spent.min() + self.options.batch
            while np.maximum(level - spent, 0).sum() > room:
                level -= 1
            if level <= spent.min():
                break
            offers |= {
                arm.name: self._offer(arm, count, room // len(arms))
                for arm, count in zip(arms, (level - spent).tolist(), strict=True)
                if count > 0
            }
            arms = [arm for arm in arms if arm.name not in offers]
        return offers

    def _offer(self, arm: Arm, count: int, left: int) -> Offer:
        seed = derive_seed(self.study.seed, "refine", arm.name, len(arm.tried.score))
        rng = np.random.default_rng(seed)
        if arm.surrogate is None:
            return spread_out(arm, count, rng)
        if self.options.method == "kriging":
            return propose(arm, arm.surrogate, count, left, rng)
        starting = not any(one.notes["aimed"] for one in arm.rounds)
        baseline = self._baseline[arm.whole.includes(self._baseline)]
        centre = baseline if starting and len(baseline) else arm.winner
        return propose_classically(arm, centre, count, left, rng)

    def _choose(self, arms: list[Arm]) -> Choice | None:
        lost = [spell_settings(arm.level) for arm in arms if not arm.tried.worked.any()]
        arms = [arm for arm in arms if arm.tried.worked.any()]
        if not arms:
            return None
        if not any(arm.eligible.any() for arm in arms):
            nearest = min(arms, key=lambda arm: arm.tried.shortfall[arm.best])
            return Choice(self._settings(nearest.winner)[0], meets=False)
        out = [spell_settings(arm.level) for arm in arms if not arm.eligible.any()]
        notes = tuple(
            Note(code, f"No setting with {' or '.join(levels)} {test}, so none is compared.")
            for code, levels, test in [
                ("level_not_compared", lost, "worked throughout"),
                ("level_misses_requirement", out, "met the requirements"),
            ]
            if levels
        )
        arms = [arm for arm in arms if arm.eligible.any()]
        winners = self._settings(np.vstack([arm.winner for arm in arms]))
        scores = [float(arm.fitted[arm.best]) for arm in arms]
        predicted = max(scores) if self.study.maximize else -max(scores)
        return Choice(
            settings=winners[int(np.argmax(scores))],
            predicted=None if self.study.aggregate == "rank" else predicted,
            rivals=tuple(winners) if len(self._regions) > 1 else (),
            notes=notes,
        )

    def _arms(self, results: Results, rounds: list[Round]) -> list[Arm]:
        tried = gather(results, [point for one in rounds for point in one.points])
        return [
            Arm(level, region, region, tried.take(region.includes(tried.coded)), rounds)
            for level, region in zip(self.study.compared, self._regions, strict=True)
        ]

    def _focused(self, results: Results) -> Focus:
        design = results.take(results.stage == "design")
        key = design.coded.tobytes() + design.response.tobytes()
        if key not in self._focus:
            self._focus = {key: focus_after(self.study, design, self.options.tolerance)}
        return self._focus[key]

    def _settings(self, coded: Floats) -> list[Settings]:
        """Decoding rounds, so the baseline's values are put back as the user wrote them."""
        space, baseline = self.study.space.choices, self.study.baseline
        found = space.decode(coded)
        for row, column in np.argwhere(coded == space.encode([baseline])).tolist():
            name = space.factors[column].name
            found[row][name] = baseline[name]
        return list(found)

    @cached_property
    def _baseline(self) -> Floats:
        """The complete baseline as a coded matrix of one row, or of none."""
        baseline = self.study.complete_baseline
        return self.study.space.choices.encode([baseline] if baseline else [])


def _in_words(stalls: list[Stall], arms: list[Arm]) -> str:
    """What holds for every arm."""
    rounds = min(stall.rounds for stall in stalls)
    last = "the last round" if rounds == 1 else f"the last {rounds} rounds"
    if not any(arm.eligible.any() for arm in arms):
        return f"{last} came little or no nearer to the requirements"
    if tolerance := max(stall.tolerance for stall in stalls):
        return f"{last} gained no more than the tolerance of {tolerance:.3g}"
    return f"{last} gained nothing"
