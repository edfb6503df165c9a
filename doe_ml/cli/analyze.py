"""`doe analyze` and `doe report`, which share their options."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from doe_ml.cli.options import AsJson
from doe_ml.errors import DoeError
from doe_ml.study.levels import as_list

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="A .html or .md file. Default: NAME-report.html."
    ),
]
Figures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write each figure as SVG and PDF.")
]
Source = Annotated[
    Path,
    typer.Argument(
        metavar="STUDY|TABLE", help="A study's YAML file, a table, or a tuner's results."
    ),
]


def _columns(purpose: str) -> Any:
    return typer.Option(metavar="A,B", help=purpose)


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table options, which it receives as `**options`."""
    own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    shared = signature(_keywords).parameters

    @wraps(command)
    def extended(**given: Any) -> None:
        options = _keywords(**{name: given.pop(name) for name in shared})
        command(**given, **options)

    parameters = [*own, *shared.values()]
    extended.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    extended.__annotations__ = {one.name: one.annotation for one in parameters}
    return extended


def _keywords(
    maximize: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Higher is better.")
    ] = None,
    minimize: Annotated[str | None, typer.Option(metavar="COLUMN", help="Lower is better.")] = None,
    factors: Annotated[list[str] | None, _columns("The factors. Default: inferred.")] = None,
    categorical: Annotated[list[str] | None, _columns("Numbers that are only labels.")] = None,
    log: Annotated[list[str] | None, _columns("Factors on a log scale.")] = None,
    block: Annotated[list[str] | None, _columns("Blocks, such as seed or fold.")] = None,
    terms: Annotated[
        str | None, typer.Option(metavar="A,B,A:B,A^2", help="Fit exactly these terms.")
    ] = None,
    ss: Annotated[int, typer.Option(metavar="1|2|3", help="The type of sums of squares.")] = 2,
    transform: Annotated[
        Literal["none", "log", "logit", "rank"] | None,
        typer.Option(help="The scale of the verdicts' tests. Default: chosen."),
    ] = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="A=1,B=X", help="The levels to compare against.")
    ] = None,
    margin: Annotated[float | None, typer.Option(help="The smallest change worth having.")] = None,
    test_fraction: Annotated[
        float | None, typer.Option(help="The test share, where blocks re-split one data set.")
    ] = None,
    pareto: Annotated[
        list[str] | None,
        _columns("List the front of these metrics; A:min or A:max says which way."),
    ] = None,
    observational: Annotated[
        bool | None,
        typer.Option("--observational/--planned", help="Whether results steered the settings."),
    ] = None,
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the studies in Optuna's storage.")
    ] = None,
    no_pruning: Annotated[
        bool, typer.Option("--no-pruning", help="Runs that stopped early have final scores too.")
    ] = False,
) -> dict[str, Any]:
    """The options as `api.analyze` takes them."""
    return {
        "maximize": maximize,
        "minimize": minimize,
        "factors": _names(factors) or None,
        "categorical": _names(categorical),
        "log": _names(log),
        "block": _names(block),
        "terms": terms,
        "ss": ss,
        "transform": transform,
        "baseline": dict(map(_setting, _names(baseline))) or None,
        "margin": margin,
        "test_fraction": test_fraction,
        "observational": observational,
        "pareto": _names(pareto),
        "study": study,
        "pruning": not no_pruning,
    }


def _names(options: list[str] | None) -> tuple[str, ...]:
    """`--block a,b` and `--block a --block b` mean the same."""
    return tuple(as_list(",".join(options or ())))


def _setting(text: str) -> tuple[str, Any]:
    from doe_ml.tables.read.escaping import read_level

    name, equals, level = text.partition("=")
    if not equals:
        raise DoeError(f'--baseline needs name=level pairs (got "{text}"), as in model=knn,k=5.')
    return name.strip(), read_level(level.strip())


@with_table_options
def analyze(source: Source, as_json: AsJson = False, **options: Any) -> None:
    """Say which factors matter, how sure that is, and which values are best."""
    from doe_ml import api
    from doe_ml.report.terminal.console import print_json
    from doe_ml.report.terminal.findings import print_findings

    analysis = api.analyze(source, **options)
    if as_json:
        print_json(analysis.to_dict())
    else:
        print_findings(analysis)


@with_table_options
def report(source: Source, output: Output = None, figures: Figures = None, **options: Any) -> None:
    """Write the findings as one offline page, with figures and a profiler."""
    from doe_ml import api

    output = output or source.parent / f"{source.stem}-report.html"
    api.write_report(source, output, figures=figures, **options)
    typer.echo(f"Wrote {output}" + (f", and the figures in {figures}." if figures else "."))
