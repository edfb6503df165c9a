"""What the figures draw, against closed forms, statsmodels and simulation."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import doe_ml
from doe_ml.analysis.analyze import analyze
from doe_ml.analysis.predictor import MOST_FITTED_CONTEXTS
from doe_ml.analysis.views import trials as views
from doe_ml.analysis.views.contours import contours
from doe_ml.analysis.views.curves import clear_interactions, interaction, main_effect
from doe_ml.analysis.views.profiler import profiler
from doe_ml.analysis.views.slices import runs_along, slice_along, slices_by_context
from doe_ml.report.figures.axes import MOST_DOTS, thinned
from doe_ml.report.page.controls import controls
from doe_ml.report.text.tables import tables


def factorial(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def mean_table(analysis):
    (table,) = (one for one in tables(analysis) if one.title.startswith("Mean"))
    return table


def test_means_and_their_intervals_match_statsmodels():
    frame = factorial(x=[1, 2, 3], kind=list("abc"), run=range(4))
    frame["y"] = frame.x * (frame.kind == "a") + np.random.default_rng(0).normal(size=len(frame))
    analysis = doe_ml.analyze(frame, maximize="y", terms="x,kind,x:kind,x^2,x^2:kind")
    reference = smf.ols("y ~ C(x) * kind", frame).fit()
    for curve, name in zip(interaction(analysis, 0, 1).values(), "abc", strict=True):
        wanted = reference.get_prediction(pd.DataFrame({"x": [1, 2, 3], "kind": name}))
        assert curve.mean == pytest.approx(wanted.predicted_mean)
        assert np.column_stack([curve.low, curve.high]) == pytest.approx(wanted.conf_int())
    assert main_effect(analysis, 0).mean == pytest.approx(frame.groupby("x").y.mean().to_numpy())


def test_an_interaction_is_the_measured_cells_though_a_polynomial_misses_them():
    frame = factorial(lr=np.geomspace(1e-5, 1, 6), aug=[False, True], seed=range(3))
    frame["y"] = np.where(frame.lr > np.where(frame.aug, 0.2, 0.002), 0.1, 0.95)
    frame["y"] += np.random.default_rng(0).normal(0, 0.003, len(frame))
    analysis = doe_ml.analyze(frame, maximize="y", terms="lr,aug,lr:aug,lr^2")
    measured = frame.pivot_table("y", "lr", "aug").to_numpy()
    found = np.column_stack([curve.mean for curve in interaction(analysis, 0, 1).values()])
    assert found == pytest.approx(measured)
    assert main_effect(analysis, 0) is None  # the slices are drawn in its place
    cells = np.array(mean_table(doe_ml.analyze(frame, maximize="y")).rows, dtype=float)
    assert cells[:, 0] == pytest.approx(np.geomspace(1e-5, 1, 6))
    assert cells[:, 1:] == pytest.approx(measured, abs=1e-4)


def test_an_interaction_without_cells_is_predicted_at_levels_that_can_be_run():
    def train(k, kind, seed):
        return k * (kind == "a") / 50 + np.random.default_rng([k, ord(kind)]).normal(0, 0.005)

    factors = {"k": {"low": 1, "high": 50, "integer": True}, "kind": ["a", "b"]}
    study = {"factors": factors, "maximize": "y", "design": {"type": "sobol", "runs": 32}}
    table = mean_table(doe_ml.run(study | {"refine": False}, train))
    assert "~ marks a prediction" in table.notes[0]
    for k, a, b in table.rows:
        assert a[0] == b[0] == "~"
        assert [float(a[1:]), float(b[1:])] == pytest.approx([int(k) / 50, 0], abs=0.03)


def test_a_slice_is_what_predict_says_and_shows_only_its_own_trials(example):
    lengths = []
    for analysis in example("cliff"), example("switches"):
        near, results = analysis.workings.near_best, analysis.workings.results
        frame = pd.DataFrame(results.space.decode(results.coded))
        for name, trace in near.traces.items():
            curve = slice_along(near.predictor, trace)
            for coded, *figures in zip(curve.coded, curve.mean, curve.low, curve.high, strict=True):
                wanted = analysis.predict({name: trace.factor.domain.level(coded)})
                wanted = np.array([wanted.mean, wanted.low, wanted.high], float)
                assert figures == pytest.approx(wanted, nan_ok=True)
            others = pd.Series(analysis.best.settings).drop(name)
            on_line = (frame[others.index] == others).all(axis=1).to_numpy()
            runs = runs_along(near.predictor, trace)
            assert np.sort(runs.response) == pytest.approx(np.sort(results.response[on_line]))
            lengths.append(len(set(runs.coded)))
    assert max(lengths) > 1


def test_slices_average_the_contexts_or_show_each(example):
    near = example("rivals").workings.near_best
    trace = near.traces["x"]
    runs, miss = runs_along(near.predictor, trace), ((trace.levels + 1) / 2 - 0.3) ** 2
    assert runs.response == pytest.approx(1 + 1.5 * ((runs.coded + 1) / 2 - 0.3) ** 2, abs=0.03)
    easy, hard = slices_by_context(near.predictor, trace, 2).values()
    assert easy.mean == pytest.approx(1 + miss, abs=0.05)
    assert hard.mean == pytest.approx(1 + 2 * miss, abs=0.05)


def test_a_nested_factors_curve_is_the_means_of_its_own_branch():
    frame = factorial(model=["knn", "svc"], k=[1, 2, 3], seed=range(4))
    frame["y"] = np.random.default_rng(0).normal(size=len(frame)) + 5 * (frame.model == "svc")
    frame["k"] = frame.k.where(frame.model == "knn")
    curve = main_effect(doe_ml.analyze(frame, maximize="y"), 1)
    assert curve.mean == pytest.approx(frame.groupby("k").y.mean().to_numpy())


def test_an_interaction_is_not_hidden_by_a_huge_main_effect():
    frame = factorial(a=[0, 1], b=[0, 1], c=[0, 1], seed=range(4))
    frame["y"] = 100 * frame.c + frame.a * frame.b + np.random.default_rng(0).normal(0, 0.01, 32)
    assert clear_interactions(doe_ml.analyze(frame, maximize="y", margin=0.1)) == [(0, 1)]


def test_intervals_of_shares_and_predictions_cover_the_truth():
    frame = factorial(a=[-1, 1], b=[-1, 1], idle=list("uvwx"), seed=range(3))
    truth = (2 * frame.a + frame.b + 0.5 * frame.a * frame.b).to_numpy(dtype=float)
    results = doe_ml.analyze(frame.assign(y=truth), maximize="y", factors="a,b,idle", block="seed")
    results, draw = results.workings.results, np.random.default_rng(0)
    shares = {"a": 4.25 / 6.25, "b": 1.25 / 6.25, "idle": 0.0}  # with noise of variance 1
    covered, widths = [], []
    for _ in range(100):
        noise = draw.normal(size=len(truth)) + draw.normal(size=3)[frame.seed]
        analysis = analyze(replace(results, response=truth + noise), transform="none")
        found = {one.name: one for one in analysis.factors}
        _, low, high = analysis.workings.near_best.predictor.predict(np.array([[1.0, 1, 0]]))[:, 0]
        covered.append(
            [found[n].share_low <= share <= found[n].share_high for n, share in shares.items()]
            + [low <= 3.5 <= high]
        )
        widths.append(found["a"].share_high - found["a"].share_low)
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(widths) < 0.3


def test_another_branch_starts_at_its_own_best(example):
    model = profiler(example("tuned").workings.near_best)
    (column,) = model.space.columns("momentum")
    assert model.space.factors[column].domain.level(model.stops[column][model.start[column]]) == 0.9


def test_too_many_contexts_are_only_averaged():
    frame = factorial(x=[1, 2, 3], dataset=[f"d{n}" for n in range(MOST_FITTED_CONTEXTS + 1)])
    found = controls(doe_ml.analyze(frame.assign(y=frame.x + frame.index / 99), maximize="y"))
    assert [control.name for control in found.controls] == ["x"]
    assert "averages over dataset" in found.caption


def test_contours_are_the_true_quadratic_at_the_winners_other_settings():
    def truth(lr, depth, kind):
        u, v = np.log10(lr) + 2.5, depth - 4.5
        return -(u**2) - 0.2 * v**2 + 0.1 * u * v + (kind == "b") * (3 + 0.2 * u)

    frame = factorial(lr=[1e-4, 1e-3, 1e-2, 1e-1], depth=[2, 4, 6, 8], kind=["a", "b"])
    analysis = doe_ml.analyze(frame.assign(y=truth(**frame)), maximize="y")
    (found,) = contours(analysis)
    factors = [analysis.workings.results.space.factors[column] for column in found.columns]
    axes = [f.domain.natural(grid) for f, grid in zip(factors, found.grid, strict=True)]
    mesh = dict(zip([f.name for f in factors], np.meshgrid(*axes, indexing="ij"), strict=True))
    assert found.predictions == pytest.approx(truth(**mesh, kind="b"), abs=0.05)
    corner = {name: values[0, -1] for name, values in mesh.items()}
    assert found.predictions[0, -1] == pytest.approx(analysis.predict(corner).mean)
    peak = {f.name: f.domain.natural(x) for f, x in zip(factors, found.optimum, strict=True)}
    assert peak == pytest.approx(analysis.surface.stationary)


def test_contours_are_blank_where_trials_failed_or_may_not_run(example):
    (found,) = contours(example("tuned"))  # lr, then decay
    assert np.isnan(found.predictions[-1]).all()
    assert np.isnan(found.predictions[0, -1])
    assert np.isfinite(found.predictions[:25, :30]).all()


def test_the_best_so_far_passes_over_failures_and_contexts():
    frame = pd.DataFrame({"x": [1, 2, 3, 1, 2, 3], "dataset": list("aaabbb")})
    frame["loss"] = [3, np.nan, 1, 13, 10, 13]
    seen = views.history(doe_ml.analyze(frame, minimize="loss").workings.results)
    assert seen.scores == pytest.approx([9, np.nan, 7, 9, 6, 9], nan_ok=True)
    assert seen.best == pytest.approx([9, 9, 7, 7, 6, 6])


def test_failure_rates_of_a_range_are_binned_on_its_own_scale():
    lr = np.geomspace(1e-6, 1, 60)
    frame = pd.DataFrame({"lr": lr, "y": np.where(lr > 0.1, np.nan, np.sin(np.arange(60)))})
    found = views.failure_rates(doe_ml.analyze(frame, maximize="y").workings.results, 0)
    assert (found.rates.tolist(), found.trials.tolist()) == ([0, 0, 0, 0, 0, 1], [10] * 6)


def test_residuals_and_their_scores():
    frame = factorial(a=list("xyz"), b=list("uv"), run=range(3))
    frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    fit = doe_ml.analyze(frame, maximize="y", terms="a,b").workings.designed.fit
    reference = smf.ols("y ~ a + b", frame).fit()
    wanted, points = (
        reference.get_influence().resid_studentized_internal,
        views.residual_points(fit),
    )
    assert points.standardized == pytest.approx(np.sort(wanted))
    assert points.fitted == pytest.approx(reference.fittedvalues.to_numpy()[np.argsort(wanted)])
    assert views.half_normal_scores(2) == pytest.approx(stats.halfnorm.ppf([0.25, 0.75]))


def test_thinning_keeps_an_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    y[777] = 30
    kept = thinned(x, y)
    assert 777 in kept
    assert 100 < len(kept) <= MOST_DOTS
