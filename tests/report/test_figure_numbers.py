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
from doe_ml.analysis.views import trials as views
from doe_ml.analysis.views.contours import slices
from doe_ml.analysis.views.curves import clear_interactions, interaction, main_effect
from doe_ml.analysis.views.profiler import MOST_COLUMNS
from doe_ml.report.figures.axes import MOST_DOTS, thinned
from doe_ml.report.page.controls import winners_profiler


def factorial(**levels):
    return pd.DataFrame(product(*levels.values()), columns=list(levels))


def test_curves_and_the_profiler_match_statsmodels():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame({"x": draw.uniform(1, 5, 60), "kind": draw.choice(["a", "b", "c"], 60)})
    frame["y"] = frame.x * (frame.kind == "a") - (frame.x - 3) ** 2 + draw.normal(size=60)
    analysis = doe_ml.analyze(frame, maximize="y", terms="x,kind,x:kind,x^2")
    reference = smf.ols("y ~ x * kind + I(x**2)", frame).fit()
    modelled, model = analysis.workings.designed, winners_profiler(analysis)
    x, kind = (modelled.fit.cells.space.names.index(name) for name in ("x", "kind"))

    lines = interaction(modelled.fit, modelled.noise, x, kind)
    for (level, curve), name in zip(lines.items(), "abc", strict=True):
        natural = modelled.fit.cells.space.factors[x].domain.natural(curve.coded)
        wanted = reference.get_prediction(pd.DataFrame({"x": natural, "kind": name}))
        assert curve.mean == pytest.approx(wanted.predicted_mean)
        assert curve.mean + curve.half_width == pytest.approx(wanted.conf_int()[:, 1])
        point = np.array([curve.coded[7], level])[[x, kind]]
        assert model.predict(point) == pytest.approx((curve.mean[7], curve.half_width[7]))
    average = np.mean([curve.mean for curve in lines.values()], axis=0)
    assert main_effect(modelled.fit, modelled.noise, x).mean == pytest.approx(average)


def test_a_nested_factors_curve_is_the_means_of_its_own_branch():
    frame = factorial(model=["knn", "svc"], k=[1, 2, 3], seed=range(4))
    frame["y"] = np.random.default_rng(0).normal(size=len(frame)) + 5 * (frame.model == "svc")
    frame["k"] = frame.k.where(frame.model == "knn")
    modelled = doe_ml.analyze(frame, maximize="y").workings.designed
    curve = main_effect(modelled.fit, modelled.noise, 1)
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
        mean, half = winners_profiler(analysis).predict(np.array([1.0, 1.0, 0.0]))
        covered.append(
            [found[n].share_low <= share <= found[n].share_high for n, share in shares.items()]
            + [abs(mean - 3.5) <= half]
        )
        widths.append(found["a"].share_high - found["a"].share_low)
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(widths) < 0.3


def test_the_profiler_starts_at_the_reported_prediction(example):
    analysis = example("odd")
    model = winners_profiler(analysis)
    start = np.array([own[stop] for own, stop in zip(model.stops, model.start, strict=True)])
    assert model.predict(start)[0] == pytest.approx(analysis.best.predicted)


def test_a_wide_model_is_trimmed_to_its_strongest_terms():
    frame = factorial(a=[f"a{n}" for n in range(15)], b=[f"b{n}" for n in range(15)], c=[0, 1])
    truth = 5.0 * frame.c * (frame.a == "a3")
    frame["y"] = truth + np.random.default_rng(0).normal(0, 0.1, len(frame))
    analysis = doe_ml.analyze(frame, maximize="y")
    model = winners_profiler(analysis)
    assert model.trimmed
    assert len(model.numbers()["coefficients"]) <= MOST_COLUMNS + 1
    assert model.fit.predict(analysis.workings.results.coded) == pytest.approx(truth, abs=0.2)


def test_contours_are_the_true_quadratic_at_the_winners_other_settings():
    def truth(lr, depth, kind):
        u, v = np.log10(lr) + 2.5, depth - 4.5
        return -(u**2) - 0.2 * v**2 + 0.1 * u * v + (kind == "b") * (3 + 0.2 * u)

    frame = factorial(lr=[1e-4, 1e-3, 1e-2, 1e-1], depth=[2, 4, 6, 8], kind=["a", "b"])
    analysis = doe_ml.analyze(frame.assign(y=truth(**frame)), maximize="y")
    (found,) = slices(analysis)
    factors = [analysis.workings.results.space.factors[column] for column in found.columns]
    axes = [f.domain.natural(grid) for f, grid in zip(factors, found.grid, strict=True)]
    mesh = dict(zip([f.name for f in factors], np.meshgrid(*axes, indexing="ij"), strict=True))
    assert found.heights == pytest.approx(truth(**mesh, kind="b"))
    peak = {f.name: f.domain.natural(x) for f, x in zip(factors, found.optimum, strict=True)}
    assert peak == pytest.approx(analysis.surface.stationary)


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
