from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from doe_ml.analysis.analyze import analyze
from doe_ml.designs.build import build_design
from doe_ml.results.results import study_results
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome


@pytest.fixture(scope="session")
def planted():
    """Results of a study's design on a known response, with independent normal noise."""

    def results(response, noise=0.1, draw=0, **keys):
        study = load_study({"maximize": "y", "refine": False, **keys})
        trials = study.trials("design", build_design(study).points, Counter())
        done = {one.id: Outcome("done", {"y": response(**one.settings)}) for one in trials}
        clean = study_results(study, trials, done)
        errors = noise * np.random.default_rng(draw).normal(size=len(trials))
        return replace(clean, response=clean.response + errors)

    return results


@pytest.fixture(scope="session")
def verdicts():
    return lambda results: {one.name: one.verdict for one in analyze(results).factors}
