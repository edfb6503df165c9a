"""`doe report`, `write_report` and the notebook, without a browser."""

import json
import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure as Sheet

import doe_ml
from doe_ml.report.figures.figure import render
from doe_ml.report.page.document import Report
from doe_ml.report.text import sentences
from doe_ml.report.text.decision import decision
from doe_ml.report.text.methods import methods
from doe_ml.report.text.tables import tables
from doe_ml.results.results import Note

STUDY = """# Does size matter? The old key was hunter2.
runner:
  type: command
  run: "echo score={size}.{seed} {kind}"
  env: {SERVICE: hunter2}    # or hunter2
maximize: score
factors:
  size: [1, 2]
  kind: [a, b]
design: factorial
replicates: 2
"""


def names(analysis):
    return {figure.name for figure in Report(analysis).figures}


def texts(svg):
    return [one.text for one in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_studys_page_has_its_question_and_file_but_not_its_secrets(doe, tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY)
    analysis = doe_ml.run(tmp_path / "s.yaml", workers=1)
    assert doe("report", "s.yaml").stdout == "Wrote s-report.html.\n"
    page = (tmp_path / "s-report.html").read_text()
    assert "<h1>Does size matter?</h1>" in page
    assert "env: {SERVICE: '***'}" in unescape(page)
    assert "a full factorial design of 4 points, each run with the same 2 seeds" in page
    assert "hunter2" not in page + Report(analysis).markdown("figures")
    assert page.startswith(Report(analysis).html())


def test_a_table_as_markdown_with_figures_for_a_paper(doe, tmp_path):
    (tmp_path / "t.csv").write_text("lr,y\n0.001,1\n0.001,1.2\n0.01,3\n0.01,3.1\n0.1,2\n0.1,2.3\n")
    doe("report", "t.csv", "--maximize", "y", "--log", "lr", "-o", "a/r.md", "--figures", "my figs")
    links = re.findall(r"!\[.*\]\((.*)\)", (tmp_path / "a/r.md").read_text())
    assert "../my%20figs/main-effects.svg" in links
    assert len(list((tmp_path / "my figs").iterdir())) == 2 * len(links)
    assert (tmp_path / "my figs/main-effects.pdf").read_bytes().startswith(b"%PDF")

    drawing = ElementTree.parse(tmp_path / "my figs/main-effects.svg")
    places = {one.text: float(one.get("x")) for one in drawing.findall(".//{*}text")}
    assert places["0.01"] == pytest.approx((places["0.001"] + places["0.1"]) / 2)


def test_markup_stays_text_in_markdown(example, odd_levels, tmp_path):
    doe_ml.write_report(example("odd"), tmp_path / "r.md")
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse((tmp_path / "r.md").read_text())
    parts = [part for block in blocks for part in block.children or ()]
    assert {part.type for part in parts} <= {"text", "image", "strong_open", "strong_close"}
    assert set(odd_levels) <= {part.content for part in parts}
    images = [part.attrs["src"] for part in parts if part.type == "image"]
    assert images
    assert all((tmp_path / image).is_file() for image in images)


def test_every_view_says_the_same(example):
    analysis = example("switches")
    wanted = [*sentences.verdicts(analysis), *(c for t in tables(analysis) for c in t.rows[0])]
    notebook = analysis._repr_html_()
    assert "<script" not in notebook
    for view in (unescape(notebook), Report(analysis).markdown("f").replace("\\", "")):
        assert [text for text in wanted if text not in view] == []


@pytest.mark.parametrize(
    ("case", "own"),
    [
        ("tuned", {"shares", "interactions", "surface", "progress", "failures"}),
        ("switches", {"shares", "slices", "interactions", "half-normal", "pareto"}),
        ("odd", {"shares", "slices", "interactions", "comparisons", "ranks"}),
        ("cliff", {"surface", "progress"}),
    ],
)
def test_only_the_figures_that_apply_are_drawn(example, case, own):
    assert names(example(case)) - {"residuals"} == {"penalties", "main-effects", *own}
    assert Report(example(case)).figures[0].name == "penalties"


def test_a_small_penalty_can_be_read_beside_a_cliff(example):
    analysis = example("cliff")
    Report(analysis).figures[0].panels[0].draw(axes := Sheet().add_subplot())
    penalties = {one.name: one.penalty.estimate for one in analysis.factors}
    assert penalties["lr"] > 0.7
    assert penalties["aug"] == pytest.approx(0.02, abs=0.01)
    to_axes = axes.transData + axes.transAxes.inverted()
    places = to_axes.transform([(x, 0) for x in (analysis.margin, penalties["aug"])])[:, 0]
    assert min(np.diff([0, *places])) > 0.05


def test_a_penalty_with_failures_is_drawn_without_a_limit(example):
    figure = Report(example("tuned")).figures[0]
    figure.panels[0].draw(axes := Sheet().add_subplot())
    (arrow,) = (line for line in axes.lines if line.get_marker() == ">")
    assert (arrow.get_xdata()[1], arrow.get_ydata()[1]) == (axes.get_xlim()[1], 0)
    assert "no upper limit" in figure.caption


def test_probes_are_marked_in_the_progress(example):
    (figure,) = (one for one in Report(example("cliff")).figures if one.name == "progress")
    assert "probe" in texts(render(figure.panels, "svg"))


@pytest.mark.parametrize(("noise", "name"), [(0, "repeated"), (1e-3, "confirmed")])
def test_the_progress_calls_no_score_confirmed_where_the_seed_is_ignored(noise, name):
    study = {"factors": {"x": {"low": 0, "high": 1}}, "maximize": "y", "budget": 14}
    analysis = doe_ml.run(study, lambda x, seed: noise * (seed % 97) / 97 - (x - 0.4) ** 2)
    (figure,) = (one for one in Report(analysis).figures if one.name == "progress")
    shown = texts(render(figure.panels, "svg"))
    assert [word for word in ("repeated", "confirmed") if word in shown] == [name]


def test_main_effects_are_drawn_where_nothing_can_be_chosen():
    frame = pd.DataFrame({"dataset": list("aabbb"), "y": [1, 1.1, 2, 2.2, 2.1]})
    assert "main-effects" in names(doe_ml.analyze(frame, maximize="y"))


@pytest.mark.parametrize(
    "y",
    [[1.0] * 6, [1.0] + [np.nan] * 5, [1, 2, 3] * 2, [1, 1e9, 2, 1.5, 3e9, np.inf]],
    ids=["constant", "one result", "no noise", "diverged"],
)
def test_awkward_results_still_give_a_page(y):
    frame = pd.DataFrame({"x": [1, 2, 3] * 2, "y": y})
    page = Report(doe_ml.analyze(frame, minimize="y", factors="x")).html()
    assert "What matters" in page
    assert not re.search(r"\b(nan|None)\b", re.sub(r'src="[^"]*"|"arrays":[^]]*', "", page))


@pytest.mark.parametrize(
    ("slope", "baseline", "confirm", "advice"),
    [
        (1, 0, 3, "Replace the baseline"),
        (1, 1, 3, "Keep the baseline"),
        (-1, 1, 3, "Replace the baseline"),
        (1, 0, 0, "Confirm the best settings on fresh seeds: add `confirm: 5`"),
        (1, 1, 0, "Keep the baseline"),
    ],
)
def test_the_first_step_follows_the_evidence(slope, baseline, confirm, advice):
    goal = "maximize" if slope > 0 else "minimize"
    study = {"factors": {"x": [0, 1]}, goal: "y", "baseline": {"x": baseline}, "confirm": confirm}
    analysis = doe_ml.run(
        study | {"replicates": 3},
        lambda x, seed: x + np.random.default_rng([x, seed]).random() / 99,
    )
    assert decision(analysis).next_steps[0].startswith(advice)


def test_a_baseline_that_misses_a_requirement_is_not_kept():
    study = {"factors": {"x": [0, 1]}, "maximize": "y", "baseline": {"x": 1}, "confirm": 2}
    analysis = doe_ml.run(study | {"require": ["cost < 1"]}, lambda x: {"y": x, "cost": x})
    assert decision(analysis).next_steps[0].endswith("the baseline does not meet cost < 1.")


def test_a_lead_within_noise_is_no_claim():
    def train(model, x, seed):
        return np.random.default_rng([ord(model), seed]).normal() - 50 * (model == "c") - x

    factors = {"model": {"levels": list("abc"), "role": "compare"}, "x": [0, 1]}
    study = {"factors": factors, "maximize": "y", "budget": 40, "confirm": 4}
    analysis = doe_ml.run(study, train)
    winner = analysis.best.settings["model"]
    (rival,) = {"a", "b"} - {winner}
    assert f"Do not claim that {winner} beats {rival}." in " ".join(decision(analysis).next_steps)
    assert "no part in the choice" not in methods(analysis, None)


def test_a_note_keeps_its_words_but_not_forty_settings():
    point = ", ".join(f"f{n}=0.5" for n in range(40))
    assert sentences.abridge(Note("tie", f"Such as {point}. Choose by cost, or not.")) == (
        "Such as f0=0.5, f1=0.5, f2=0.5, ..., f39=0.5. Choose by cost, or not."
    )


def test_the_methods_tell_every_stage(example):
    analysis = example("tuned")
    text = methods(analysis, Report(analysis).origin)
    assert "lr (0.0001 to 0.1, log scale)" in text
    assert "momentum (0, 0.9; for optimizer sgd)" in text
    assert f"leave out {analysis.trials.failed} trials that failed" in text
    assert "guided by a Gaussian-process surrogate" in text
    assert "on 4 fresh seeds" in text


@pytest.mark.parametrize(
    ("runner", "rest", "named"),
    [
        (
            {"type": "constrained", "data": "coupon"},
            {"minimize": "mse", "fixed": {"model": "mlp"}},
            "coupon",
        ),
        (
            {"type": "karsein", "data": "clicks", "rows": 2000},
            {
                "maximize": "auc",
                "fixed": {"towers": "explicit", "explicit_widths": [2], "epochs": 1},
            },
            "(layer explicit.0)",
        ),
    ],
)
def test_the_winners_learned_curves_are_drawn(tmp_path, runner, rest, named):
    study = {"runner": runner, "factors": {"lr": [1e-5, 0.01]}, "design": "factorial", **rest}
    (tmp_path / "s.yaml").write_text(json.dumps(study))
    analysis = doe_ml.run(tmp_path / "s.yaml", workers=1)
    report = Report(analysis)
    ((settings, folder),) = report.origin.winners_files
    assert settings == analysis.best.settings
    (figure,) = (one for one in report.figures if one.name == "learned-curves")
    assert any(named in text for text in texts(render(figure.panels[:1], "svg")))
    for file in folder.iterdir():
        file.write_bytes(b"")
    assert "learned-curves" not in names(analysis)


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("study.yaml", {}, "must end in .html or .md"),
        ("file/report.md", {}, "cannot write .*file"),
        ("report.html", {"maximize": "y"}, "maximize cannot change an Analysis"),
    ],
)
def test_a_bad_request_is_named(example, tmp_path, output, options, message):
    (tmp_path / "file").touch()
    with pytest.raises(doe_ml.DoeError, match=message):
        doe_ml.write_report(example("empty_cell"), tmp_path / output, **options)


def test_a_design_too_small_to_estimate_anything_prints_no_empty_tables():
    factors = {name: {"low": 0, "high": 1} for name in "abcdefg"} | {"h": [True, False]}
    study = {"factors": factors, "maximize": "y", "design": {"type": "sobol", "runs": 4}}
    analysis = doe_ml.run(study, lambda a, **others: a)
    assert [table.title for table in tables(analysis)] == ["Factors"]
    assert sentences.conclusions(analysis)[0].startswith("Undecided on a, ")
