from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime

from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import expected_improvement
from doe_ml.study.file.load import load_study
from doe_ml.surrogate.gp import MOST_KEPT, fit_surrogate
from doe_ml.surrogate.likelihood import Likelihood, Observations
from doe_ml.surrogate.warp import Warp

FACTORS = {
    "x": {"low": 0, "high": 1},
    "kind": ["a", "b", "c"],
    "y": {"low": 0, "high": 1, "when": {"kind": "a"}},
}
REGION = Region(load_study({"factors": FACTORS, "maximize": "score"}).space)
SEEDS = st.integers(0, 10**6)


def sample(seed, count=15, noise=0.05):
    rng = np.random.default_rng(seed)
    coded = REGION.draw(count, rng)
    return coded, truth(coded) + rng.normal(0, noise, count)


def truth(coded):
    return np.sin(2 * coded[:, 0]) + (coded[:, 1] == 1) + np.nan_to_num(coded[:, 2]) ** 2


def fitted(coded, scores):
    return fit_surrogate(REGION, Observations.of(coded, scores))


def problem(seed, **changes):
    likelihood = Likelihood(REGION, replace(Observations.of(*sample(seed)), **changes))
    return likelihood, np.random.default_rng(seed).normal(0, 0.7, len(likelihood.prior[0]))


@given(SEEDS)
def test_the_likelihood_is_a_normal_density_with_the_warps_jacobian(seed):
    likelihood, state = problem(seed)
    (kernel, noise, log_knee), gaps = likelihood.unpack(state), likelihood.seen.gaps
    at = kernel.weigh(kernel.basis.features(likelihood.seen.coded))
    covariance = kernel.between(at, at).total
    assert kernel.variance(at) == pytest.approx(covariance.diagonal())
    logs = np.log(lifted := gaps + np.exp(log_knee))
    normal = stats.multivariate_normal(cov=covariance + noise * np.eye(len(gaps)))
    density = normal.logpdf(stats.zscore(-logs)) - np.log(lifted * logs.std()).sum()
    constant = len(gaps) / 2 * np.log(2 * np.pi)
    assert likelihood.negative_log(state)[0] + constant == pytest.approx(-density, rel=1e-4)


@pytest.mark.parametrize("more", [{}, {"noise": (0.05, 4), "block": np.arange(15) % 3}])
@given(SEEDS)
def test_the_gradient_matches_finite_differences(more, seed):
    likelihood, state = problem(seed, **more)
    numeric = approx_fprime(state, lambda at: likelihood.penalized(at)[0], 1e-6)
    assert likelihood.penalized(state)[1] == pytest.approx(numeric, abs=1e-2)


def test_the_evidence_is_for_the_factor_that_acts():
    space = load_study({"factors": {"kind": ["a", "b"], "x": FACTORS["x"]}, "maximize": "s"}).space
    coded = Region(space).draw(30, rng := np.random.default_rng(0))
    scores = coded[:, 0] + rng.normal(0, 0.1, 30)
    surrogate = fit_surrogate(Region(space), Observations.of(coded, scores))
    assert surrogate.evidence_for([1], 5) < 2 < 20 < surrogate.evidence_for([0], 5)


@given(SEEDS, st.floats(-3, 3))
def test_the_warp_keeps_the_order_and_can_be_undone(seed, log_knee):
    gaps = np.append(0, np.sort(np.random.default_rng(seed).lognormal(0, 2, 9)))
    warp = Warp.of(gaps, log_knee)
    assert (np.diff(warp.warped) < 0).all()
    assert warp.gaps(warp.warped) == pytest.approx(gaps, abs=1e-9)


@pytest.mark.parametrize(("count", "error"), [(60, 0.08), (MOST_KEPT + 50, 0.02)])
def test_it_predicts_new_points_within_its_own_error(count, error):
    surrogate = fitted(*sample(0, count))
    fresh, _ = sample(1, 300)
    warped, se = surrogate.posterior(fresh)
    mean, low, high = (surrogate.scores(warped + z * se) for z in (0, -2, 2))
    assert np.abs(mean - truth(fresh)).mean() < error
    assert np.mean((low < truth(fresh)) & (truth(fresh) < high)) > 0.85


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, -5e9)])
def test_the_metrics_units_change_nothing(scale, shift):
    coded, scores = sample(2)
    plain, other = (fitted(coded, y) for y in (scores, scale * scores + shift))
    assert other.posterior(coded)[0] == pytest.approx(plain.posterior(coded)[0], abs=1e-3)


def test_an_expected_result_removes_doubt_but_moves_no_mean():
    surrogate, (fresh, _) = fitted(*sample(3, 8)), sample(4)
    (mean, before), (later, after) = (
        one.posterior(fresh) for one in (surrogate, surrogate.believing(fresh[:1]))
    )
    assert later == pytest.approx(mean)
    assert (after <= before).all() and after[0] < before[0] / 2


@pytest.mark.parametrize(("lead", "error"), [(0, 1), (-2, 0.7), (3, 0.1)])
def test_expected_gain_matches_the_integral(lead, error):
    integral = stats.norm(lead, error).expect(lb=0, ub=lead + 12 * error)
    assert expected_improvement(np.array(lead), np.array(error)) == pytest.approx(integral)
