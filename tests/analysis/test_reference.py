"""Every case of the reference data: published tables with the answers of R and of NIST."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from doe_ml.analysis.analyze import analyze
from doe_ml.analysis.effects.effects import level_rows
from doe_ml.analysis.winner.surface import describe
from doe_ml.cli.app import app
from doe_ml.linear.anova import anova
from doe_ml.linear.cells import collapse
from doe_ml.linear.choose_terms import given_model
from doe_ml.results.results import Results
from doe_ml.study.domains import Categories, Range
from doe_ml.study.space import Factor, Space


class Case:
    def __init__(self, folder, spec):
        self.folder, self.spec, self.expected = folder, spec, spec["result"]
        self.name = f"{folder.name}/{spec['id']}"
        self.frame = pd.read_csv(folder / "data.csv", dtype=str)
        if rows := spec["rows"]:
            self.frame = self.frame[self.frame[rows["column"]] == rows["equals"]]
        self.blocks = spec["blocks"] or []
        self.terms = [term for term in spec["terms"] or [] if term not in self.blocks]

    def results(self):
        """Coded as the reference codes it, which a table's own ranges cannot say."""
        factors, columns = [], []
        for name, factor in self.spec["factors"].items():
            if name in self.blocks:
                continue
            if factor["type"] == "numeric":
                centre, half = factor["center"], factor["half_range"]
                domain, values = Range(centre - half, centre + half), self.frame[name].astype(float)
            else:
                domain, values = Categories(tuple(factor["levels"])), list(self.frame[name])
            factors.append(Factor(name, domain))
            columns.append(domain.code(values))
        return Results(
            Space(tuple(factors)),
            np.column_stack(columns),
            np.array([float(cell) for cell in self.frame[self.spec["response"]]]),
            self.spec["response"],
            maximize=True,
            stage=np.full(len(self.frame), "design"),
            blocks={name: pd.factorize(self.frame[name])[0] for name in self.blocks},
        )

    def cli(self, tmp_path, *options, goal="--maximize"):
        path = self.folder / "data.csv"
        if self.spec["rows"]:
            self.frame.to_csv(path := tmp_path / "data.csv", index=False)
        kinds = self.spec["factors"].items()
        labels = [n for n, f in kinds if f["type"] == "categorical" and n not in self.blocks]
        arguments = [
            "analyze", str(path), "--json", goal, self.spec["response"],
            "--terms", ",".join(self.terms or [self.spec["options"]["compare"]]),
            "--block", ",".join(self.blocks), "--categorical", ",".join(labels),
            "--ss", str(self.spec["ss_type"] or 2), *options,
        ]  # fmt: skip
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    def same(self, got, wanted, kind=""):
        limits = self.spec["tolerance"]
        if wanted is None:
            assert got is None, self.name
        else:
            slack = limits[f"{kind}abs"] + limits[f"{kind}rel"] * np.abs(wanted)
            assert np.all(np.abs(np.subtract(got, wanted)) <= slack), (self.name, got, wanted)

    def same_test(self, got, wanted):
        assert got["df"] == wanted["df"], self.name
        self.same(got["ss"], wanted["ss"])
        self.same(got["f"], wanted["f"])
        self.same(got["p"], wanted["p"], "p_")

    def same_fit(self, output):
        assert output["anova"]["residual"]["df"] == self.expected["residual"]["df"]
        self.same(output["anova"]["residual"]["ss"], self.expected["residual"]["ss"])
        self.same(output["anova"]["total_ss"], self.expected["fit"]["total_ss"])
        names = {"r2": "r2", "adj_r2": "adjusted_r2", "pred_r2": "predicted_r2"}
        for theirs, ours in (names | {"sigma": "sigma", "press": "press"}).items():
            if self.expected["fit"][theirs] is not None or "nist" not in self.name:
                self.same(output["diagnostics"][ours], self.expected["fit"][theirs])

    def same_table(self, output):
        rows = {row["term"]: row for row in output["anova"]["terms"]}
        assert rows.keys() == {row["term"] for row in self.expected["table"]}
        for wanted in self.expected["table"]:
            self.same_test(rows[wanted["term"]], wanted)
            self.same(rows[wanted["term"]]["partial_eta_sq"], wanted["partial_eta_sq"])
        self.same_fit(output)

    def pairs(self, found):
        """Each expected pair, with ours and the sign that turns ours the same way."""
        ours = {(str(one["a"]), str(one["b"])): (one, 1) for one in found}
        ours |= {(b, a): (one, -1) for (a, b), (one, _) in ours.items()}
        wanted = self.expected.get("pairs") or self.expected["nemenyi"]["pairs"]
        assert len(found) == len(wanted)
        return [(pair, *ours[pair["a"], pair["b"]]) for pair in wanted]


@pytest.fixture
def cases(shared):
    def of_kind(kind, count):
        found = [
            Case(path.parent, spec)
            for path in sorted(shared.glob("reference/*/expected.json"))
            for spec in json.loads(path.read_text())["analyses"]
            if spec["kind"] == kind
        ]
        assert len(found) >= count
        return found

    return of_kind


def test_anova_tables(cases, tmp_path):
    for case in cases("anova", 20):
        output = case.cli(tmp_path)
        case.same_table(output)
        case.same_table(
            analyze(case.results(), terms=case.terms, ss=case.spec["ss_type"]).to_dict()
        )
        said = " ".join(warning["text"] for warning in output["warnings"])
        for term in case.expected.get("not_estimable", []):
            assert f"{term} cannot be estimated: it is confounded with block" in said
        for cell in case.expected.get("empty_cells", []):
            assert ", ".join(f"{name}={level}" for name, level in cell.items()) in said
        for test in case.expected.get("random", {}).get("tests", []):
            case.same(output["anova"]["terms"][0]["p_nested"], test["p"], "p_")
            components = case.expected["random"]["variance_components"]
            for name, variance in output["anova"]["variance_components"].items():
                case.same(variance, components.pop(name))
            assert not components


def test_lenth(cases, tmp_path):
    for case in cases("effects", 3):
        lenth = case.cli(tmp_path)["lenth"]
        for figure in ("pse", "me", "sme", "df"):
            case.same(lenth[figure], case.expected["lenth"][figure])
        for got, wanted in zip(lenth["effects"], case.expected["effects"], strict=True):
            assert got["term"] == wanted["term"]
            case.same([got["effect"], got["t"]], [wanted["effect"], wanted["t"]])
            case.same(got["p"], wanted["p"], "p_")
        case.same(analyze(case.results()).lenth.sme, case.expected["lenth"]["sme"])


def test_tukey(cases, tmp_path):
    for case in cases("tukey", 4):
        factor = case.spec["options"]["compare"]
        found = [one for one in case.cli(tmp_path)["comparisons"] if one["factor"] == factor]
        for wanted, got, sign in case.pairs(found):
            case.same([sign * got["estimate"], got["se"]], [wanted["diff"], wanted["se"]])
            ends = sorted([sign * got["low"], sign * got["high"]])
            case.same(ends, [wanted["lower"], wanted["upper"]])
            case.same(got["p"], wanted["p"], "p_")

        model = given_model(collapse(case.results()), case.terms)
        column = model.fit.cells.space.columns(factor)[0]
        rows = level_rows(model.fit, column, model.fit.model.coding.levels[column])
        means = model.noise.estimate(model.fit, rows)
        case.same(means.value + model.fit.cells.centre, [m["mean"] for m in case.expected["means"]])
        case.same(means.se, [mean["se"] for mean in case.expected["means"]])


def test_surfaces_through_the_command_line(cases, tmp_path):
    for case in cases("rsm", 4):
        output = case.cli(tmp_path)
        case.same_table(output)
        case.same_test(output["anova"]["lack_of_fit"], case.expected["lack_of_fit"])
        case.same(
            output["anova"]["lack_of_fit"]["pure_error_ss"], case.expected["pure_error"]["ss"]
        )
        surface = output["surface"]
        case.same(surface["lack_of_fit_p"], case.expected["lack_of_fit"]["p"], "p_")
        if canonical := case.expected.get("canonical"):
            assert surface["nature"] == canonical["nature"]
            assert surface["inside"] == canonical["inside_data_box"]
            case.same(surface["predicted"], canonical["predicted"])
            for name, value in canonical["stationary_natural"].items():
                case.same(surface["stationary"][name], value)
            warned = {warning["code"] for warning in output["warnings"]}
            assert ("ridge" in warned) == canonical["near_ridge"]


def test_surfaces_in_the_reference_coding(cases):
    for case in cases("rsm", 4):
        model = given_model(collapse(case.results()), case.terms)
        fit, factors = model.fit, case.results().space.factors
        held = np.full(fit.cells.coded.shape[1], np.nan)
        for path, maximize in (("ascent", True), ("descent", False)):
            radii = case.spec["options"]["radii"]
            surface = describe(fit, range(len(factors)), held, maximize, radii)
            for got, wanted in zip(surface.path, case.expected[path], strict=True):
                case.same(list(got.settings.values()), list(wanted["natural"].values()))
                case.same(got.predicted, wanted["predicted"])

        coefficients = {one["term"]: one for one in case.expected["coefficients"]}
        assert len(surface.coefficients) == 1 + len(case.terms)
        for got in surface.coefficients:
            wanted = coefficients[got.term]
            case.same([got.estimate, got.se], [wanted["estimate"], wanted["se"]])
            case.same(got.p, wanted["p"], "p_")

        # The groups are runs of consecutive terms in a type I table.
        rows = iter(anova(fit, ss_type=1).terms)
        for group in case.expected["sequential"]:
            case.same(sum(next(rows).ss for _ in range(group["df"])), group["ss"])

        if canonical := case.expected.get("canonical"):
            case.same(surface.eigenvalues, canonical["eigenvalues"])
            case.same(np.abs(surface.eigenvectors), np.abs(canonical["eigenvectors"]))
            assert surface.near_ridge == canonical["near_ridge"]
            for factor in factors if surface.near_ridge else ():
                wanted = canonical["nearest_ridge_point_coded"][factor.name]
                case.same(factor.domain.code(surface.ridge_point[factor.name]), wanted)


def test_ranks(cases, tmp_path):
    for case in cases("ranks", 2):
        goal = "--maximize" if case.spec["options"]["higher_is_better"] else "--minimize"
        (ranking,) = case.cli(tmp_path, goal=goal)["ranks"]
        ranks = [case.expected["mean_ranks"][level] for level in ranking["levels"]]
        case.same(ranking["mean_ranks"], ranks)
        for ours, theirs in (
            ("friedman", "tie_corrected"),
            ("friedman_uncorrected", "no_tie_correction"),
        ):
            got, wanted = ranking[ours], case.expected[theirs]
            case.same(got["chi2"], wanted["friedman"]["chi2"])
            case.same(got["p"], wanted["friedman"]["p"], "p_")
            case.same(got["iman_davenport_f"], wanted["iman_davenport"]["f"])
            case.same(got["iman_davenport_p"], wanted["iman_davenport"]["p"], "p_")
        case.same(ranking["critical_difference"], case.expected["nemenyi"]["critical_difference"])
        for wanted, got, sign in case.pairs(ranking["pairs"]):
            case.same(sign * got["difference"], wanted["diff"])
            case.same(got["p_nemenyi"], wanted["p"], "p_")


def test_corrected_t(cases, tmp_path):
    for case in cases("corrected_t", 1):
        for wanted, got, sign in case.pairs(
            case.cli(tmp_path, "--test-fraction", "0.1")["comparisons"]
        ):
            assert (got["test"], got["df"]) == ("corrected_t", wanted["df"])
            case.same([sign * got["estimate"], got["se"]], [wanted["diff"], wanted["se"]])
            ends = sorted([sign * got["low"], sign * got["high"]])
            case.same(ends, [wanted["lower"], wanted["upper"]])
            case.same([got["p"], got["p_adjusted"]], [wanted["p"], wanted["p_holm"]], "p_")


def test_a_real_factorial_needs_no_option_but_its_response(shared, doe):
    table = shared / "data/ctr/karsein_ml1m_factorial.csv"
    table_rows = json.loads(doe("analyze", table, "--maximize", "test_auc", "--json").stdout)[
        "anova"
    ]
    percent = {row["term"]: 100 * row["ss"] / table_rows["total_ss"] for row in table_rows["terms"]}
    published = {"lr": 6.3, "emb_dim": 4.6, "vec_width": 2.0, "reg": 1.2, "k": 1.1, "grid": 1.0}
    assert {name: round(percent.pop(name), 1) for name in published} == published
    assert (len(percent), round(sum(percent.values()), 1)) == (15, 22.0)
