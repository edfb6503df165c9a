"""Refinement's decision after each round: more candidates, or a winner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from doe_ml.analysis.choice import Choice
from doe_ml.designs.design import counted
from doe_ml.designs.region import Region
from doe_ml.refine import stopping
from doe_ml.refine.arm import Arm
from doe_ml.refine.classical import propose_classically
from doe_ml.refine.evidence import gather
from doe_ml.refine.focus import Focus, focus_after
from doe_ml.refine.notes import edge_notes
from doe_ml.refine.propose import propose, spread_out
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings, identity, spell_settings
from doe_ml.study.results import Note, Results
from doe_ml.study.study import Study
from doe_ml.study.trials import Round, derive_seed


@dataclass(frozen=True)
class Offer:
    """An arm's next points."""

    coded: Floats
    hope: float = 0.0  # the gain that is expected of the first, in the metric's units
    aimed: bool = True  # False where they only complete a design


class Refinement:
    """`results` are all the trials of the design and of `rounds`, in that order."""

    def __init__(self, study: Study) -> None:
        assert study.refine, "only a study that refines has a refinement"
        self.study, self.options = study, study.refine
        self._regions = [Region.at(study.space.choices, level) for level in study.compared]
        self._focus: dict[bytes, Focus] = {}

    def advance(self, results: Results, rounds: list[Round], room: int) -> Round | Choice | None:
        """Up to `room` new candidates, or the winner; None if it ends and nothing has worked."""
        with _one_thread():
            return self._advance(results, rounds, room)

    def best_so_far(self, results: Results, rounds: list[Round]) -> Choice | None:
        """The winner among the candidates that have finished."""
        with _one_thread():
            return self._choose(self._arms(results, rounds), rounds, None, ())

    def _advance(self, results: Results, rounds: list[Round], room: int) -> Round | Choice | None:
        arms, focus = self._arms(results, rounds), self._focused(results)
        regions = [focus.narrow(arm.region) for arm in arms]
        waits = [stopping.patience(self.options, len(region.free)) for region in regions]

        def finish(stopped: Literal["no improvement", "budget"], why: str) -> Choice | None:
            edges = [note for arm in arms for note in edge_notes(arm, focus.tolerance)]
            edges = [note for note in edges]
            return self._choose(arms, rounds, stopped, (Note("stopped", why), *focus.notes, *edges))

        offers = self._offers(arms, regions, results, room)
        if offers is None:
            return finish("no improvement", "Refinement stopped, as no setting is left to try.")
        if all(
            self._is_done(arm, wait, focus, offers[arm.name].hope if arm.name in offers else 0.0)
            for arm, wait, region in zip(arms, waits, regions, strict=True)
            if region.free
        ):
            return finish(
                "no improvement",
                f"Refinement stopped, as the last {counted(min(waits), 'round')} gained no more "
                f"than the tolerance of {focus.tolerance:.3g}.",
            )
        if not offers:
            limit = "the budget is spent. Raise `budget` and run again to continue"
            if self.study.budget is None:
                limit = "it reached its limit. Set a larger `budget` to continue"
            return finish("budget", f"Refinement stopped, as {limit}.")
        coded = np.vstack([offer.coded for offer in offers.values()])
        notes = {
            "aimed": any(offer.aimed for offer in offers.values()),
            "fits": {a.name: a.surrogate.state for a in arms if a.name in offers and a.surrogate},
        }
        points = [focus.exactly(point) for point in self.study.space.choices.decode(coded)]
        return Round("refine", tuple(points), notes)

    def _offers(
        self, arms: list[Arm], regions: list[Region], results: Results, room: int
    ) -> dict[str, Offer] | None:
        """The next points of each arm that is due some. None if no arm has any left."""
        waiting = {
            a.name: (a, region) for a, region in zip(arms, regions, strict=True) if region.free
        }
        while waiting:
            spent = np.array([len(arm.tried.score) for arm, _ in waiting.values()])
            # Arms are filled to one level, so that each is tuned on the same budget.
            level = spent.min() + self.options.batch
            while np.maximum(level - spent, 0).sum() > room:
                level -= 1
            left = room // len(waiting)
            offers = {
                name: self._offer(*waiting[name], int(count), left)
                for name, count in zip(waiting, level - spent, strict=True)
                if count > 0
            }
            if not offers or any(len(offer.coded) for offer in offers.values()):
                return offers
            waiting = {name: pair for name, pair in waiting.items() if name not in offers}
        return None

    def _offer(self, arm: Arm, region: Region, count: int, left: int) -> Offer:
        seed = derive_seed(self.study.seed, "refine", arm.name, len(arm.tried.score))
        rng = np.random.default_rng(seed)
        if arm.surrogate is None:
            return Offer(spread_out(region, arm.tried.coded, count, rng))
        if self.options.method == "kriging":
            return Offer(*propose(region, arm.surrogate, arm.tried, count, left, rng))
        centre = arm.winner
        if (baseline := self.study.complete_baseline) and not any(
            r.notes["aimed"] for r in arm.rounds
        ):
            coded = region.space.encode([baseline])
            centre = coded if arm.region.includes(coded)[0] else centre
        coded, fitted = propose_classically(region, arm.tried, centre, count, left, rng)
        return Offer(coded, aimed=fitted)

    def _is_done(self, arm: Arm, wait: int, focus: Focus, hope: float) -> bool:
        if self.options.patience:
            return stopping.has_stalled(arm, wait, focus.tolerance)
        if stopping.has_stalled(arm, stopping.LONGEST_WAIT * wait, focus.tolerance):
            return True
        return hope <= stopping.PROMISING * focus.strict and stopping.has_stalled(
            arm, wait, focus.strict
        )

    def _arms(self, results: Results, rounds: list[Round]) -> list[Arm]:
        tried = gather(results, [point for one in rounds for point in one.points])
        return [
            Arm(level, region, tried.take(region.includes(tried.coded)), rounds)
            for level, region in zip(self.study.compared, self._regions, strict=True)
        ]

    def _focused(self, results: Results) -> Focus:
        design = results.take(results.stage == "design")
        key = design.coded.tobytes() + design.response.tobytes()
        if key not in self._focus:
            self._focus = {key: focus_after(self.study, design)}
        return self._focus[key]

    def _choose(self, arms, rounds, stopped, notes):
        study = self.study
        arms = [arm for arm in arms if arm.tried.worked.any()]
        if not arms:
            return None
        winners = [study.space.choices.decode(arm.winner)[0] for arm in arms]
        scores = [float(arm.predicted[arm.ranking[0]]) for arm in arms]
        best = int(np.argmax(scores))
        predicted = scores[best] if study.maximize else -scores[best]
        return Choice(
            settings=winners[best],
            predicted=None if study.aggregate == "rank" else predicted,
            stopped=stopped,
            rivals=tuple(winners) if len(study.compared) > 1 else (),
            notes=tuple(notes),
        )


def _one_thread():
    """Sums split over threads round differently, and proposals must be repeatable."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
