"""What the textbook families share: a table of -1, 0 and 1, laid onto a study's factors."""

from collections.abc import Sequence

import numpy as np

from doe_ml.designs.design import Design, counted, crossed, listed
from doe_ml.errors import StudyError
from doe_ml.study.domains import Floats, Range
from doe_ml.study.space import Factor, Space, distinct_rows
from doe_ml.study.study import Study


def has_centre(factor: Factor) -> bool:
    """Whether a factor is a number with some value between its ends."""
    return factor.numeric and len(factor.domain.grid()) > 2


def table_columns(study: Study) -> list[int]:
    """List the factors that vary, refusing all but numbers and two-level categories."""
    space = study.space.choices
    for factor in space.factors:
        if factor.when:
            raise unsuited(study, f"{factor.name} exists only in some branches")
        if not factor.numeric and (count := len(factor.domain.grid())) > 2:
            raise unsuited(study, f"{factor.name} has {count} unordered levels, not two")
    columns = [c for c, factor in enumerate(space.factors) if len(factor.domain.grid()) > 1]
    if not columns:
        raise unsuited(study, "it has no factor to vary", instead="factorial")
    return columns


def laid_out(space: Space, columns: Sequence[int], table: Floats) -> Floats:
    """Turn a table's rows into coded points. A two-level category has its first level at -1."""
    coded = np.zeros((len(table), len(space.factors)))
    for column, values in zip(columns, table.T, strict=True):
        domain = space.factors[column].domain
        coded[:, column] = values if space.factors[column].numeric else values > 0
        if has_centre(space.factors[column]):
            # Rounding to a whole or listed value must not take an inner level out to an end.
            low, high = domain.grid()[[1, -2]]
            snapped = domain.snap(values)
            lost = (np.abs(values) < 1) & (np.abs(snapped) >= 1)
            coded[:, column] = np.where(lost, np.clip(snapped, low, high), snapped)
    return coded


def two_level_design(study: Study, columns: Sequence[int], table: Floats, reason: str) -> Design:
    space = study.space.choices
    if inner := [space.factors[c] for c in columns if has_centre(space.factors[c])]:
        what = "ranges" if all(isinstance(f.domain, Range) for f in inner) else "values"
        names = listed([factor.name for factor in inner])
        reason += f" It takes only the ends of the {what} of {names}."
    return textbook_design(study, laid_out(space, columns, table), reason)


def textbook_design(study: Study, coded: Floats, reason: str) -> Design:
    """Make a design of all these points, or refuse: it cannot lose any to a constraint."""
    space = study.space.choices
    if illegal := int((~space.legal(coded)).sum()):
        total = counted(len(coded), "point")
        raise unsuited(study, f"the constraints rule out {illegal:,} of its {total}")
    if repeats := len(coded) - len(distinct_rows(coded)[0]):
        reason += f" So few factors leave it {counted(repeats, 'repeated point')}."
    return crossed(study, study.design.type, space.decode(coded), reason)


def unsuited(study: Study, cause: str, instead: str = "optimal") -> StudyError:
    """Make the error that says why a design type does not suit the study."""
    return study.error(
        "design",
        f"a {study.design.type} design does not suit this study: {cause}. "
        f"Use `design: {instead}`, which does.",
    )
