from importlib.metadata import distribution
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from doe_ml.schemas import json_schema

ROOT = Path(__file__).parents[1]
STUDIES = sorted([*ROOT.glob("studies/*.yaml"), *ROOT.glob("doe_ml/cli/templates/*/study.yaml")])


@pytest.fixture(scope="module")
def editor():
    Draft202012Validator.check_schema(schema := json_schema("study"))
    return Draft202012Validator(schema)


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_editor_accepts_every_shipped_study(editor, path):
    editor.validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize(
    ("runner", "valid"),
    [
        ({"type": "command", "run": "x", "metrics": {"a": r"a (\S+)", "b": {"take": "max"}}}, True),
        ({"type": "command", "run": "x", "metrics": {"b": {"take": "best"}}}, False),
        ({"type": "function"}, False),
        ({"type": "sklearn", "fold": 5}, False),
        ({"type": "a_plug_in", "anything": 1}, True),
        ("a_plug_in", True),
    ],
)
def test_an_editor_checks_a_runners_options(editor, runner, valid):
    assert editor.is_valid({"factors": {"x": [1, 2]}, "runner": runner}) == valid


def test_an_editor_offers_every_built_in_runner(editor):
    offered = editor.schema["properties"]["runner"]["properties"]["type"]["anyOf"][0]["enum"]
    assert set(offered) == distribution("doe-ml").entry_points.select(group="doe_ml.runners").names
