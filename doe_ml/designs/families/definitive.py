"""Definitive screening designs (Jones and Nachtsheim 2011), from conference matrices.

The construction is that of Xiao, Lin and Bai (2012), and two-level factors join it as in Jones
and Nachtsheim (2013). Every run has its mirror image, which is what keeps the main effects clear
of all second-order terms.
"""

from itertools import count

import numpy as np

from doe_ml.designs.design import Design, option_error
from doe_ml.designs.families.paley import conference
from doe_ml.designs.families.two_level import has_centre, laid_out, table_columns, textbook_design
from doe_ml.designs.optimal.lattice import distinct
from doe_ml.study.domains import Floats, Mask
from doe_ml.study.study import Study

MOST_ORDER = 512
SIGN_TRIES = 100


def definitive(study: Study) -> Design:
    space, asked = study.space.choices, study.design.runs
    columns = table_columns(study)
    two_level = np.array([not has_centre(space.factors[column]) for column in columns])
    centres = 2 if two_level.any() else 1
    least = max(min(((asked or 0) - centres + 1) // 2, MOST_ORDER), len(columns))
    matrix = next(found for found in map(conference, count(least)) if found is not None)
    if asked and asked != (runs := 2 * len(matrix) + centres):
        raise option_error(
            study,
            "runs",
            f"there is no definitive screening design of these {len(columns)} factors in "
            f"{asked:,} runs. Try {runs:,}.",
        )
    half = np.vstack([matrix[:, : len(columns)], np.zeros(len(columns))])
    half = _without_centres(half, two_level)
    table = np.vstack([half, -half])[: 2 * len(matrix) + centres]
    reason = (
        "A definitive screening design: pairs of mirrored runs, which keep main effects clear of "
        "curvature and interactions. Only a few runs are at each factor's centre, so curvature "
        "must be strong to show."
    )
    return textbook_design(
        study, laid_out(space, columns, table if asked else distinct(table)), reason
    )


def _without_centres(half: Floats, two_level: Mask) -> Floats:
    """Move the zeros of two-level factors to the ends that leave the columns nearest orthogonal."""
    zeros = (half == 0) & two_level
    rng = np.random.default_rng(0)
    tries = (
        np.where(zeros, rng.choice([-1.0, 1.0], half.shape), half)
        for _ in range(SIGN_TRIES if zeros.any() else 1)
    )
    return max(tries, key=lambda tried: round(np.linalg.slogdet(tried.T @ tried)[1], 6))
