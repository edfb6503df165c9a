"""What pruned trials show of the factors, and what they leave unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from doe_ml.analysis.checks.zones import Zone, find_zones
from doe_ml.analysis.effects.penalties import Penalty
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.designs.region import Region
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.space import Space

PRUNED = "trials are pruned at some of its levels"
MOST = 0.8  # of the pruned, or fallen, candidates lie in a zone that is their cause
# Parts of the way from the best score to the worst. Where lengths are unknown, the shortest runs
# can seem to have fallen halfway, which would hide those that did fall.
FALLS = (0.5, 0.8)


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
    zone = _cause(predictor)
    cause, fall = (zone.factor.name, None) if zone else _cliff(predictor)
    others = (found.penalty for found in verdicts if found.name != cause)
    largest = max((penalty.estimate for penalty in others if penalty), default=0.0)

    def was_never_seen(found: Verdict) -> bool:
        one, penalty = near.traces.get(found.name), found.penalty
        if not one or not penalty or penalty.high is None or found.verdict != "active":
            return False
        return bool(tried.pruned[region.distances(one.points[[one.worst]], tried.coded).argmin()])

    def judged(found: Verdict) -> Verdict:
        one, penalty = near.traces.get(found.name), found.penalty
        if found.name == cause:
            penalty = one.failure_penalty() if one and one.failing.any() else penalty
            penalty = fall or penalty
            # Pruned trials are worse than all that went on, so no other factor costs more.
            penalty = penalty and replace(penalty, estimate=max(penalty.estimate, largest))
        elif not was_never_seen(found):
            return found
        penalty = penalty and replace(penalty, low=0.0, high=None)
        return replace(found, verdict="active", penalty=penalty, reason=PRUNED)

    return sorted(map(judged, verdicts), key=lambda found: found.name != cause)


def _cause(predictor: Predictor) -> Zone | None:
    tried = predictor.tried.take(predictor.tried.failed < 1)
    return _main_zone(tried.coded, tried.pruned, predictor.results.space.choices)


def _cliff(predictor: Predictor) -> tuple[str, Penalty] | tuple[None, None]:
    """The factor at whose end or level the scores collapse and trials are pruned, and the fall.

    A tuner leaves so few trials there that the surrogate may not need the factor to explain them.
    """
    tried = predictor.tried.take(predictor.tried.failed < 1)
    gaps = tried.score.max() - tried.score
    space = predictor.results.space.choices
    zones = (_main_zone(tried.coded, gaps > fall * gaps.max(), space) for fall in FALLS)
    zone = next(filter(None, zones), None)
    if (
        zone is None
        or not tried.pruned[rows := np.isin(tried.coded[:, zone.column], zone.values)].any()
    ):
        return None, None
    level = zone.factor.domain.level(zone.values[-1 if zone.above else 0])
    return zone.factor.name, Penalty(float(np.median(gaps[rows])), 0.0, None, level)


def _main_zone(coded: Floats, hit: Mask, space: Space) -> Zone | None:
    """The one zone that holds most of the points that were `hit`.

    A tuner leaves its early, poor trials at the ends of idle factors too, so no lesser one counts.
    """
    zone = next(find_zones(coded, hit, space), None)
    return zone if zone and zone.size >= MOST * hit.sum() else None
