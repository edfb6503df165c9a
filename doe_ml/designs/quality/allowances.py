"""The rules of a factor's test that the analysis applies and a plan's power must foresee."""

from doe_ml.designs.quality.model_matrix import ERROR_DF

LEAST_ERROR_DF = 3
POOLING_P = 0.25  # the usual rule: pool lack of fit with pure error only above this p-value
# Nadeau and Bengio allow for shared test rows. A lucky sample also trains a better model, and
# with their factor alone real re-splits gave a false alarm in up to 9% of studies.
OVERLAP_ALLOWANCE = 1.5

# The parts of a factor's false-alarm allowance.
MAIN_WEIGHT, SQUARE_WEIGHT = 0.3, 0.15  # in the full model; the test of all its terms has the rest
SIDE_WEIGHT = 0.25  # for each test that needs no choice of terms
TERM_WEIGHTS = {"main": 0.4, "square": 0.3, "likely": 0.2, "unlikely": 0.07, "cube": 0.03}


def wanted_error_df(parameters: int) -> float:
    """Give the error df below which terms are selected, as tests of factors lack power."""
    return max(LEAST_ERROR_DF, min(ERROR_DF, parameters / 2))
