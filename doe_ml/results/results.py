"""Finished trials as arrays: what the analysis and the refinement work on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from doe_ml.errors import suggestion
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.file.factors import MAX_MAGNITUDE
from doe_ml.study.levels import Settings
from doe_ml.study.requirements import Requirement
from doe_ml.study.space import Space, distinct_rows
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Trial


@dataclass(frozen=True)
class Note:
    """Something that the reader must be told. `code` is for programs and `text` for people."""

    code: str
    text: str


@dataclass(frozen=True)
class Results:
    """A study's finished trials, or a table's rows. Arrays have one entry for each."""

    space: Space
    coded: Floats  # (rows, factors); NaN only where a factor's `when` is not met
    response: Floats  # NaN where the trial failed or was pruned
    metric: str
    maximize: bool
    stage: NDArray[np.str_]  # design, refine, probe or confirm; a plain table is all design
    # Whole-number labels by block name. Rows alike in every block make one replicate.
    blocks: Mapping[str, Ints] = field(default_factory=dict)
    overlap: float | None = None  # n_test / n_train, where replicates re-split one data set
    baseline: Settings = field(default_factory=dict)
    margin: float | None = None
    aggregate: Literal["mean", "rank"] = "mean"
    observational: bool = False  # the settings were chosen by looking at results
    opening: bool = False  # the design only starts a search, and supports no ANOVA
    notes: tuple[Note, ...] = ()  # what was inferred, or left out, on the way in
    require: tuple[Requirement, ...] = ()
    metrics: Mapping[str, Floats] = field(default_factory=dict)  # required or asked for, or NaN
    # For each pruned trial, what stands in for its final response; NaN for the others.
    stand_ins: Floats | None = None

    @property
    def score(self) -> Floats:
        """The response, turned so that higher is better."""
        return self.response if self.maximize else -self.response

    @property
    def succeeded(self) -> Mask:
        return np.isfinite(self.response)

    @property
    def pruned(self) -> Mask:
        """The trials that were stopped early: evidence, but neither failures nor final scores."""
        if self.stand_ins is None:
            return np.zeros(len(self.response), dtype=bool)
        return np.isfinite(self.stand_ins)

    @property
    def failed(self) -> Mask:
        return ~self.succeeded & ~self.pruned

    @property
    def observed(self) -> Mask:
        """The trials whose final scores chose the winner, which leaves out confirmation."""
        return np.asarray(self.succeeded & ~self.pruned & (self.stage != "confirm"))

    def filled(self) -> "Results":
        """For a model to fit: pruned trials have their stand-ins, and so count as succeeded."""
        if self.stand_ins is None:
            return self
        return replace(self, response=np.where(self.pruned, self.stand_ins, self.response))

    @property
    def in_search(self) -> Mask:
        """The trials on the study's own seeds: neither probes nor confirmation."""
        return np.isin(self.stage, ("design", "refine"))

    @cached_property
    def points(self) -> tuple[Ints, Ints]:
        """The first row of each distinct design point, and the point of every row."""
        return distinct_rows(self.coded)

    @cached_property
    def context(self) -> Ints:
        """For each row, the number of its combination of the context factors."""
        return distinct_rows(self.coded[:, self.space.is_context])[1]

    @cached_property
    def replicate(self) -> Ints:
        """For each row, the number of its combination of the blocks."""
        labels = np.reshape([*self.blocks.values()], (len(self.blocks), len(self.response)))
        return distinct_rows(labels.T)[1]

    @cached_property
    def seeds(self) -> int:
        """How many replicates the design's points usually have."""
        counts = np.bincount(self.points[1][self.stage == "design"])
        return int(np.median(counts[counts > 0])) if counts.any() else 1

    @cached_property
    def searched(self) -> bool:
        """Whether these are the trials of a study that refines."""
        return self.opening or bool(np.isin(self.stage, ("refine", "probe")).any())

    def take(self, rows: Mask | Ints) -> "Results":
        if rows.dtype == bool and rows.all():
            return self  # with the groupings that it has worked out
        return replace(
            self,
            coded=self.coded[rows],
            response=self.response[rows],
            stage=self.stage[rows],
            blocks={name: labels[rows] for name, labels in self.blocks.items()},
            metrics={name: values[rows] for name, values in self.metrics.items()},
            stand_ins=None if self.stand_ins is None else self.stand_ins[rows],
        )


def study_results(
    study: Study, trials: Sequence[Trial], outcomes: Mapping[str, Outcome], also: Iterable[str] = ()
) -> Results:
    """The trials that have finished, in the order given, with their seeds as the block.

    `also` names metrics to carry along, besides the required ones.
    """
    finished = [trial for trial in trials if trial.id in outcomes]
    ended = [outcomes[trial.id] for trial in finished]
    reported = [outcome.metrics if outcome.status == "done" else {} for outcome in ended]

    def column(name: str) -> Floats:
        if any(reported) and not any(name in metrics for metrics in reported):
            known = suggestion(name, next(filter(None, reported)))
            key = "require" if name in required else ""
            raise study.error(key, f"no trial reports the metric {name}. {known}")
        values = np.array([metrics.get(name, np.nan) for metrics in reported], dtype=float)
        return np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)

    required = [rule.metric for rule in study.require]
    return Results(
        space=study.space,
        coded=study.space.encode([trial.settings for trial in finished]),
        response=column(study.metric),
        metric=study.metric,
        maximize=study.maximize,
        stage=np.array([trial.stage for trial in finished], dtype=np.str_),
        blocks={"seed": np.array([trial.seed for trial in finished], dtype=np.intp)},
        overlap=study.overlap,
        baseline=study.baseline,
        margin=study.margin,
        aggregate=study.aggregate,
        require=study.require,
        metrics={name: column(name) for name in (*required, *also)},
    )
