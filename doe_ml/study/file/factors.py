"""The `factors` section of a study, checked and turned into `Factor` values."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import Any

from doe_ml.errors import StudyError, suggestion
from doe_ml.study.domains import Categories, Domain, Ordered, Range, looks_logarithmic
from doe_ml.study.file.schema import DomainSection, FactorSection
from doe_ml.study.file.source import Location, Source
from doe_ml.study.levels import Level, identity, is_number, spell
from doe_ml.study.space import Condition, Factor, Role

# The columns that `doe export` writes before the factors.
RESERVED_NAMES = ("trial", "stage", "replicate", "seed", "status")
MAX_LISTED_RANGE = 100  # an integer range that must list its levels may have this many
MAX_MAGNITUDE = 1e150  # beyond this, squares overflow


def build_factors(sections: Mapping[str, FactorSection], source: Source) -> tuple[Factor, ...]:
    """The factors in the file's order, except that a parent comes before its children."""
    cases = {name: _cases(name, section, source) for name, section in sections.items()}
    parents = {
        name: list(dict.fromkeys(parent for _, case in found for parent in case.when))
        for name, found in cases.items()
    }
    _check_parents(parents, source)
    built: dict[str, list[Factor]] = {}

    def build(name: str) -> None:
        if name in built:
            return
        for parent in parents[name]:
            build(parent)
        role: Role = sections[name].role or ("context" if name == "dataset" else "tune")
        listed = role != "tune" or any(name in named for named in parents.values())
        factors = []
        for location, case in cases[name]:
            try:
                domain = _as_list(_domain(case)) if listed else _domain(case)
                when = tuple(_condition(built[p], wanted, role) for p, wanted in case.when.items())
            except ValueError as problem:
                raise source.error(location, f"factor {name} {problem}") from None
            factors.append(Factor(name, domain, when, role))
        _check_cases(factors, built, source)
        built[name] = factors

    for name in sections:
        build(name)
    return tuple(factor for factors in built.values() for factor in factors)


def find_level(domain: Domain, wanted: Any) -> Level:
    """The level that a user means: 1 finds 1.0, but never true. Raises ValueError if none."""
    if isinstance(domain, Range):
        if is_number(wanted) and abs(wanted) < MAX_MAGNITUDE:
            level = int(wanted) if domain.integer else float(wanted)
            if level == wanted and domain.holds(level):
                return level
        kind = "whole numbers" if domain.integer else "numbers"
        raise ValueError(f"It takes {kind} from {spell(domain.low)} to {spell(domain.high)}.")
    if domain.holds(wanted):
        return wanted
    for level in domain.levels:
        if is_number(level) and is_number(wanted) and level == wanted:
            return level
    raise ValueError(suggestion(spell(wanted), map(spell, domain.levels)))


def _cases(
    name: str, section: FactorSection, source: Source
) -> list[tuple[Location, DomainSection]]:
    here = ("factors", name)
    if name in RESERVED_NAMES:
        advice = "List seeds under the key `seeds`." if name == "seed" else "Give it another name."
        raise source.error(
            here, f"a factor cannot be named {name}, as each trial has one. {advice}"
        )
    if section.cases is None:
        return [(here, section)]
    # What stands beside `cases` holds for each of them.
    shared = section.model_dump(exclude_unset=True, exclude={"role", "cases", "when"})
    return [
        (
            (*here, "cases", index),
            DomainSection.model_validate(
                shared | case.model_dump(exclude_unset=True) | {"when": section.when | case.when}
            ),
        )
        for index, case in enumerate(section.cases)
    ]


def _check_parents(parents: Mapping[str, list[str]], source: Source) -> None:
    for name, named in parents.items():
        for parent in named:
            if parent not in parents:
                raise source.error(
                    ("factors", name, "when"),
                    f"factor {name} depends on {parent}, which is not a factor. "
                    + suggestion(parent, parents),
                )
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise source.error(
            ("factors", cycle[0], "when"),
            f"the `when` conditions form a cycle: {' -> '.join(cycle)}. Remove one of them.",
        ) from None


def _domain(case: DomainSection) -> Domain:
    if case.levels is not None:
        if case.low is not None or case.high is not None:
            raise ValueError("has both levels and a range. Keep one.")
        return _listed(case.levels, case)
    if case.low is None or case.high is None:
        raise ValueError("needs levels, or both low and high.")
    low, high = case.low, case.high
    if low >= high:
        advice = "Put a constant under `fixed`." if low == high else "Swap them."
        raise ValueError(f"needs low below high (got {low:g} and {high:g}). {advice}")
    if max(-low, high) > (2**53 if case.integer else MAX_MAGNITUDE):
        raise ValueError(f"has a range too large to compute with (got {low:g} to {high:g}).")
    if case.log and low <= 0:
        example = 1 if case.integer else high / 1e4 if high > 0 else 1e-5
        raise ValueError(f"has a log scale, so low must be above 0 (got {low:g}). Try {example:g}.")
    if case.categorical:
        raise ValueError("is a range, so it cannot be categorical. List its levels.")
    if case.integer and not (low.is_integer() and high.is_integer()):
        raise ValueError(f"is an integer, so its ends must be whole (got {low:g} and {high:g}).")
    if case.integer:
        return Range(int(low), int(high), bool(case.log), integer=True)
    return Range(low, high, bool(case.log))


def _listed(levels: list[Level], case: DomainSection) -> Domain:
    seen = set()
    for level in levels:
        if identity(level) in seen:
            raise ValueError(f"lists {spell(level)} twice. For repeats, set `replicates`.")
        seen.add(identity(level))
    numbers = all(is_number(level) and abs(level) < MAX_MAGNITUDE for level in levels)
    if case.log and not (numbers and min(levels) > 0):
        raise ValueError("has a log scale, so every level must be a number above 0.")
    if case.integer and not all(type(level) is int for level in levels):
        raise ValueError("is an integer, so every level must be a whole number.")
    # 1 and 1.0 can mean different things, as for max_features, and then have no order.
    if not numbers or case.categorical or not 1 < len(set(map(float, levels))) == len(levels):
        return Categories(tuple(levels))
    log = looks_logarithmic(levels) if case.log is None else case.log
    return Ordered(tuple(sorted(levels)), log)


def _as_list(domain: Domain) -> Domain:
    if not isinstance(domain, Range):
        return domain
    if not domain.integer or domain.high - domain.low >= MAX_LISTED_RANGE:
        raise ValueError(
            "must list its levels, as it is a context, is compared, or is named in a `when`."
        )
    return Ordered(tuple(range(int(domain.low), int(domain.high) + 1)), domain.log)


def _condition(cases: list[Factor], wanted: Any, role: Role) -> Condition:
    parent = cases[0]
    if len(cases) > 1:
        raise ValueError(
            f"cannot depend on {parent.name}, which has cases. Name that one's parent."
        )
    if role != "tune" and parent.role != role:
        raise ValueError(
            f"has the role {role}, so {parent.name} in its `when` needs that role too."
        )
    # A level may itself be a list, such as [64, 32].
    several = isinstance(wanted, list) and not parent.domain.holds(wanted)
    levels = {}
    for level in wanted if several else [wanted]:
        try:
            found = find_level(parent.domain, level)
        except ValueError as advice:
            raise ValueError(
                f"needs {parent.name} at {spell(level)}, which is not one of its levels. {advice}"
            ) from None
        levels[identity(found)] = found
    if not levels:
        raise ValueError(f"lists no level of {parent.name} in its `when`, so it would never exist.")
    return Condition(parent.name, tuple(levels.values()))


def _check_cases(cases: list[Factor], built: Mapping[str, list[Factor]], source: Source) -> None:
    def refuse(problem: str) -> StudyError:
        return source.error(("factors", cases[0].name), f"factor {cases[0].name} {problem}")

    if not all(_can_exist(case, built) for case in cases):
        raise refuse("has conditions that contradict each other, so it would never exist.")
    for a, b in combinations(cases, 2):
        if _can_exist(replace(a, when=a.when + b.when), built):
            raise refuse("has cases that overlap. Give each a `when` that excludes the others.")
    parents = [built[condition.parent][0] for case in cases for condition in case.when]
    if len(cases) > 1 and any(parent.role == "context" for parent in parents):
        raise refuse(
            "has cases by a context, so no one value could win. Give each case a name of its own."
        )


def _can_exist(factor: Factor, built: Mapping[str, list[Factor]]) -> bool:
    allowed: dict[str, set[str]] = {}
    waiting = list(factor.when)
    while waiting:
        condition = waiting.pop()
        levels = set(map(identity, condition.levels))
        if condition.parent not in allowed:
            waiting += built[condition.parent][0].when
        allowed[condition.parent] = allowed.get(condition.parent, levels) & levels
    return all(allowed.values())
