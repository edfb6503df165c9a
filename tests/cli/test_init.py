import json

import pytest


@pytest.mark.parametrize("template", [(), ("function",), ("command",)])
def test_a_template_runs_as_it_is(doe, template):
    assert "doe run study.yaml" in doe("init", *template).stdout
    doe("run", "study.yaml")
    analysis = json.loads(doe("analyze", "study.yaml", "--json").stdout)
    assert analysis["trials"]["failed"] == 0
    assert analysis["factors"][0]["verdict"] == "active"
    assert analysis["best"]["confirmed"]


@pytest.mark.parametrize("name", ["study.yaml", "example_function.py"])
def test_nothing_is_overwritten_or_half_written(doe, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"{name} exists" in doe("init", "function", status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_the_study_can_go_elsewhere(doe, tmp_path):
    assert (
        "doe run 'my work/first.yaml'" in doe("init", "command", "-o", "my work/first.yaml").stdout
    )
    written = {path.name for path in (tmp_path / "my work").iterdir()}
    assert written == {"first.yaml", "example_script.py"}


def test_an_unknown_template(doe):
    assert "Did you mean sklearn?" in doe("init", "sklern", status=2).stderr
