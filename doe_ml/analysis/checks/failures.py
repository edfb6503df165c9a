"""Where trials failed, and whether that depends on a factor."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from doe_ml.analysis.predictor import Predictor
from doe_ml.linear.distributions import ALPHA
from doe_ml.results.candidates import Candidates
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.levels import spell, spell_settings
from doe_ml.study.space import Factor, Space, distinct_rows

MOST_GROUPS = 12  # a numeric factor with more levels is looked at in thirds
MOST_SHOWN = 3


def failure_notes(results: Results) -> list[Note]:
    failed = ~results.succeeded
    if not failed.any():
        return []
    if failed.all():
        text = f"All {len(failed)} trials failed, so there is nothing to analyse."
        return [Note("failed_trials", text)]
    first, _ = distinct_rows(results.coded[failed])
    places = results.space.decode(results.coded[failed][first[:MOST_SHOWN]])
    more = f"; and {len(first) - MOST_SHOWN} more" if len(first) > MOST_SHOWN else ""
    text = (
        f"{failed.sum()} of {len(failed)} trials failed or gave no number, and the tests leave "
        f"them out. They were at {'; '.join(map(spell_settings, places))}{more}."
    )
    adaptive = results.searched or results.observational
    blamed = _blamed_in_a_search(results) if adaptive else failures_by_factor(results).values()
    return [Note("failed_trials", text), *blamed]


def _blamed_in_a_search(results: Results) -> Iterator[Note]:
    """A search varies its factors together, so only a context can be tested by itself."""
    space = results.space
    if space.context_names:
        yield from (
            n for name, n in failures_by_factor(results).items() if name in space.context_names
        )
    for factor, working, failing in _failing_zones(Predictor(results).tried, space.choices):
        levels = [spell(factor.domain.level(x)) for x in np.unique(failing)]
        if not factor.numeric or len(levels) == 1:
            where = " or ".join(f"{factor.name}={level}" for level in levels)
            text = f"Every trial with {where} failed, so nothing is known of the response there."
            yield Note("level_always_fails", text)
        else:
            above = failing.min() > working.max()
            where = f"{levels[0]} or more" if above else f"{levels[-1]} or less"
            text = (
                f"Failures depend on {factor.name}: every trial at {where} failed or diverged. "
                "The figures cover only those that ran."
            )
            yield Note("failures_depend_on_factor", text)


def failures_by_factor(results: Results) -> dict[str, Note]:
    """The factors that failures depend on, or that have a level at which nothing succeeded."""
    notes: dict[str, Note] = {}
    if results.succeeded.all():
        return notes
    for column, factor in enumerate(results.space.factors):
        present = ~np.isnan(results.coded[:, column])
        failed = ~results.succeeded[present]
        levels, group = np.unique(results.coded[present, column], return_inverse=True)
        if failed.all() or not failed.any() or len(levels) < 2:
            continue
        names = [f"{factor.name}={spell(factor.domain.level(x))}" for x in levels[:MOST_GROUPS]]
        if factor.numeric and len(levels) > MOST_GROUPS:
            group = group * 3 // len(levels)
            names = [f"{part} values of {factor.name}" for part in ("low", "middle", "high")]
        elif len(levels) > MOST_GROUPS:
            names = [f"{factor.name}={spell(factor.domain.level(x))}" for x in levels]
        trials, failures = np.bincount(group), np.bincount(group[failed], minlength=len(names))
        worst = int(np.argmax(failures / trials))
        always = (failures == trials) & (trials >= (2 if factor.numeric else 1))
        if always.any():
            where = " or ".join(names[index] for index in np.flatnonzero(always))
            text = f"Every trial with {where} failed, so nothing is known of the response there."
            notes[factor.name] = Note("level_always_fails", text)
        elif _excess_p(trials, failures, failed) * len(results.space.factors) < ALPHA:
            text = (
                f"Failures depend on {factor.name}: {failures[worst]} of {trials[worst]} trials "
                f"with {names[worst]} failed, against {failed.sum() - failures[worst]} of the "
                f"other {len(failed) - trials[worst]}. The figures cover only those that ran."
            )
            notes[factor.name] = Note("failures_depend_on_factor", text)
    return notes


def failure_causes(tried: Candidates, space: Space) -> set[str]:
    """The factors with an end or a level at which everything failed, more often than by chance."""
    return {factor.name for factor, _, _ in _failing_zones(tried, space)}


def _failing_zones(tried: Candidates, space: Space) -> Iterator[tuple[Factor, Floats, Floats]]:
    """Each such factor, with its coded values that worked and those of the end that failed.

    A search varies its factors together, so the best explanation goes first, and takes its
    failures with it.
    """
    coded, failed = tried.coded, ~tried.worked
    while 0 < failed.sum() < len(failed):
        zones: list[tuple[int, Mask]] = []
        for column, values in enumerate(coded.T):
            working = values[~failed & ~np.isnan(values)]
            if not space.factors[column].numeric:
                zones.append((column, ~np.isin(values, working) & ~np.isnan(values)))
            elif len(working):
                zones += [(column, values < working.min()), (column, values > working.max())]
        column, zone = max(zones, key=lambda one: one[1].sum(), default=(0, failed[:0]))
        chance = math.comb(failed.sum(), zone.sum()) / math.comb(len(failed), zone.sum())
        if chance * max(len(zones), 1) > ALPHA / 2:
            break
        values = coded[:, column]
        yield space.factors[column], values[~failed & ~np.isnan(values)], values[zone]
        coded, failed = coded[~zone], failed[~zone]


def _excess_p(trials: Ints, failures: Ints, failed: Mask) -> float:
    """The chance that some level collects so many of the failures, were they spread at random."""
    tails = special.bdtrc(failures - 1, int(failed.sum()), trials / len(failed))
    return float(tails.min()) * len(trials)
