import numpy as np
import pytest
from scipy import stats

from doe_ml.designs.quality.model_matrix import examine
from doe_ml.designs.quality.power import Sensitivity

SWITCHES = {name: [0, 1] for name in "abc"}


@pytest.fixture
def sensitivity_of(study_of, coded_of):
    def build(factors, overlap=None, **keys):
        return Sensitivity(examine(study_of(factors).space, coded_of(factors, **keys)), overlap)

    return build


def test_two_levels_match_the_paired_t_test(sensitivity_of):
    from statsmodels.stats.power import TTestPower

    effect = sensitivity_of({"a": ["x", "y"]}).smallest(10)
    assert TTestPower().power(effect / np.sqrt(2), nobs=10, alpha=0.05) == pytest.approx(0.8, 1e-4)


def test_the_stated_effect_is_found_four_times_in_five(sensitivity_of, coded_of):
    x = np.tile(coded_of(SWITCHES), (3, 1))
    a, b, c = x.T
    others = np.column_stack([np.repeat(np.eye(3), 8, axis=0), b, c, b * c])
    full = np.column_stack([others, a, a * b, a * c])
    effect = sensitivity_of(SWITCHES).smallest(3)
    y = (effect / 2 * a)[:, None] + np.random.default_rng(0).normal(size=(24, 20_000))
    without, within = (np.linalg.lstsq(model, y)[1] for model in (others, full))
    p = stats.f.sf((without - within) / 3 / (within / 15), 3, 15)
    assert np.mean(p < 0.05 / 3) == pytest.approx(0.8, abs=0.01)


def test_replicates_needed_is_the_least_that_will_do(sensitivity_of):
    sensitivity = sensitivity_of(SWITCHES)
    needed = sensitivity.replicates_for(0.5)
    assert sensitivity.smallest(needed) <= 0.5 < sensitivity.smallest(needed - 1)


def test_re_splits_have_a_floor(sensitivity_of):
    sensitivity = sensitivity_of({"a": ["x", "y"]}, overlap=0.25)
    floor = (
        (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) * np.sqrt(2 * 0.25) * 1.5**0.5
    )  # as verdicts allow
    assert sensitivity.floor() == pytest.approx(floor, rel=1e-3)
    assert sensitivity.replicates_for(0.99 * floor) is None
    assert sensitivity.replicates_for(1.5 * floor) > 1


def test_a_supersaturated_plan_has_no_figure(sensitivity_of):
    sensitivity = sensitivity_of(10, budget=5)
    assert (sensitivity.smallest(3), sensitivity.replicates_for(1)) == (None, None)
