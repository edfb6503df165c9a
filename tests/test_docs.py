"""The manual's commands run, its studies load, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import doe_ml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_tutorial_runs_as_written(doe, tmp_path):
    page = ROOT / "docs/tutorial.md"
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "doe"
        printed += doe(*arguments).stdout
    assert "loss depends on lr" in printed
    assert (tmp_path / "report.html").is_file()

    yaml = YAML(typ="safe")
    shown, written = yaml.load(blocks(page, "yaml")[0]), yaml.load(tmp_path / "study.yaml")
    assert shown == {key: written[key] for key in shown}


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_the_python_examples_run(name):
    examples = blocks(ROOT / name, "python")
    assert examples
    for example in examples:
        exec(example, scope := {})
        assert scope["analysis"].factors[0].verdict == "active"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_whole_studies_can_be_planned_and_commands_exist(page, doe):
    for text in blocks(page, "yaml"):
        study = YAML(typ="safe").load(text)
        if "factors" in study and study.keys() & {"maximize", "minimize"}:
            study.pop("runner", None)
            assert doe_ml.plan(study).to_dict()["trials"]
    used = re.findall(r"(?:^|`)doe ([a-z]+)([^`\n#]*)", page.read_text(), re.MULTILINE)
    for command in {command for command, _ in used}:
        options = {
            o for name, rest in used if name == command for o in re.findall(r"--[a-z-]+", rest)
        }
        assert options <= set(re.findall(r"--[a-z-]+", doe(command, "--help").stdout))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
