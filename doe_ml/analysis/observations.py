"""The search's candidates and the probes, which ran on other seeds, as one set of observations."""

from dataclasses import replace

import numpy as np

from doe_ml.results.candidates import Candidates
from doe_ml.study.space import distinct_rows
from doe_ml.surrogate.likelihood import Observations

STRAY = 8  # a run is a stray if it lies so many times further off than its repeat


def observations(tables: list[Candidates]) -> Observations | None:
    """Join the search's table to those of each set of probes. None if no score differs."""
    search, *probes = tables
    blocks = [search, *filter(None, (_in_line(search, table) for table in probes))]
    scores, trials = (
        np.concatenate([getattr(b, name) for b in blocks]) for name in ("score", "trials")
    )
    if not len(scores) or not np.ptp(scores):
        return None
    seen = replace(
        Observations.of(np.vstack([table.coded for table in blocks]), scores),
        errors=np.median(trials) / trials,
        block=np.repeat(np.arange(len(blocks)), [len(table.score) for table in blocks]),
    )
    # A run that went wrong by chance is known by a repeat that did not.
    point = distinct_rows(seen.coded.round(9))[1]
    least = np.full(point.max() + 1, np.inf)
    np.minimum.at(least, point, seen.gaps)
    kept = seen.take(np.flatnonzero(seen.gaps <= STRAY * (least[point] + 1)))
    return kept if np.ptp(kept.gaps) else None


def _in_line(search: Candidates, probes: Candidates) -> Candidates | None:
    """Shift the probes so that their run of the winner agrees with the search's.

    The fit finds the shift for itself, but the warp needs the scores roughly in line.
    """
    first, kind = distinct_rows(np.vstack([search.coded, probes.coded]).round(9))
    twin = first[kind[len(search.score) :]]
    shared = np.flatnonzero(twin < len(search.score))
    if not len(shared) or len(probes.score) < 2:
        return None
    reference = shared[np.argmax(search.score[twin[shared]])]
    wanted, own = search.score[twin[reference]], probes.score[reference]
    others = np.delete(np.arange(len(probes.score)), reference)
    best = probes.score[others].max()
    if wanted - own > STRAY * max(abs(wanted - best), wanted - np.median(search.score)):
        return probes.take(others)  # that run is a stray, as the others are in line already
    return replace(probes, score=probes.score + wanted - own)
