"""The core beside statsmodels and SciPy, and properties that hold on any data."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

import doe_ml
from doe_ml.linear import fit as linear
from doe_ml.linear.distributions import holm, range_critical, range_tail
from doe_ml.linear.quadratic import Quadratic
from doe_ml.report.text.sentences import conclusions
from doe_ml.report.text.tables import tables

SEEDS = st.integers(0, 10**6)


def unbalanced(seed, rows=150):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.choice(list("pqr"), rows, p=[0.45, 0.3, 0.25]),
            "b": rng.choice(list("uv"), rows),
            "x": np.r_[-1, 1, rng.uniform(-1, 1, rows - 2)],
        }
    )
    return frame.assign(y=(frame.a == "p") * (1 + frame.x) + rng.normal(size=rows))


@given(SEEDS, st.sampled_from([1, 2, 3]))
def test_sums_of_squares_agree_with_statsmodels(seed, ss):
    frame = unbalanced(seed)
    fitted = ols("y ~ C(a, Sum) * C(b, Sum) + x + C(a, Sum):x + I(x**2)", frame).fit()
    with warnings.catch_warnings(action="ignore"):
        theirs = anova_lm(fitted, typ=ss).drop(["Intercept", "Residual"], errors="ignore")
    analysis = doe_ml.analyze(frame, maximize="y", terms="a,b,a:b,x,a:x,x^2", ss=ss)
    ours = [[row.df, row.ss, row.p] for row in analysis.anova.terms]
    assert np.array(ours) == pytest.approx(theirs[["df", "sum_sq", "PR(>F)"]].to_numpy(), rel=1e-7)
    press = np.sum(fitted.get_influence().resid_press ** 2)
    assert analysis.diagnostics.press == pytest.approx(press)


def test_a_verdict_on_given_terms_is_the_whole_factor_f_test_with_holm():
    frame = unbalanced(1)
    full = ols("y ~ a * x + b", frame).fit()
    without = {"a": "y ~ x + b", "x": "y ~ a + b", "b": "y ~ a * x"}
    raw = [full.compare_f_test(ols(formula, frame).fit())[1] for formula in without.values()]
    ours = {f.name: f.p for f in doe_ml.analyze(frame, maximize="y", terms="a,x,a:x,b").factors}
    assert [ours[name] for name in without] == pytest.approx(multipletests(raw, method="holm")[1])


def test_two_levels_on_paired_seeds_get_the_paired_t_test():
    scores = np.random.default_rng(0).normal([[1], [0]], size=(2, 8))
    frame = pd.DataFrame(
        {"model": np.repeat(["a", "b"], 8), "seed": np.tile(range(8), 2), "y": scores.ravel()}
    )
    (ours,) = doe_ml.analyze(frame, maximize="y").comparisons
    theirs = stats.ttest_rel(*scores)
    assert [ours.p, ours.low, ours.high] == pytest.approx(
        [theirs.pvalue, *theirs.confidence_interval()]
    )
    assert ours.probability == np.mean(scores[0] > scores[1])


def test_ranks_across_data_sets_agree_with_scipy():
    scores = np.random.default_rng(0).integers(0, 6, (9, 3)) / 10
    frame = pd.DataFrame(scores, columns=list("abc")).rename_axis("dataset").reset_index()
    frame = frame.melt("dataset", var_name="model", value_name="y").astype({"dataset": str})
    (ranking,) = doe_ml.analyze(frame, maximize="y").ranks
    assert ranking.friedman.p == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


@pytest.mark.parametrize(("means", "df"), [(3, 2), (4, 11), (12, 200), (5, np.inf)])
def test_the_studentized_range(means, df):
    theirs = stats.studentized_range(means, df)
    assert range_tail([1.0, 4.5], means, df) == pytest.approx(theirs.sf([1.0, 4.5]), abs=1e-7)
    assert theirs.sf(range_critical(means, df)) == pytest.approx(0.05, abs=1e-7)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_ignores_tests_that_were_not_made(p):
    by_hand = [
        min(1, max((len(p) - i) * q for i, q in enumerate(sorted(p)) if q <= one)) for one in p
    ]
    assert holm([*p, np.nan]) == pytest.approx([*by_hand, np.nan], nan_ok=True)


@given(SEEDS, st.booleans())
def test_no_point_of_a_circle_is_above_the_ridge_path(seed, level):
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(2, 2))
    surface = Quadratic(1.0, np.zeros(2) if level else rng.normal(size=2), half + half.T)
    top = surface.highest_at(0.7)
    angles = np.linspace(0, 2 * np.pi, 200)
    assert np.linalg.norm(top) == pytest.approx(0.7)
    assert (
        surface(top) >= max(surface(0.7 * np.array([np.cos(t), np.sin(t)])) for t in angles) - 1e-9
    )
    assert optimize.approx_fprime(surface.stationary(), surface) == pytest.approx([0, 0], abs=1e-3)


def test_data_read_in_pieces_give_the_same_answer(monkeypatch):
    whole = doe_ml.analyze(unbalanced(2), maximize="y")
    monkeypatch.setattr(linear, "_CHUNK_VALUES", 1)
    pieces = doe_ml.analyze(unbalanced(2), maximize="y")
    assert [f.p for f in pieces.factors] == pytest.approx([f.p for f in whole.factors])
    assert pieces.diagnostics.press == pytest.approx(whole.diagnostics.press)


@st.composite
def odd_tables(draw):
    rng, rows = np.random.default_rng(draw(SEEDS)), draw(st.sampled_from([2, 3, 6, 12, 40, 120]))
    kinds = {
        "text": lambda: rng.choice(list("pqr"), rows),
        "switch": lambda: rng.random(rows) < 0.5,
        "steps": lambda: rng.choice([1, 2, 4, 8], rows),
        "rate": lambda: rng.random(rows),
        "dataset": lambda: rng.choice(list("wxyz"), rows),
    }
    names = draw(st.lists(st.sampled_from(list(kinds)), min_size=1, unique=True))
    frame = pd.DataFrame({name: kinds[name]() for name in names})
    if "text" in names and "p" in set(frame.text) and draw(st.booleans()):
        frame["child"] = np.where(frame.text == "p", rng.choice([1.0, 2.0, 3.0], rows), np.nan)
    factors, block = list(frame), draw(st.sampled_from([None, "seed", "fold"]))
    if block:
        frame[block] = rng.integers(0, 3, rows)
    signal = pd.factorize(frame[names[0]])[0] % 3 * draw(st.sampled_from([0, 1]))
    noise = draw(st.sampled_from([0, 1])) * np.round(
        rng.lognormal(size=rows), draw(st.integers(0, 3))
    )
    failed = rng.random(rows) < draw(st.sampled_from([0, 0.3]))
    failed[0] = False
    return frame.assign(y=np.where(failed, np.nan, signal + noise)), factors


@given(odd_tables())
def test_any_table_gets_an_answer_that_its_row_order_does_not_change(table):
    frame, factors = table
    answers = []
    for rows in (frame, frame.sample(frac=1, random_state=0)):
        analysis = doe_ml.analyze(rows, maximize="y", factors=factors)
        assert conclusions(analysis)
        assert tables(analysis)
        answers.append(json.dumps(analysis.to_dict() | {"warnings": None}, allow_nan=False))
    assert answers[0] == answers[1]
