"""A checked study: everything that the study file says, as one value."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from doe_ml.errors import StudyError, listing
from doe_ml.secrets import Masker, without_credentials
from doe_ml.study.file.schema import ClusterSection, DesignSection, RefineSection
from doe_ml.study.file.source import Source
from doe_ml.study.levels import Settings, identity
from doe_ml.study.requirements import Requirement
from doe_ml.study.space import Space
from doe_ml.study.splits import split_of, stands_for_test
from doe_ml.study.trials import Stage, Trial, derive_seed, trial_id

UNBUDGETED_CANDIDATES = 500  # refinement without a budget ends here at the latest


@dataclass(frozen=True)
class Study:
    source: Source
    space: Space
    metric: str
    maximize: bool
    runner: Mapping[str, Any] | None
    baseline: Settings
    fixed: Settings
    design: DesignSection
    seeds: tuple[int, ...]  # one for each replicate
    budget: int | None
    refine: RefineSection | None
    probe: bool
    confirm: int
    margin: float | None
    timeout: float | None
    seed: int
    overlap: float | None  # n_test / n_train, where replicates re-split one data set
    aggregate: Literal["mean", "rank"]
    require: tuple[Requirement, ...]
    cluster: ClusterSection | None
    keyed_ids: bool = False  # as in its store, which version 0.1.0 began

    @property
    def path(self) -> Path | None:
        """The study file; None for a study given as a mapping."""
        return self.source.path

    @property
    def folder(self) -> Path:
        """What the study's paths are relative to."""
        return self.path.resolve().parent if self.path else Path.cwd()

    def error(self, key: str, message: str) -> StudyError:
        """An error that points at a top-level key of the file."""
        return self.source.error((key,), message)

    def refuse_refining_on_test(
        self, reported: Mapping[str, float], declared: Collection[str] = ()
    ) -> None:
        """Raise if a search would go by a test metric: one that is named so, or `declared` so."""
        deciding = {rule.metric: "require" for rule in self.require}
        deciding[self.metric] = "maximize" if self.maximize else "minimize"
        for metric, key in deciding.items() if self.refine else ():
            if metric in declared or stands_for_test(metric, reported):
                fair = [name for name in reported if split_of(name) == "validation"]
                raise self.error(
                    key,
                    f"{metric} is measured on the test rows, and refining on it would spoil them "
                    f"as a fair test. Choose by {listing(fair, 'or') or 'a validation metric'}, "
                    "or set `refine: false`.",
                )

    @cached_property
    def mask(self) -> Masker:
        """Masks the secrets of the study and of the environment."""
        return Masker(os.environ, self.fixed, self.runner or {})

    @cached_property
    def keyless(self) -> Settings:
        """The fixed settings without keys and passwords, whose change alters no result."""
        return dict(without_credentials(dict(self.fixed)))

    @property
    def identifying(self) -> Settings:
        """The fixed settings as they go into a trial's id."""
        return self.fixed if self.keyed_ids else self.keyless

    @cached_property
    def complete_baseline(self) -> Settings | None:
        """The baseline as a candidate, if it sets every factor that is not context."""
        return self.space.choices.complete(self.baseline)

    @property
    def candidate_cost(self) -> int:
        """The trials that one candidate takes."""
        return len(self.seeds) * len(self.space.contexts)

    @property
    def most_probes(self) -> int:
        """In candidates: a quarter of the budget, and a third of what confirmation leaves."""
        if not self.probe:
            return 0
        budget = self.budget or UNBUDGETED_CANDIDATES * self.candidate_cost
        return min(budget // 4, max(budget - self.confirm_cost, 0) // 3) // self.candidate_cost

    @property
    def confirm_cost(self) -> int:
        """The trials to reserve for confirming each winner and a complete baseline."""
        candidates = len(self.space.compared) + (self.complete_baseline is not None)
        return self.confirm * candidates * len(self.space.contexts)

    def trials(
        self,
        stage: Stage,
        points: Iterable[Settings],
        runs: Counter[str] | None = None,
        repeat: int = 0,
    ) -> list[Trial]:
        """Each point on each of the stage's paired seeds, in a random but repeatable order.

        `runs` counts how often each point has been issued, and is updated: a repeat of a point
        gets seeds of its own. Confirmation gets seeds that no other stage uses, and so does each
        `repeat` of the probes.
        """
        runs = Counter() if runs is None else runs
        seeds_of: dict[int, tuple[int, ...]] = {}
        trials = []
        for point in points:
            if stage in ("design", "refine"):
                repeat = runs[key := identity(point)]
                runs[key] += 1
            if repeat not in seeds_of:
                seeds_of[repeat] = self._seeds(stage, repeat)
            trials += [
                Trial(trial_id(point, self.identifying, seed), stage, replicate, seed, point)
                for replicate, seed in enumerate(seeds_of[repeat], start=1)
            ]
        order = np.random.default_rng(derive_seed(self.seed, "order")).permutation(len(trials))
        return [trials[index] for index in order.tolist()]

    def _seeds(self, stage: Stage, repeat: int) -> tuple[int, ...]:
        if stage in ("design", "refine") and repeat == 0:
            return self.seeds
        purpose = {"confirm": "confirm", "probe": f"probe {repeat}"}.get(stage, repeat)
        wanted = self.confirm if stage == "confirm" else None
        taken = set(self.seeds)
        drawn = (derive_seed(self.seed, purpose, index) for index in count())
        return tuple(islice((s for s in drawn if s not in taken), wanted or len(self.seeds)))
