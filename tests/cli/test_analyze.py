import json
import math
import random
import re

import pytest
from jsonschema import validate
from ruamel.yaml import YAML

import doe_ml
from doe_ml.schemas import json_schema

TRAIN = """
import random

def train(size, augment, note, seed):
    noise = random.Random(f"{size}{augment}{note}{seed}").gauss(0, 0.002)
    return {"accuracy": 0.7 + 0.05 * size + 0.03 * augment + noise, "latency": 10 * size + augment}
"""
STUDY = """
runner: {type: function, target: "train.py:train"}
maximize: accuracy
factors:
  size: [1, 2, 3]
  augment: [true, false]
  note: ["[red]x", "\\e[2Jy"]
baseline: {size: 1, augment: true, note: "[red]x"}
replicates: 3
confirm: 4
margin: 0.01
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)

    def finished(extra=""):
        (path := tmp_path / "s.yaml").write_text(STUDY + extra)
        doe_ml.run(path)
        return path

    return finished


def test_the_findings_come_first_in_sentences_that_fit_80_columns(study, doe):
    output = doe("analyze", study()).stdout
    opening = " ".join(output.split("\n\n")[0].split())
    assert "accuracy depends on size (" in opening
    assert re.search(r"note does not matter: .* at most 0\.00\d+, and the margin is 0\.01", opening)
    assert "Best settings: size=3, augment=true" in opening
    assert "on 4 fresh seeds, the score to quote" in opening
    assert "Against the baseline's 0.7" in opening
    assert re.search(r"without augment: +-0\.0(29|30)\d+ ± 0\.00", output)
    assert max(map(len, output.splitlines())) <= 80
    assert "[red]x" in output
    assert "\x1b" not in output


def test_every_json_output_follows_its_published_schema(study, doe):
    path = study()
    validate(YAML(typ="safe").load(path), json.loads(doe("schema").stdout))
    for command, schema in (("plan", "plan"), ("status", "status"), ("analyze", "analysis")):
        output = json.loads(doe(command, path, "--json").stdout)
        validate(output, json_schema(schema))
    assert output == doe_ml.analyze(path).to_dict()
    assert output["best"]["confirmed"]["low"] < 0.88 < output["best"]["confirmed"]["high"]


def test_an_export_analyses_like_its_study(study, doe, tmp_path):
    path = study()
    doe("export", path, "-o", "trials.csv")
    table = doe_ml.analyze(tmp_path / "trials.csv", maximize="accuracy", margin=0.01)
    own = doe_ml.analyze(path)
    assert [f.p for f in table.factors] == pytest.approx([f.p for f in own.factors])


def test_the_export_of_a_refined_study_keeps_its_factors_and_its_winner(doe, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "{maximize: y, budget: 30, factors: {a: [u, v], b: &unit {low: 0, high: 1}, c: *unit}}"
    )

    def train(a, b, c, seed):
        y = (a == "v") + b - (c - 0.4) ** 2 + random.Random(f"{a}{b}{c}{seed}").gauss(0, 0.02)
        return {"y": y, "z": 2 * y}

    own = doe_ml.run(tmp_path / "s.yaml", train).best
    doe("export", "s.yaml", "-o", "trials.csv")
    for metric, scale in (("y", 1), ("z", 2)):
        best = doe_ml.analyze(tmp_path / "trials.csv", maximize=metric).best
        assert best.settings == own.settings
        assert best.confirmed.mean == pytest.approx(scale * own.confirmed.mean)


@pytest.mark.parametrize("budget", [14, 30])
def test_an_export_keeps_ranges_apart_from_lists_though_they_took_few_values(doe, tmp_path, budget):
    (tmp_path / "s.yaml").write_text(
        f"{{maximize: y, budget: {budget}, factors: {{lr: {{low: 1.0e-5, high: 0.1, log: true}}, "
        "x: {low: 0, high: 1}, width: [16, 32, 64, 128, 256, 512], wd: [1.0e-4, 3.0e-4, 1.0e-3]}}"
    )

    def train(lr, x, width, wd, seed):
        return x - (math.log10(lr) + 2.6) ** 2 + random.Random(f"{lr}{x}{seed}").gauss(0, 0.005)

    own = doe_ml.run(tmp_path / "s.yaml", train)
    doe("export", "s.yaml", "-o", "trials.csv")
    table = doe_ml.analyze(tmp_path / "trials.csv", maximize="y")
    kinds = [[type(f.domain) for f in one.workings.results.space.factors] for one in (table, own)]
    assert kinds[0] == kinds[1]
    assert [(f.name, f.verdict, f.safe) for f in table.factors[:2]] == [
        (f.name, f.verdict, f.safe) for f in own.factors[:2]
    ]


def test_any_stored_metric_can_be_analysed(study):
    analysis = doe_ml.analyze(study(), minimize="latency")
    assert (analysis.best.settings["size"], analysis.best.observed) == (1, 10)
    assert analysis.best.confirmed is None


def test_the_pareto_front(study, doe):
    output = json.loads(doe("analyze", study(), "--pareto", "accuracy,latency", "--json").stdout)
    assert output["pareto"]["goals"] == {"accuracy": "maximize", "latency": "minimize"}
    latencies = [point["metrics"]["latency"] for point in output["pareto"]["front"]]
    assert latencies == [31, 30, 21, 20, 11, 10]


def test_the_winner_is_the_best_that_meets_the_requirements(study):
    best = doe_ml.analyze(study('require: ["latency <= 20"]')).best
    assert (best.settings["size"], best.settings["augment"]) == (2, False)
    assert best.metrics == {"latency": 20}


def test_no_winner_where_no_setting_meets_them(study):
    analysis = doe_ml.analyze(study('require: ["latency < 10"]'))
    assert analysis.best.settings == {}
    (text,) = (note.text for note in analysis.warnings if note.code == "requirement_unmet")
    assert "No setting met latency < 10" in text
    assert "size=1, augment=false" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minimize": "latenzy"}, "no trial reports the metric latenzy. Did you mean latency?"),
        ({"pareto": "accuracy"}, "needs two or more metrics"),
        ({"pruning": False}, "--no-pruning is for tables"),
        ({"block": "seed"}, "--block is for tables"),
        ({"terms": "size,sise"}, "Did you mean size?"),
        ({"terms": "note^2"}, "takes a power of note, which is categorical"),
        ({"ss": 4}, "must be 1, 2 or 3"),
    ],
)
def test_a_bad_option_is_named(study, options, message):
    with pytest.raises(doe_ml.DoeError, match=message):
        doe_ml.analyze(study(), **options)


def test_bad_input_ends_with_status_2_and_no_traceback(doe, tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY)
    assert doe("analyze", "s.yaml", status=2).stderr == (
        "error: s.yaml: no trial has finished yet. Start them with `doe run s.yaml`.\n"
    )
