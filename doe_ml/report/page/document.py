"""A report as one value, which the page, the Markdown and a notebook each lay out."""

import re
from base64 import b64encode
from dataclasses import dataclass
from functools import cache, cached_property, partial
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from doe_ml.analysis.findings import Findings
from doe_ml.report.figures.checks import check_figures
from doe_ml.report.figures.comparisons import comparison_figures
from doe_ml.report.figures.effects import effect_figures
from doe_ml.report.figures.figure import Figure, Panel, render
from doe_ml.report.figures.importance import importance_figures
from doe_ml.report.figures.learned import learned_figures
from doe_ml.report.figures.search import search_figures
from doe_ml.report.page.controls import controls
from doe_ml.report.page.origin import Origin, read_origin
from doe_ml.report.text import sentences
from doe_ml.report.text.decision import decision
from doe_ml.report.text.methods import methods
from doe_ml.report.text.tables import tables
from doe_ml.secrets import printable
from doe_ml.study.file.schema import StudyFile

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_OUR_CODE = re.compile(rf"`((?:doe|role|{'|'.join(StudyFile.model_fields)})(?:[ :][a-z0-9 ]+)?)`")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=\s|$)")


@dataclass(frozen=True)
class Report:
    findings: Findings
    name: str | None = None  # of the table; a study knows its own

    @cached_property
    def origin(self) -> Origin | None:
        workings = self.findings.workings
        return read_origin(workings.study, self.findings.best.settings) if workings.study else None

    @cached_property
    def figures(self) -> list[Figure]:
        """Make the figures that apply."""
        found = [
            *importance_figures(self.findings),
            *effect_figures(self.findings),
            *search_figures(self.findings),
            *comparison_figures(self.findings),
            *learned_figures(self.origin),
            *check_figures(self.findings),
        ]
        return [figure for figure in found if figure.panels]

    def html(self) -> str:
        """One page that needs no other file."""
        return self._fill("page.html", profiler=controls(self.findings))

    def fragment(self) -> str:
        """Render HTML for a notebook, without scripts."""
        return self._fill("report.html", profiler=None)

    def markdown(self, folder: str) -> str:
        """Render Markdown, whose figures are in the relative path `folder`."""
        return self._fill("report.md", folder=Markup(quote(folder)))

    def _fill(self, template: str, **more: object) -> str:
        findings, origin = self.findings, self.origin
        name = origin.study.path.name if origin and origin.study.path else self.name
        return (
            _templates(template.endswith(".md"))
            .get_template(template)
            .render(
                title=(origin and origin.question) or f"What matters for {findings.response}?",
                subtitle=" · ".join(filter(None, [name, sentences.headline(findings)])),
                response=findings.response,
                decision=decision(findings),
                figures=self.figures,
                tables=tables(findings),
                inferred=findings.inferred,
                methods=methods(findings, origin),
                study=origin and origin.text,
                **more,
            )
        )


@cache
def _templates(markdown: bool) -> Environment:
    """Every value that a template writes is escaped, unless it is marked as our own markup."""

    def finalize(value: object) -> object:
        if isinstance(value, Markup) or not isinstance(value, str):
            return value
        return _as_markdown(value) if markdown else printable(value)

    templates = Environment(
        loader=PackageLoader("doe_ml.report.page"),
        autoescape=not markdown,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"image": _image, "code": partial(_code, markdown=markdown)}
    return templates


def _as_markdown(text: str) -> str:
    escaped = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", re.sub(r"\s+", " ", printable(text)))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def _image(panel: Panel) -> Markup:
    """As an image, a drawing can run nothing, and its ids cannot clash with another's."""
    drawing = re.sub(rb"\n +", b" ", render([panel], "svg"))
    return Markup("data:image/svg+xml;base64,%s") % b64encode(drawing).decode()


def _code(sentence: str, markdown: bool) -> Markup:
    """Messages put keys and commands in backticks."""
    parts = _OUR_CODE.split(printable(sentence))
    if markdown:
        return Markup("".join(f"`{p}`" if n % 2 else _as_markdown(p) for n, p in enumerate(parts)))
    marked = (Markup("<code>%s</code>") % p if n % 2 else p for n, p in enumerate(parts))
    return Markup().join(marked)
