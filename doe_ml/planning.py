"""What a study would spend and what it could learn, before a trial is run. Nothing is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from os import PathLike
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from doe_ml.campaign.state import StudyState
from doe_ml.designs.opening import is_opening
from doe_ml.designs.quality.aliases import Aliases, aliases
from doe_ml.designs.quality.balance import Balance, balance
from doe_ml.designs.quality.detection import POWER
from doe_ml.designs.quality.model_matrix import Examined, examine
from doe_ml.designs.quality.power import Sensitivity
from doe_ml.results.results import study_results
from doe_ml.runners.registry import declared_overlap
from doe_ml.stages.budget import Account
from doe_ml.study.file.load import load_study
from doe_ml.study.study import Study
from doe_ml.study.terms import ALPHA
from doe_ml.study.trials import Outcome, Trial

SHOWN_REPLICATES = (2, 3, 5, 10, 20)


@dataclass(frozen=True)
class DesignSummary:
    """`points` counts each context's separately, and `trials` is points x replicates."""

    type: str
    points: int
    trials: int
    replicates: int
    contexts: int
    reason: str
    automatic: bool
    opening: bool  # it only starts the search, and the verdicts will rest on all trials


@dataclass(frozen=True)
class Split:
    """The trials of each stage. `refine` is a most, and null where no budget limits it."""

    total: int | None
    design: int
    refine: int | None
    probe: int | None  # the most of `refine` that probes may take
    confirm: int
    unspent: int


@dataclass(frozen=True)
class Detectable:
    """The smallest detectable change, in noise standard deviations and in the metric's units."""

    replicates: int
    in_sd: float | None
    in_units: float | None


@dataclass(frozen=True)
class Power:
    """What is detected with chance `power`, at a chance `alpha` of any false alarm.

    A design that is only an opening gets no ANOVA, so it has no figures.
    """

    alpha: float
    power: float | None
    error_df: int | None
    misfit_df: int | None  # for lack of fit, which is an error too; null where it is none
    smallest_effect: Detectable  # in whichever factor has it
    factors: dict[str, Detectable]
    by_replicates: list[Detectable]
    overlap: float | None  # n_test / n_train, where replicates re-split one data set
    floor_in_sd: float | None  # what no number of such re-splits can go below
    noise: float | None  # from the finished design trials
    margin: float | None
    replicates_needed: int | None  # for the margin; null without noise, or where none would do


@dataclass(frozen=True)
class Progress:
    """Times are for one worker, at the mean duration of the finished trials."""

    finished: int
    inherited: int  # of the study's trials, those that it takes over from before an edit
    uncharged: int  # of those, the ones that come on top of the budget; the rest count as refining
    pending: int
    seconds_per_trial: float | None
    seconds_left: float | None  # for the pending trials


@dataclass(frozen=True)
class Plan:
    """What `doe plan --json` prints. `trials` are those issued so far, in run order."""

    response: str
    design: DesignSummary
    budget: Split
    balance: Balance
    aliases: Aliases
    power: Power
    progress: Progress
    trials: list[Trial]

    def to_dict(self) -> dict[str, Any]:
        return dict(TypeAdapter(Plan).dump_python(self, mode="json"))


def plan_schema() -> dict[str, Any]:
    """The JSON Schema of `Plan.to_dict`."""
    return TypeAdapter(Plan).json_schema(mode="serialization")


def plan(given: Study | str | PathLike[str] | Mapping[str, Any]) -> Plan:
    """Plan a study, given as a value, a file or a mapping. Stored results sharpen the figures."""
    study = given if isinstance(given, Study) else load_study(given)
    state = StudyState(replace(study, overlap=study.overlap or declared_overlap(study)))
    study, design, account = state.study, state.design, state.account()
    trials = account.trials
    examined = examine(study.space, study.space.encode(design.points))
    summary = DesignSummary(
        type=design.type,
        points=len(design.points),
        trials=len(design.points) * len(study.seeds),
        replicates=len(study.seeds),
        contexts=len(study.space.contexts),
        reason=design.reason,
        automatic=study.design.type == "auto",
        opening=is_opening(study, design.type),
    )
    if summary.opening:
        separated, power = Aliases([], None), _no_power(study)
    else:
        separated = aliases(examined)
        power = _power(study, examined, *_noise_and_margin(study, trials, state.outcomes))
    return Plan(
        response=study.metric,
        design=summary,
        budget=_split(study, summary.trials),
        balance=balance(examined),
        aliases=separated,
        power=power,
        progress=_progress(account, state.outcomes),
        trials=trials,
    )


def _split(study: Study, design: int) -> Split:
    if study.budget is None:
        refine = None if study.refine else 0
        return Split(None, design, refine, refine if study.probe else 0, study.confirm_cost, 0)
    left = study.budget - design - study.confirm_cost
    refine = left - left % study.candidate_cost if study.refine else 0
    # A probe needs the winner beside it, so one candidate alone is no use.
    probes = min(study.most_probes, refine // study.candidate_cost)
    probe = probes * study.candidate_cost if probes > 1 else 0
    return Split(study.budget, design, refine, probe, study.confirm_cost, left - refine)


def _noise_and_margin(
    study: Study, trials: Sequence[Trial], outcomes: Mapping[str, Outcome]
) -> tuple[float | None, float | None]:
    results = study_results(study, [t for t in trials if t.stage == "design"], outcomes)
    if not results.succeeded.any():
        return None, study.margin
    from doe_ml.analysis.verdicts.verdicts import screen  # slow to import

    screening = screen(results)
    return screening.noise, study.margin or screening.margin or None


def _no_power(study: Study) -> Power:
    return Power(
        alpha=ALPHA,
        power=None,
        error_df=None,
        misfit_df=None,
        smallest_effect=Detectable(len(study.seeds), None, None),
        factors={},
        by_replicates=[],
        overlap=study.overlap,
        floor_in_sd=None,
        noise=None,
        margin=study.margin,
        replicates_needed=None,
    )


def _power(study: Study, design: Examined, noise: float | None, margin: float | None) -> Power:
    sensitivity, replicates = Sensitivity(design, study.overlap), len(study.seeds)

    def detectable(count: int, in_sd: float | None) -> Detectable:
        return Detectable(count, in_sd, None if in_sd is None or noise is None else in_sd * noise)

    # One re-split speaks only for itself, so it is not offered as a choice.
    shown = sorted({*SHOWN_REPLICATES, replicates, 2 if study.overlap else 1})
    needed = None
    if margin and noise is not None:
        needed = sensitivity.replicates_for(margin / noise) if noise else 1
    return Power(
        alpha=ALPHA,
        power=POWER,
        error_df=sensitivity.error_df(replicates),
        misfit_df=sensitivity.misfit_df(replicates) or None,
        smallest_effect=detectable(replicates, sensitivity.smallest(replicates)),
        factors={
            name: detectable(replicates, effect if isfinite(effect) else None)
            for name, effect in sensitivity.effects(replicates).items()
        },
        by_replicates=[detectable(count, sensitivity.smallest(count)) for count in shown],
        overlap=study.overlap,
        floor_in_sd=sensitivity.floor(),
        noise=noise,
        margin=margin,
        replicates_needed=needed,
    )


def _progress(account: Account, outcomes: Mapping[str, Outcome]) -> Progress:
    trials = account.trials
    ended = [outcomes[trial.id] for trial in trials if trial.id in outcomes]
    # A pilot that an edit has left outside the study still tells how long a trial takes.
    timed = [one.seconds for one in ended or outcomes.values() if one.seconds is not None]
    mean, pending = fmean(timed) if timed else None, len(trials) - len(ended)
    left = None if mean is None else mean * pending
    return Progress(len(ended), len(account.inherited), account.uncharged, pending, mean, left)
