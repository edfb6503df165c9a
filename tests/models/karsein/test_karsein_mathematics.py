"""The network against its authors' figures, SciPy, and plain autodiff."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline
from scipy.special import expit

from doe_ml.models.dense import Dense
from doe_ml.models.karsein.encoding import Inputs
from doe_ml.models.karsein.layers import Layer, apply_layer, new_layer, with_products
from doe_ml.models.karsein.network import Network, Weights, penalty
from doe_ml.models.karsein.readout import Cubics, fit_cubics
from doe_ml.models.karsein.splines import basis, noise_splines, splines

ROW = Inputs((np.array([[0]]), np.array([[1]])), np.array([[-1.5]]))
SHAPES = [(3, 1), (10, 2), (1, 2), (5, 3), (2, 5)]


def numbered_weights(degree):
    def layer(inputs, outputs):
        edges = np.arange(1, outputs * inputs + 1).reshape(outputs, inputs)
        places = np.arange(1, inputs * (3 + degree) + 1).reshape(inputs, -1)
        return Layer(0.5 * np.sin(edges), 0.5 * np.cos(edges), np.sin(2 * places))

    return Weights(
        table=np.array([[0.3, -0.8], [1.2, 0.5]]),
        explicit=[layer(6, 2), layer(6, 1)],
        head=[Dense(np.array([[1], [-0.5]]), np.array([0.1]))],
        implicit=[layer(5, 2), layer(2, 1)],
    )


def scipy_basis(x, grid, degree):
    knots = -1 + (np.arange(grid + 2 * degree + 1) - degree) * 2 / grid
    elements = (
        BSpline.basis_element(knots[j : j + degree + 2], extrapolate=False)
        for j in range(grid + degree)
    )
    return np.nan_to_num([element(x) for element in elements])


@pytest.mark.parametrize(("degree", "p"), [(1, 0.788064), (2, 0.741796), (3, 0.777865)])
def test_the_authors_probabilities(degree, p):
    logits = Network(degree, (0, 1), "sigmoid").logits(numbered_weights(degree), ROW)
    assert expit(logits.item()) == pytest.approx(p, abs=1e-5)


def test_the_authors_towers_and_penalty():
    weights, logits = numbered_weights(3), Network(3, (0, 1), "sum").logits
    a, e = 0.196500, 0.704302
    assert logits(weights._replace(explicit=()), ROW).item() == pytest.approx(a, abs=1e-5)
    assert logits(weights._replace(implicit=()), ROW).item() == pytest.approx(e, abs=1e-5)
    assert logits(weights, ROW).item() == pytest.approx(e + a, abs=1e-5)
    assert jax.jit(penalty)(weights).item() == pytest.approx(1.620422, abs=1e-5)


@pytest.mark.parametrize(("grid", "degree"), SHAPES)
def test_splines_are_scipys_on_the_knots_between_them_and_far_outside(grid, degree):
    random = np.random.default_rng(0)
    knots = np.arange(-10, grid + 10) * 2 / grid - 1
    x = np.float32([*knots, *random.uniform(-7, 7, 300), -1e30, 1e30])
    coefficients, expected = random.normal(size=(2, grid + degree)), scipy_basis(x, grid, degree)
    values = jax.jit(splines, static_argnums=2)(coefficients, np.tile(x, (2, 1, 1)), degree)
    assert np.asarray(values)[:, 0] == pytest.approx(coefficients @ expected, abs=1e-5)
    assert basis(x, grid, degree) == pytest.approx(expected, abs=1e-5)


@given(st.integers(1, 64), st.integers(1, 5))
def test_a_new_spline_is_small_at_the_knots(grid, degree):
    coefficients = noise_splines((20,), grid, degree, np.random.default_rng(0))
    at_knots = coefficients @ scipy_basis(np.linspace(-1, 1, grid + 1), grid, degree)
    assert 0.04 / grid < np.abs(at_knots).max() <= 0.05001 / grid


@pytest.mark.parametrize(("grid", "degree"), SHAPES)
def test_the_written_gradients_are_autodiffs(grid, degree):
    def written(coefficients, fields, hidden):
        return splines(coefficients, with_products(fields, hidden), degree)

    def plain(coefficients, fields, hidden):
        x = jnp.stack([*fields, *(field * unit for field in fields for unit in hidden)])
        return jnp.einsum("ij,idjr->idr", coefficients, basis(x, grid, degree))

    def slopes(function):
        return jax.jit(jax.grad(lambda at: jnp.sin(function(*at)).sum()))(at)

    random = np.random.default_rng(1)
    at = [random.normal(size=shape) for shape in [(8, grid + degree), (2, 3, 7), (3, 3, 7)]]
    for ours, theirs in zip(slopes(written), slopes(plain), strict=True):
        assert np.asarray(ours) == pytest.approx(np.asarray(theirs), rel=1e-3, abs=1e-4)


def test_a_vanilla_kan_has_a_spline_on_every_edge():
    random = np.random.default_rng(2)
    layer = new_layer(3, 2, 4, 3, True, random)._replace(coefficients=random.normal(size=(2, 3, 7)))
    x = random.normal(size=(3, 9))
    expected = layer.base @ (x * expit(x))
    for r, i in np.ndindex(2, 3):
        expected[r] += layer.scale[r, i] * layer.coefficients[r, i] @ scipy_basis(x[i], 4, 3)
    outputs = jax.jit(apply_layer, static_argnums=2)(layer, x[:, None], 3)
    assert np.asarray(outputs)[:, 0] == pytest.approx(expected, abs=1e-5)


@given(st.floats(-3, 3), st.floats(0.01, 2))
def test_the_read_out_is_numpys_least_squares(centre, spread):
    x = np.random.default_rng(0).normal(centre, spread, (1, 2, 50))
    cubics = fit_cubics(x, np.sin(3 * x))
    expected = np.polynomial.Polynomial.fit(x[0, 1], np.sin(3 * x[0, 1]), 3)
    residuals = expected(x[0, 1]) - np.sin(3 * x[0, 1])
    assert cubics.coefficients[0, 1] == pytest.approx(expected.convert().coef, rel=1e-4, abs=1e-5)
    assert cubics.rmse[0, 1] == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=1e-4)


def test_an_input_with_few_values_is_read_out_exactly():
    x = np.array([[[0.3] * 4, [0.1, 0.1, -0.7, -0.7]]])
    cubics = fit_cubics(x, 2 * x)
    assert cubics.coefficients[0, 0] == pytest.approx([0.6, 0, 0, 0])
    assert np.polyval(cubics.coefficients[0, 1, ::-1], x[0, 1]) == pytest.approx(2 * x[0, 1])


def test_a_formula():
    cubics = Cubics(np.array([[[-0.5, 1, -2e-7, 0.123456]]]), np.zeros((1, 1)))
    assert cubics.formula(0) == "-0.5 + 1x - 2e-07x^2 + 0.1235x^3"
