"""Calibrators, lattices, penalties and probes, against closed forms and other implementations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator

from doe_ml.models.constrained import calibrators, lattices
from doe_ml.models.constrained.objective import Extras, Link, Objective, _weighted, pointwise_loss
from doe_ml.models.constrained.probes import roughness, violation_rate, violations
from doe_ml.models.training import Step

AXES, COUNT, ROWS = 3, 2, 8  # the same everywhere, so that each function is compiled once
CORNERS = lattices.coordinates(AXES)

calibrate, project_heights = map(jax.jit, (calibrators.calibrate, calibrators.project_heights))
project_corners = jax.jit(lattices.project_corners)
INTERPOLATIONS = {name: jax.jit(how) for name, how in lattices.INTERPOLATIONS.items()}

randoms = st.integers(0, 2**32).map(np.random.default_rng)
both_ways = pytest.mark.parametrize("how", INTERPOLATIONS)


def interpolate(how, corners, points):
    """Every lattice at the same (ROWS, AXES) points."""
    stacked = np.tile(points.T[:, None], (1, COUNT, 1)).astype(np.float32)
    return np.asarray(INTERPOLATIONS[how](corners.astype(np.float32), stacked)).T


@given(randoms)
def test_a_calibrator_is_its_relu_sum_and_hits_its_heights(random):
    knots = np.cumsum(random.uniform(0.2, 1, (ROWS, 1)), axis=0)
    heights, x = random.random((ROWS, 1)), random.uniform(-2, 10, (1, ROWS))
    slopes = np.diff(heights[:, 0]) / np.diff(knots[:, 0])
    changes = np.diff(slopes, prepend=0, append=0)
    relu_sum = heights[0] + changes @ np.maximum(0, x - knots)
    assert calibrate(knots, heights, x)[0] == pytest.approx(relu_sum, abs=1e-5)
    assert relu_sum == pytest.approx(np.interp(x[0], knots[:, 0], heights[:, 0]))
    assert np.asarray(calibrate(knots, heights, knots.T)) == pytest.approx(heights.T, abs=1e-5)


def test_ties_and_constants_cannot_merge_knots():
    x = np.array([[0, 5]] * 99 + [[1, 5]], np.float32)
    assert (np.diff(calibrators.knots_for(x, 32), axis=0) > 0).all()


@given(randoms)
def test_projected_heights_are_feasible_and_stay_put(random):
    heights, monotone = random.normal(0.5, 0.6, (ROWS, 2)).astype("f"), np.array([True, False])
    projected = np.asarray(project_heights(heights, monotone))
    rising = heights[:, 0]
    middle = (np.maximum.accumulate(rising) + np.minimum.accumulate(rising[::-1])[::-1]) / 2
    assert (projected == np.stack([middle, heights[:, 1]], axis=1).clip(0, 1)).all()
    assert (np.diff(projected[:, 0]) >= 0).all()
    assert (project_heights(projected, monotone) == projected).all()


@given(randoms)
def test_one_sweep_orders_every_monotone_edge_and_moves_nothing_feasible(random):
    corners, monotone = random.normal(size=(2**AXES, COUNT)), random.random((AXES, COUNT)) < 0.7
    projected = np.asarray(project_corners(corners.astype("f"), monotone))
    for axis in range(AXES):
        rises = np.diff(projected.reshape(*[2] * AXES, COUNT), axis=axis)
        assert (rises[..., monotone[axis]] >= 0).all()
    assert projected.mean(axis=0) == pytest.approx(corners.mean(axis=0), abs=1e-6)
    assert (project_corners(projected, monotone) == projected).all()
    assert (project_corners(corners.astype("f"), monotone & False) == corners.astype("f")).all()


@both_ways
@given(randoms)
def test_interpolation_hits_corners_keeps_planes_and_stays_within_bounds(how, random):
    corners, points = random.normal(size=(2**AXES, COUNT)), random.random((ROWS, AXES))
    assert interpolate(how, corners, CORNERS) == pytest.approx(corners, abs=1e-5)
    inside = interpolate(how, corners, points)
    assert ((corners.min(axis=0) <= inside) & (inside <= corners.max(axis=0))).all()
    slopes = random.normal(size=(AXES, COUNT))
    on_planes = interpolate(how, 3 + CORNERS @ slopes, points)
    assert on_planes == pytest.approx(3 + points @ slopes, abs=1e-5)


@given(randoms)
def test_the_interpolations_agree_on_edges(random):
    corners, points = random.normal(size=(2**AXES, COUNT)), CORNERS.astype(float)
    points[np.arange(ROWS), random.integers(AXES, size=ROWS)] = random.random(ROWS)
    expected = interpolate("multilinear", corners, points)
    assert interpolate("simplex", corners, points) == pytest.approx(expected, abs=1e-5)


@given(randoms)
def test_multilinear_matches_scipy(random):
    corners, points = random.normal(size=(2**AXES, COUNT)), random.random((ROWS, AXES))
    expected = RegularGridInterpolator([(0, 1)] * AXES, corners.reshape(*[2] * AXES, COUNT))(points)
    assert interpolate("multilinear", corners, points) == pytest.approx(expected, abs=1e-5)


@given(randoms)
def test_simplex_matches_the_sorted_formula_even_with_ties(random):
    corners, points = (
        random.normal(size=(2**AXES, COUNT)),
        random.integers(5, size=(ROWS, AXES)) / 4,
    )
    for point, found in zip(points, interpolate("simplex", corners, points), strict=True):
        order = np.argsort(-point)
        visited = np.cumsum([0, *2 ** (AXES - 1 - order)])
        weights = -np.diff([1, *point[order], 0])
        assert found == pytest.approx(weights @ corners[visited], abs=1e-5)


@both_ways
def test_a_monotone_lattice_learns_or(how):
    wanted, points = CORNERS.any(axis=1), np.tile(CORNERS.T[:, None], (1, COUNT, 1)).astype("f")
    slope = jax.jit(jax.grad(lambda at: ((INTERPOLATIONS[how](at, points) - wanted) ** 2).sum()))
    corners = np.tile(CORNERS.mean(axis=1, keepdims=True), COUNT).astype("f")
    for _ in range(30):
        corners = project_corners(corners - 0.2 * slope(corners), np.ones((AXES, COUNT), bool))
    assert np.asarray(corners[:, 0]) == pytest.approx(wanted.astype(float), abs=1e-4)


def test_penalties_and_probes_of_a_plane():
    x, monotone = np.random.default_rng(0).normal(size=(50, 2)), np.array([True, True])

    def f(rows):
        return 2 * rows[:, 0] - rows[:, 1]

    loss = jax.jit(pointwise_loss, static_argnums=0)
    assert loss(f, x, monotone, False) == 1
    assert loss(f, x, monotone, True) == 0
    assert loss(f, x, np.array([True, False]), False) == 0
    drops = violations(f, x, np.array([0.1, 0.3]), monotone)
    assert (violation_rate(drops), drops.max()) == (0.5, pytest.approx(0.3))
    assert violation_rate(violations(f, x, np.ones(2), ~monotone)) == 0
    assert roughness(f, x) == pytest.approx(0, abs=1e-20)


def test_mixed_points_find_a_fall_beyond_the_data_on_half_the_batch():
    class FallsAboveOne:
        def score(self, params, wiring, x):
            return -jax.nn.relu(x[:, 0] - 1)

    loss, batch = jax.jit(Objective(FallsAboveOne(), False)), (np.zeros((8, 1)), np.zeros(8))
    for mixed, expected in (False, 0), (True, 3 / 2):
        box = np.array([[2.0], [3.0]])
        extras = Extras({}, Link(-np.inf, False), np.array([True]), box, 3.0, 0.0, False, mixed)
        assert loss({}, batch, Step(extras, np.zeros(2, np.uint32), None, None)) == expected


def test_a_parabola_has_roughness_four():
    x = np.random.default_rng(0).normal(size=(50, 1))
    assert roughness(lambda rows: rows[:, 0] ** 2, x) == pytest.approx(4)


def test_a_weighted_penalty_has_the_value_and_gradient_of_the_product():
    def weighted(params, weight):
        return _weighted(weight, lambda at: jnp.sum(at["a"] ** 3), params)

    both, params = jax.jit(jax.value_and_grad(weighted)), {"a": np.array([1.0, 2.0])}
    for weight in 0.0, 0.5:
        value, slopes = both(params, weight)
        assert (value, slopes["a"].tolist()) == (9 * weight, [3 * weight, 12 * weight])


def test_links_are_softplus_and_relu_above_the_floor():
    f = np.linspace(-30, 30, 61)
    assert Link(-3.0, True)(f - 3, np) + 3 == pytest.approx(np.log1p(np.exp(f)))
    assert Link(-3.0, False)(f - 3, np) + 3 == pytest.approx(np.maximum(f, 0))
    assert (Link(-np.inf, False)(f, np) == f).all()
