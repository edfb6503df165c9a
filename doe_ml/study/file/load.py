"""From a study file, or a mapping with the same keys, to a checked `Study`."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from doe_ml.errors import StudyError, suggestion
from doe_ml.study.constraints import parse_constraint
from doe_ml.study.file.factors import build_factors, find_level
from doe_ml.study.file.schema import RefineSection, StudyFile
from doe_ml.study.file.source import Location, Source, json_copy, read_source
from doe_ml.study.file.validation import validate
from doe_ml.study.levels import Settings, spell
from doe_ml.study.requirements import Requirement, parse_requirement
from doe_ml.study.space import MAX_TRIALS, Space
from doe_ml.study.study import Study
from doe_ml.study.trials import derive_seed

DEFAULT_CONFIRM = 5


def load_study(given: str | PathLike[str] | Mapping[str, Any]) -> Study:
    """Read and check a study. Raises `StudyError`, with the line where there is a file."""
    if isinstance(given, Mapping):
        data, source = json_copy(given, Source()), Source()
    else:
        data, source = read_source(Path(given))

    def refuse(faults: list[tuple[Location, str]]) -> StudyError:
        return StudyError("\n".join(f"{source.where(at)}: {text}" for at, text in faults))

    file = validate(StudyFile, data, refuse)
    space = _space(file, source)
    metric = _metric(file, space, source)
    refine = _refine(file, space, source)
    if file.probe and not refine:
        raise source.error(("probe",), "probes follow refinement. Add `refine: true`, or drop it.")
    compares = any(factor.role == "compare" for factor in space.factors)
    default_confirm = DEFAULT_CONFIRM if refine or compares else 0
    if file.runner is not None and not isinstance(file.runner.get("type"), str):
        raise source.error(("runner",), "the runner needs a type: function, command or sklearn.")
    return Study(
        source=source,
        space=space,
        metric=metric,
        maximize=file.maximize is not None,
        runner=file.runner,
        baseline=_baseline(file.baseline, space, source),
        fixed=file.fixed,
        design=file.design,
        seeds=_seeds(file, source),
        budget=file.budget,
        refine=refine,
        probe=refine is not None and file.probe is not False,
        confirm=default_confirm if file.confirm is None else file.confirm,
        margin=file.margin,
        timeout=file.timeout,
        seed=file.seed,
        overlap=file.test_fraction and file.test_fraction / (1 - file.test_fraction),
        aggregate=file.aggregate,
        require=_requirements(file, source),
        cluster=file.cluster,
    )


def _metric(file: StudyFile, space: Space, source: Source) -> str:
    metric = file.maximize or file.minimize
    if metric is None:
        raise source.error(
            (), "the study has no objective. Add `maximize: NAME` or `minimize: NAME`."
        )
    if file.maximize and file.minimize:
        raise source.error(("minimize",), "a study has one objective. Keep maximize or minimize.")
    if metric in space.names:
        key = "maximize" if file.maximize else "minimize"
        raise source.error((key,), f"{metric} is a factor. Name a metric that a trial reports.")
    return metric


def _space(file: StudyFile, source: Source) -> Space:
    factors = build_factors(file.factors, source)
    for name in file.fixed:
        if name in file.factors:
            raise source.error(("fixed", name), f"{name} is both fixed and a factor. Keep one.")
    known = [*file.factors, *file.fixed]
    constraints = tuple(
        replace(
            parse_constraint(text, known, source.where(("constraints", index))), given=(file.fixed,)
        )
        for index, text in enumerate(file.constraints)
    )
    space = Space(factors, constraints)
    if constraints and not _has_legal_point(space):
        raise source.error(
            ("constraints",), "the constraints leave no settings to try. Loosen or remove one."
        )
    return space


def _has_legal_point(space: Space) -> bool:
    """Search the inside of the space, then its corners and centres, where narrow rules hold."""
    rng = np.random.default_rng(0)
    for draws in (200, 20_000):
        inside = rng.random((draws, len(space.factors)))
        edges = np.where(rng.random(inside.shape) < 0.8, np.round(2 * inside) / 2, inside)
        if space.legal(space.from_unit(np.vstack([inside, edges]))).any():
            return True
    return False


def _baseline(given: Settings, space: Space, source: Source) -> Settings:
    for name in given:
        if name not in space.names:
            raise source.error(
                ("baseline", name),
                f"the baseline sets {name}, which is not a factor. {suggestion(name, space.names)}",
            )
    baseline: dict[str, Any] = {}
    for name in filter(given.__contains__, space.names):
        # A value for another branch is kept: one factor at a time starts from it there.
        cases = [factor for factor in space.existing(baseline) if factor.name == name]
        advice = ""
        for factor in cases or [space.factors[column] for column in space.columns(name)]:
            try:
                baseline[name] = find_level(factor.domain, given[name])
            except ValueError as problem:
                advice = str(problem)
        if name not in baseline:
            raise source.error(
                ("baseline", name),
                f"the baseline sets {name} to {spell(given[name])}, outside that factor. {advice}",
            )
    own = {f.name: baseline[f.name] for f in space.existing(baseline) if f.name in baseline}
    for constraint in space.constraints:
        if not constraint.allows([own])[0]:
            raise source.error(
                ("baseline",), f'the baseline breaks the constraint "{constraint.text}".'
            )
    return baseline


def _requirements(file: StudyFile, source: Source) -> tuple[Requirement, ...]:
    found: list[Requirement] = []
    for index, text in enumerate(file.require):
        try:
            found += parse_requirement(text)
        except ValueError as problem:
            raise source.error(("require", index), str(problem)) from None
        if (name := found[-1].metric) in file.factors:
            message = f"{name} is a factor, not a metric. Put that rule under `constraints`."
            raise source.error(("require", index), message)
    return tuple(found)


def _seeds(file: StudyFile, source: Source) -> tuple[int, ...]:
    if file.seeds is None:
        seeds: dict[int, None] = {}
        for index in range(2 * MAX_TRIALS):  # two of a million drawn seeds are likely to be equal
            if len(seeds) == (file.replicates or 1):
                break
            seeds[derive_seed(file.seed, "replicate", index)] = None
        return tuple(seeds)
    if len(set(file.seeds)) < len(file.seeds):
        raise source.error(("seeds",), "a seed is listed twice. Each replicate needs its own.")
    if file.replicates not in (None, len(file.seeds)):
        raise source.error(
            ("replicates",),
            f"replicates is {file.replicates}, but {len(file.seeds)} seeds are listed. Keep one.",
        )
    return tuple(file.seeds)


def _refine(file: StudyFile, space: Space, source: Source) -> RefineSection | None:
    tuned = [factor for factor in space.factors if factor.role == "tune"]
    if "refine" not in file.model_fields_set:
        wanted = file.budget is not None and any(factor.numeric for factor in tuned)
        return RefineSection() if wanted else None
    if file.refine and not tuned:
        raise source.error(("refine",), "no factor has the role tune, so there is none to refine.")
    return file.refine
