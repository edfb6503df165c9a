"""Parts of a study as plain data, for the digests that a store keeps.

A stored study must open whole in every later release, so each value is named here and none is
taken from a class's `repr`. Something new may be added only where a study makes use of it.
"""

from typing import Any

from doe_ml.study.domains import Domain, Ordered, Range
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study


def design_terms(study: Study) -> list[Any]:
    """What a design depends on, apart from the budget."""
    factors = [
        [one.name, one.role, _domain(one.domain), [[c.parent, c.levels] for c in one.when]]
        for one in study.space.factors
    ]
    rules = [
        [rule.text, {name: study.fixed[name] for name in rule.names & study.fixed.keys()}]
        for rule in study.space.constraints
    ]
    return [factors, rules, study.design.model_dump(exclude_defaults=True), study.seed]


def choice_terms(study: Study) -> list[Any]:
    """What the choice of a winner depends on, apart from the design and the results."""
    refine = study.refine and study.refine.model_dump(exclude_defaults=True)
    required = [rule.text for rule in study.require]
    unprobed = ["no probes"] if study.refine and not study.probe else []
    return [refine, study.budget, study.margin, study.aggregate, required, *unprobed]


def plan_terms(study: Study, fixed: Settings | None = None) -> list[Any]:
    """All that decides which trials make up a study."""
    fixed = study.keyless if fixed is None else fixed
    rest = [study.metric, study.maximize, study.baseline, fixed, study.seeds, study.confirm]
    return [design_terms(study), choice_terms(study), *rest]


def _domain(domain: Domain) -> list[Any]:
    if isinstance(domain, Range):
        return ["range", domain.low, domain.high, domain.log, domain.integer]
    if isinstance(domain, Ordered):
        return ["ordered", domain.levels, domain.log]
    return ["categories", domain.levels]
