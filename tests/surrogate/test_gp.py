import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime

from doe_ml.designs.region import Region
from doe_ml.refine.acquisition import expected_improvement
from doe_ml.study.file.load import load_study
from doe_ml.surrogate.gp import MOST_KEPT, fit_surrogate, negative_log_likelihood
from doe_ml.surrogate.kernel import Basis, Kernel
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


def problem(seed):
    coded, scores = sample(seed)
    basis = Basis(REGION)
    parameters = np.random.default_rng(seed).normal(0, 0.7, len(basis.prior[0]) + 2)
    return parameters, basis, basis.features(coded), scores.max() - scores


@given(SEEDS)
def test_the_likelihood_is_a_normal_density_with_the_warps_jacobian(seed):
    parameters, basis, plain, gaps = problem(seed)
    kernel = Kernel(basis, parameters[:-2])
    at = kernel.weigh(plain)
    covariance = kernel.between(at, at).total
    assert kernel.variance(at) == pytest.approx(covariance.diagonal())
    knee = np.exp(parameters[-1])
    logs = np.log(gaps + knee)
    normal = stats.multivariate_normal(cov=covariance + np.exp(parameters[-2]) * np.eye(len(gaps)))
    density = normal.logpdf(stats.zscore(-logs)) - np.log((gaps + knee) * logs.std()).sum()
    constant = len(gaps) / 2 * np.log(2 * np.pi)
    assert negative_log_likelihood(parameters, basis, plain, gaps)[0] + constant == pytest.approx(
        -density, rel=1e-4
    )


@given(SEEDS)
def test_the_gradient_matches_finite_differences(seed):
    parameters, *data = problem(seed)
    numeric = approx_fprime(parameters, lambda at: negative_log_likelihood(at, *data)[0], 1e-6)
    assert negative_log_likelihood(parameters, *data)[1] == pytest.approx(numeric, abs=1e-3)


@given(SEEDS, st.floats(-3, 3))
def test_the_warp_keeps_the_order_and_can_be_undone(seed, log_knee):
    gaps = np.append(0, np.sort(np.random.default_rng(seed).lognormal(0, 2, 9)))
    warp = Warp.of(gaps, log_knee)
    assert (np.diff(warp.warped) < 0).all()
    assert warp.gaps(warp.warped) == pytest.approx(gaps, abs=1e-9)


@pytest.mark.parametrize(("count", "error"), [(60, 0.08), (MOST_KEPT + 50, 0.02)])
def test_it_predicts_new_points_within_its_own_error(count, error):
    surrogate = fit_surrogate(REGION, *sample(0, count))
    fresh, _ = sample(1, 300)
    mean, low, high = surrogate.predict(fresh)
    assert np.abs(mean - truth(fresh)).mean() < error
    assert np.mean((low < truth(fresh)) & (truth(fresh) < high)) > 0.85


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, -5e9)])
def test_the_metrics_units_change_nothing(scale, shift):
    coded, scores = sample(2)
    plain, other = (fit_surrogate(REGION, coded, y) for y in (scores, scale * scores + shift))
    assert other.posterior(coded)[0] == pytest.approx(plain.posterior(coded)[0], abs=1e-3)


def test_an_expected_result_removes_doubt_but_moves_no_mean():
    surrogate, (fresh, _) = fit_surrogate(REGION, *sample(3, 8)), sample(4)
    (mean, before), (later, after) = (
        one.posterior(fresh) for one in (surrogate, surrogate.believing(fresh[:1]))
    )
    assert later == pytest.approx(mean)
    assert (after <= before).all() and after[0] < before[0] / 2


@pytest.mark.parametrize(("lead", "error"), [(0, 1), (-2, 0.7), (3, 0.1)])
def test_expected_gain_matches_the_integral(lead, error):
    integral = stats.norm(lead, error).expect(lb=0, ub=lead + 12 * error)
    assert expected_improvement(np.array(lead), np.array(error)) == pytest.approx(integral)
