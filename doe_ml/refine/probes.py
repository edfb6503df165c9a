"""Probes: the best settings with one factor moved, on fresh seeds, to settle what is still open."""

from collections.abc import Sequence

import numpy as np

from doe_ml.analysis.effects.penalties import Trace, in_line
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.winner.winner import Arm, settings_of
from doe_ml.results.repeats import ignores_seed
from doe_ml.results.rounds import ProbeRound
from doe_ml.study.domains import Floats, Mask, Range
from doe_ml.study.levels import identity

MOST_PER_FACTOR = 8
BETTER = 0.9  # the chance with which a probe must beat the winner, to be taken up
# What a probe is for, the most urgent first: an open factor's first move, its further ones, an
# active factor's penalty, and averaging out the noise.
FIRST, FURTHER, PENALTY, NOISE = range(4)


def probes_wanted(arm: Arm) -> int:
    """The winner again, and each of its factors at both ends or at every other level."""
    factors = [arm.region.space.factors[column] for column in arm.region.free]
    present = ~np.isnan(arm.winner[0, arm.region.free]) if arm.tried.worked.any() else ()
    others = [len(factor.domain.grid()) - 1 for factor in factors]
    moves = [min(n, 2) if factor.numeric else n for factor, n in zip(factors, others, strict=True)]
    return 1 + sum(count for count, exists in zip(moves, present, strict=False) if exists)


def next_probes(near: NearBest, rounds: Sequence[ProbeRound], room: int) -> ProbeRound | None:
    """At most `room` candidates, with one probe for each of the factors that need it most."""
    results = near.predictor.results
    probed = results.space.choices.encode([point for one in rounds for point in one.points])
    needs = [need for one in near.traces.values() if (need := _need(near, one, probed))]
    if not needs:
        return None
    needs.sort(key=lambda need: need[:2])
    coded = np.vstack([point for rank, _, point in needs if rank == needs[0][0]])
    region = near.predictor.arm_of(near.winner).region
    winner, *points = settings_of(np.vstack([near.winner, region.runnable(coded)]), results)

    # If the most urgent point has run on the current seeds, all get new ones, the winner too.
    repeat = rounds[-1].repeat if rounds else 0
    ran = {identity(point) for one in rounds if one.repeat == repeat for point in one.points}
    if not points:
        return None
    fresh = [point for point in points if identity(point) not in ran]
    if identity(points[0]) in ran and (room > 1 or not fresh) and not ignores_seed(results):
        repeat, ran = repeat + 1, set()
    else:
        points = fresh
    reference = [winner] if identity(winner) not in ran else []
    points = points[: max(room - len(reference), 0)]
    return ProbeRound((*reference, *points), repeat=repeat) if points else None


def better_probe(near: NearBest, searched: Arm, tolerance: float) -> Floats | None:
    """The probe that beats the winner by most, if one clearly does and the search lacks it."""
    if near.predictor.results.aggregate == "rank":
        return None  # the traces are of the mean, which does not decide such a study
    tried, best, found = near.predictor.tried, tolerance, None
    sound = tried.coded[(tried.failed == 0) & (tried.shortfall == 0)]
    for one in near.traces.values():
        new = _among(one.points, sound) & ~_among(one.points, searched.tried.coded)
        gains = np.where(new & (np.quantile(one.draws, BETTER, axis=0) < 0), -one.loss, 0)
        if gains.max() > best:
            best, found = gains.max(), tried.coded[[tried.nearest(one.points[gains.argmax()])]]
    return found


def _need(near: NearBest, one: Trace, probed: Floats) -> tuple[int, float, Floats] | None:
    """How urgent a probe of this factor is, by rank and then by size, and where it goes."""
    verdict, upper = near.verdicts[one.factor.name], np.quantile(np.abs(one.draws), 0.9, axis=0)
    upper[one.centre] = -np.inf
    ran = _among(one.points, probed)
    ran[one.centre] = False
    untested = [place for place in one.untested.tolist() if not ran[place]]
    moves = probed[in_line(probed, near.winner, [one.column, *one.nested]), one.column]
    count = int(np.sum(np.abs(moves - one.levels[one.centre]) > 1e-9))
    if count >= MOST_PER_FACTOR:
        return None
    if verdict.verdict != "active" and untested:
        rank, place = FURTHER if count else FIRST, max(untested, key=lambda place: upper[place])
    elif verdict.verdict == "active":
        # Its verdict is settled, but not its penalty or its gain while no trial has measured them.
        measured = _among(one.points, near.predictor.tried.coded)
        wanted = [None if count else int(upper.argmax()), one.baseline]
        if not (open_places := [p for p in wanted if p is not None and not measured[p]]):
            return None
        rank, place = PENALTY, open_places[0]
    elif verdict.verdict == "undecided":
        # Another value of a range needs no new seeds, and so no new run of the winner.
        ranged = isinstance(one.factor.domain, Range) and len(upper) > 2 * MOST_PER_FACTOR
        place = int(np.where(ran & ranged, -np.inf, upper).argmax())
        # A clear loss that one run alone has shown needs only a second.
        rank = FURTHER if count < 3 and one.limits(one.worst)[0] > 0 else NOISE
    else:
        return None
    return rank, -float(upper[place]), one.points[[place]]


def _among(points: Floats, known: Floats) -> Mask:
    """Which points are in `known`, but for the rounding of their settings."""
    apart = np.any(np.abs(points[:, None] - known) > 2e-3, axis=2)
    return np.asarray(~np.all(apart, axis=1))
