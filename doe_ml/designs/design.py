"""A design as a value, and what it may cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from doe_ml.errors import StudyError, listing
from doe_ml.study.levels import Settings, identity
from doe_ml.study.space import MAX_TRIALS
from doe_ml.study.study import Study


@dataclass(frozen=True)
class Design:
    """A design's `points` are complete settings, in every context, before replicates."""

    type: str  # the family's name in a study file; never auto
    points: tuple[Settings, ...]
    reason: str  # what the plan is and why, in sentences


def crossed(study: Study, family: str, candidates: Sequence[Settings], reason: str) -> Design:
    """Make the design that runs each candidate in each context."""
    space = study.space
    if not candidates:
        advice = "Loosen them"
        if study.design.levels or family != "optimal":
            advice += ", or use `design: optimal` with no `levels`"
        raise study.error(
            "constraints",
            f"the constraints leave no point of the {family} design that is legal"
            f"{' in every context' if len(space.contexts) > 1 else ''}. {advice}.",
        )
    check_size(study, len(candidates))
    contexts = set(space.context_names)
    if any(rule.names & contexts for rule in space.constraints):
        reason += " Settings that a constraint forbids in one context are left out of them all."
    if not contexts:
        return Design(family, tuple(candidates), reason)
    if not any(condition.parent in contexts for f in space.factors for condition in f.when):
        return Design(family, tuple(space.cross(candidates)), reason)
    # Candidates that differ only in a factor which a context lacks are one point there.
    repeats: Counter[str] = Counter()
    points: dict[tuple[str, int], Settings] = {}
    for candidate in candidates:
        repeats[key := identity(candidate)] += 1
        points |= {(identity(point), repeats[key]): point for point in space.cross([candidate])}
    return Design(family, tuple(points.values()), reason)


def affordable(study: Study) -> int | None:
    """Count the candidates that the budget pays for, once confirmation is reserved."""
    if study.budget is None:
        return None
    return max(study.budget - study.confirm_cost, 0) // study.candidate_cost


def spendable(study: Study) -> int | None:
    """Count the candidates that a design may take: half, where refinement follows."""
    most = affordable(study)
    return None if most is None else max(most // 2 if study.refine else most, 2)


def option_error(study: Study, option: str, message: str) -> StudyError:
    """An error that points at an option of the `design` section."""
    return study.source.error(("design", option), message)


def check_size(study: Study, candidates: int) -> None:
    """Refuse a plan above the limit. Families call this before they build anything large."""
    if (trials := candidates * study.candidate_cost) > MAX_TRIALS:
        shown = f"{trials:,}" if trials < 10**15 else f"over 10^{len(str(trials)) - 1}"
        raise study.error(
            "design",
            f"the plan has {shown} trials, and the limit is {MAX_TRIALS:,}. "
            "Use fewer levels or replicates, or set a `budget` with `design: auto`.",
        )


def check_budget(study: Study, design: Design) -> None:
    """Refuse a design that, with its confirmation, costs more than the budget."""
    trials = len(design.points) * len(study.seeds)
    if study.budget is None or trials + study.confirm_cost <= study.budget:
        return
    cost = f"the {design.type} design takes {counted(trials, 'trial')}"
    savings = []
    if len(study.seeds) > 1:
        cost += f" ({len(design.points):,} points x {len(study.seeds):,} replicates)"
        savings.append("lower `replicates`")
    if study.confirm_cost:
        cost += f" and confirmation {study.confirm_cost:,}"
        savings.append("lower `confirm`")
    if study.design.type != "auto":
        savings.append("use `design: auto`, which fits the budget")
    raise study.error(
        "budget",
        f"the budget is {study.budget:,}, but {cost}. "
        + ", or ".join([f"Raise it to at least {trials + study.confirm_cost:,}", *savings])
        + ".",
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str], most: int = 6, joint: str = "and") -> str:
    return listing(words, joint, most)
