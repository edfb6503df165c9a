"""What pruned trials show of the factors, and what they leave unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from doe_ml.analysis.checks.zones import Zone, find_zones
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.designs.region import Region
from doe_ml.results.results import Note, Results

PRUNED = "trials are pruned at some of its levels"
MOST = 0.8  # of the pruned candidates lie in a zone that is their cause


def pruning_notes(results: Results) -> Iterator[Note]:
    if not (count := int(results.pruned.sum())):
        return
    cause = ""
    if zone := _cause(Predictor(results)):
        where = zone if zone.listed else f"{zone.factor.name} at {zone}"
        cause = f", among them every one with {where}"
    yield Note(
        "pruned_trials",
        f"{count:,} of {len(results.response):,} trials were stopped early{cause}. They count "
        "against their settings, but have no final score and cannot be the best. Settings that "
        "start slowly may do better than they seem.",
    )


def with_pruning(verdicts: Sequence[Verdict], near: NearBest) -> list[Verdict]:
    """Call the cause of the pruning active, and give no interval to a loss that was never seen."""
    predictor = near.predictor
    if not predictor.results.pruned.any():
        return list(verdicts)
    tried, region = predictor.tried, Region(predictor.results.space.choices)
    cause = zone.factor.name if (zone := _cause(predictor)) else None
    largest = max((found.penalty.estimate for found in verdicts if found.penalty), default=0.0)

    def was_never_seen(found: Verdict) -> bool:
        one, penalty = near.traces.get(found.name), found.penalty
        if not one or not penalty or penalty.high is None or found.verdict != "active":
            return False
        return bool(tried.pruned[region.distances(one.points[[one.worst]], tried.coded).argmin()])

    def judged(found: Verdict) -> Verdict:
        one, penalty = near.traces.get(found.name), found.penalty
        if found.name == cause:
            penalty = one.failure_penalty() if one and one.failing.any() else penalty
            # Pruned trials are worse than all that went on, so no other factor costs more.
            penalty = penalty and replace(penalty, estimate=max(penalty.estimate, largest))
        elif not was_never_seen(found):
            return found
        penalty = penalty and replace(penalty, low=0.0, high=None)
        return replace(found, verdict="active", penalty=penalty, reason=PRUNED)

    return sorted(map(judged, verdicts), key=lambda found: found.name != cause)


def _cause(predictor: Predictor) -> Zone | None:
    """The one zone that explains most of the pruning.

    A tuner leaves its early, poor trials at the ends of idle factors too, so no lesser one counts.
    """
    tried = predictor.tried.take(predictor.tried.failed < 1)
    zone = next(find_zones(tried.coded, tried.pruned, predictor.results.space.choices), None)
    return zone if zone and zone.size >= MOST * tried.pruned.sum() else None
