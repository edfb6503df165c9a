"""Where trials failed, and whether that depends on a factor."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import special

from doe_ml.analysis.checks.zones import find_zones
from doe_ml.analysis.predictor import Predictor
from doe_ml.linear.distributions import ALPHA
from doe_ml.results.candidates import Candidates
from doe_ml.results.results import Note, Results
from doe_ml.study.domains import Ints, Mask
from doe_ml.study.levels import spell, spell_settings
from doe_ml.study.space import Space, distinct_rows

MOST_GROUPS = 12  # a numeric factor with more levels is looked at in thirds
MOST_SHOWN = 3
ALWAYS, DEPENDS = "level_always_fails", "failures_depend_on_factor"

Cause: TypeAlias = tuple[str, str]  # the code of a note, and one factor's part of its text


def failure_notes(results: Results) -> list[Note]:
    failed = results.failed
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
    causes: dict[str, list[str]] = {}
    for code, cause in blamed:
        causes.setdefault(code, []).append(cause)
    notes = [Note("failed_trials", text)]
    if levels := causes.get(ALWAYS):
        text = f"Every trial with {' or '.join(levels)} failed, so nothing is known of the response"
        notes.append(Note(ALWAYS, f"{text} there."))
    if factors := causes.get(DEPENDS):
        text = f"Failures depend on {'; and on '.join(factors)}."
        notes.append(Note(DEPENDS, f"{text} The figures cover only those that ran."))
    return notes


def _blamed_in_a_search(results: Results) -> Iterator[Cause]:
    """A search varies its factors together, so only a context can be tested by itself."""
    space = results.space
    if space.context_names:
        yield from (
            n for name, n in failures_by_factor(results).items() if name in space.context_names
        )
    tried = Predictor(results).tried
    for zone in find_zones(tried.coded, tried.failed >= 1, space.choices):
        if zone.listed:
            yield ALWAYS, str(zone)
        else:
            yield DEPENDS, f"{zone.factor.name}: every trial at {zone} failed or diverged"


def failures_by_factor(results: Results) -> dict[str, Cause]:
    """The factors that failures depend on, or that have a level at which nothing succeeded."""
    causes: dict[str, Cause] = {}
    if not results.failed.any():
        return causes
    for column, factor in enumerate(results.space.factors):
        present = ~np.isnan(results.coded[:, column])
        failed = results.failed[present]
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
            causes[factor.name] = ALWAYS, " or ".join(names[at] for at in np.flatnonzero(always))
        elif _excess_p(trials, failures, failed) * len(results.space.factors) < ALPHA:
            text = (
                f"{factor.name}: {failures[worst]} of {trials[worst]} trials "
                f"with {names[worst]} failed, against {failed.sum() - failures[worst]} of the "
                f"other {len(failed) - trials[worst]}"
            )
            causes[factor.name] = DEPENDS, text
    return causes


def failure_causes(tried: Candidates, space: Space) -> set[str]:
    """The factors with an end or a level at which everything failed, more often than by chance."""
    return {zone.factor.name for zone in find_zones(tried.coded, tried.failed >= 1, space)}


def _excess_p(trials: Ints, failures: Ints, failed: Mask) -> float:
    """The chance that some level collects so many of the failures, were they spread at random."""
    tails = special.bdtrc(failures - 1, int(failed.sum()), trials / len(failed))
    return float(tails.min()) * len(trials)
