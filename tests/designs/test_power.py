from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from doe_ml.analysis.verdicts.verdicts import screen
from doe_ml.designs.quality.model_matrix import examine
from doe_ml.designs.quality.power import Sensitivity
from doe_ml.planning import plan
from doe_ml.results.results import study_results
from doe_ml.study.trials import Outcome

SWITCHES = {name: [0, 1] for name in "abc"}


@pytest.fixture
def sensitivity_of(study_of, coded_of):
    def build(factors, overlap=None, **keys):
        return Sensitivity(examine(study_of(factors).space, coded_of(factors, **keys)), overlap)

    return build


def test_two_levels_match_the_paired_t_test(sensitivity_of):
    from statsmodels.stats.power import TTestPower

    effect = sensitivity_of({"a": ["x", "y"]}).smallest(10)
    assert TTestPower().power(effect / np.sqrt(2), nobs=10, alpha=0.05) == pytest.approx(
        0.8, abs=0.015
    )


@pytest.mark.parametrize(
    ("count", "keys"),
    [
        (6, {"design": "definitive"}),
        (3, {"replicates": 2}),
        (4, {"design": "ofat", "replicates": 4}),
    ],
)
def test_the_analysis_finds_the_stated_effect_four_times_in_five(study_of, count, keys):
    study = study_of(count, **keys)
    planned, rng = plan(study), np.random.default_rng(0)
    done = {trial.id: Outcome("done", {study.metric: 0.0}) for trial in planned.trials}
    layout = study_results(study, planned.trials, done)
    mean = planned.power.factors[study.space.names[0]].in_sd / 2 * layout.coded[:, 0]
    found = [
        screen(replace(layout, response=mean + rng.normal(size=len(mean)))).verdicts[0].verdict
        for _ in range(150)
    ]
    assert found.count("active") / 150 == pytest.approx(0.8, abs=0.1)


def test_an_ablation_on_one_seed_has_no_figure(sensitivity_of):
    assert sensitivity_of(4, design="ofat").smallest(1) is None


def test_replicates_needed_is_the_least_that_will_do(sensitivity_of):
    sensitivity = sensitivity_of(SWITCHES)
    needed = sensitivity.replicates_for(0.5)
    assert sensitivity.smallest(needed) <= 0.5 < sensitivity.smallest(needed - 1)


def test_re_splits_have_a_floor(sensitivity_of):
    sensitivity = sensitivity_of({"a": ["x", "y"]}, overlap=0.25)
    # The test allows for 1.5 times the overlap that is there.
    floor = (stats.norm.ppf(0.975) * 1.5**0.5 + stats.norm.ppf(0.8)) * np.sqrt(2 * 0.25)
    assert sensitivity.floor() == pytest.approx(floor, rel=2e-3)
    assert sensitivity.replicates_for(0.99 * floor) is None
    assert sensitivity.replicates_for(1.5 * floor) > 1


def test_a_supersaturated_plan_has_no_figure(sensitivity_of):
    sensitivity = sensitivity_of(10, budget=5)
    assert (sensitivity.smallest(3), sensitivity.replicates_for(1)) == (None, None)
