"""A study's design stage on a made-up response, without running trials one by one."""

from collections import Counter
from dataclasses import replace

import numpy as np

from doe_ml.designs.build import build_design
from doe_ml.results.results import study_results
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome

RANGE = {"low": -1, "high": 1}


def ranges(count):
    return {f"x{index}": RANGE for index in range(count)}


def designed(**keys):
    """The results of a study's design, with every response still to be filled in."""
    study = load_study({"maximize": "y", "refine": False, **keys})
    trials = study.trials("design", build_design(study).points, Counter())
    return study_results(study, trials, {trial.id: Outcome("done", {"y": 0.0}) for trial in trials})


def with_response(results, response, **changes):
    return replace(results, response=np.asarray(response, dtype=float), **changes)


def rate(hits):
    """A percentage with its standard error."""
    share = np.mean(hits)
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / len(hits)):.1f}"
