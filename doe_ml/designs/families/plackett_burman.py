"""Plackett-Burman designs: orthogonal main effects in a multiple of four runs."""

from itertools import count

from doe_ml.designs.design import Design, option_error
from doe_ml.designs.families.paley import hadamard
from doe_ml.designs.families.two_level import table_columns, two_level_design
from doe_ml.study.study import Study

MOST_RUNS = 1024


def plackett_burman(study: Study) -> Design:
    columns = table_columns(study)
    asked = study.design.runs
    least = max(min(asked or 0, MOST_RUNS), len(columns) + 1)
    matrix = next(found for found in map(hadamard, count(least)) if found is not None)
    if asked and asked != len(matrix):
        raise option_error(
            study,
            "runs",
            f"there is no Plackett-Burman design of {len(columns)} factors in {asked:,} runs here. "
            f"It takes a multiple of 4 above the number of factors. Try {len(matrix):,}.",
        )
    reason = f"The Plackett-Burman design of {len(matrix):,} runs, for main effects alone."
    return two_level_design(study, columns, matrix[:, 1 : len(columns) + 1], reason)
