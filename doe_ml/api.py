"""The front door for Python: whatever the command line does, a notebook can do."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from doe_ml.errors import DoeError, suggestion
from doe_ml.store.paths import STUDY_SUFFIXES, Layout
from doe_ml.study.levels import Names, as_list

if TYPE_CHECKING:
    from pandas import DataFrame

    from doe_ml.analysis.verdicts.transforms import Transform
    from doe_ml.campaign.ask_tell import Receipt
    from doe_ml.notebook import Analysis

REPORT_SUFFIXES = (".html", ".htm", ".md")


def run(
    study: str | PathLike[str] | Mapping[str, Any],
    function: Callable[..., Any] | None = None,
    *,
    workers: int | None = None,
    gpus: str | Sequence[int] | None = None,
    scheduler: Any = None,
    retry_failed: bool = False,
    keep_results: bool = False,
    restart: bool = False,
) -> "Analysis":
    """Run whatever a study still has to do, and return its findings.

    A study file keeps its results beside it, as with `doe run`; a mapping with the same keys keeps
    none. `function` takes the place of the runner, and is called with each trial's settings.
    `scheduler` is a Dask scheduler's address, or one of Dask's cluster objects.
    """
    from doe_ml.store.lock import require_posix

    require_posix()  # before the modules that need it are imported
    from doe_ml.campaign.run import run_study
    from doe_ml.notebook import Analysis
    from doe_ml.study.file.load import load_study

    loaded = load_study(study)
    findings = run_study(
        loaded,
        function,
        workers=workers,
        gpus=gpus,
        scheduler=scheduler,
        retry_failed=retry_failed,
        keep_results=keep_results,
        restart=restart,
        notify=lambda notice: print(notice, file=sys.stderr),
    )
    return Analysis.of(findings, loaded)


def ask(study: str | PathLike[str], *, retry_failed: bool = False) -> list[dict[str, Any]]:
    """The pending trials, as the rows of `doe ask`. With none, the study is finished."""
    from doe_ml.campaign.ask_tell import ask_study
    from doe_ml.study.file.load import load_study
    from doe_ml.tables.export import PendingTrials

    loaded = load_study(study)
    trials = ask_study(loaded, retry_failed, lambda notice: print(notice, file=sys.stderr))
    return list(PendingTrials(loaded, trials).rows())


def tell(
    study: str | PathLike[str],
    results: "str | PathLike[str] | DataFrame | Iterable[Mapping[str, Any]]",
    *,
    replace: bool = False,
) -> "Receipt":
    """Store results from a file, a frame or rows. Each has its `trial`, and the metrics by name.

    With `replace`, a result that differs from the stored one corrects it.
    """
    from pandas import DataFrame

    from doe_ml.campaign.ask_tell import tell_study
    from doe_ml.study.file.load import load_study

    if isinstance(results, str | PathLike):
        return tell_study(load_study(study), Path(results), replace)
    if not isinstance(results, DataFrame):
        from doe_ml.tables.tell import rows_frame

        results = rows_frame(results)
    return tell_study(load_study(study), results, replace)


def analyze(
    data: "str | PathLike[str] | DataFrame",
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    factors: Names | None = None,
    categorical: Names = (),
    log: Names = (),
    block: Names = (),
    terms: Names | None = None,
    ss: int = 2,
    transform: "Transform | None" = None,
    baseline: Mapping[str, Any] | None = None,
    margin: float | None = None,
    observational: bool | None = None,
    test_fraction: float | None = None,
    pareto: Names = (),
    study: str | None = None,
    pruning: bool = True,
) -> "Analysis":
    """Analyse a frame, a table's file, a tuner's own results, or what a study file has run so far.

    The keywords are the options of `doe analyze`. Lists of names may be comma-separated text.
    """
    from doe_ml.analysis.analyze import analyze as analyze_results
    from doe_ml.analysis.verdicts.transforms import Transform
    from doe_ml.analysis.winner.pareto import split_goal

    if ss not in (1, 2, 3):
        raise DoeError(f"the type of sums of squares must be 1, 2 or 3 (got {ss!r}).")
    if transform not in (None, *get_args(Transform)):
        raise DoeError(
            f"unknown transform {transform}. {suggestion(transform, get_args(Transform))}"
        )
    # A block is always fitted, so naming it among the terms changes nothing.
    spelt = [term for term in as_list(terms) if term not in as_list(block)] or as_list(terms)
    model: dict[str, Any] = {"ss": ss, "transform": transform, "pareto": as_list(pareto)}
    options: dict[str, Any] = {
        "factors": factors, "categorical": categorical, "log": log, "block": block,
        "baseline": baseline, "margin": margin, "test_fraction": test_fraction,
        "observational": observational, "study": study,
    }  # fmt: skip
    table = Path(data) if isinstance(data, str | PathLike) else data
    if isinstance(table, Path) and table.suffix.lower() in STUDY_SUFFIXES:
        given = [name for name, value in options.items() if value not in (None, ())]
        if given := given + ["no-pruning"] * (not pruning):
            raise DoeError(
                f"{table}: --{given[0].replace('_', '-')} is for tables, as a study's file says "
                "that itself. Edit the file, or analyse what `doe export` writes."
            )
        return _analyze_study(table, maximize, minimize, terms=spelt or None, **model)

    from doe_ml.notebook import Analysis
    from doe_ml.tables.load import load_table

    others = [split_goal(text)[0] for text in model["pareto"]]
    results = load_table(
        table,
        maximize=maximize,
        minimize=minimize,
        terms=spelt or None,
        metrics=others,
        pruning=pruning,
        **options,
    )
    return Analysis.of(analyze_results(results, terms=spelt or None, **model))


def write_report(
    source: "Analysis | str | PathLike[str] | DataFrame",
    output: str | PathLike[str],
    *,
    figures: str | PathLike[str] | None = None,
    **options: Any,
) -> None:
    """Write one offline page (.html) or Markdown (.md), and SVG and PDF files into `figures`.

    `source` is an `Analysis`, or else it and `options` go to `analyze`.
    """
    from doe_ml.notebook import Analysis

    path = Path(source) if isinstance(source, str | PathLike) else None
    if (output := Path(output)).suffix.lower() not in REPORT_SUFFIXES:
        raise DoeError(f"{output}: a report's name must end in .html or .md.")
    if isinstance(source, Analysis) and options:
        raise DoeError(f"{next(iter(options))} cannot change an Analysis. Give it to `analyze`.")
    analysis = source if isinstance(source, Analysis) else analyze(source, **options)

    from doe_ml.report.page.document import Report
    from doe_ml.report.page.files import write

    write(Report(analysis, path.name if path else None), output, Path(figures) if figures else None)


def _analyze_study(
    path: Path, maximize: str | None, minimize: str | None, **model: Any
) -> "Analysis":
    from doe_ml.campaign.notices import left_behind, rename_notice, stale_notice
    from doe_ml.campaign.state import StudyState
    from doe_ml.notebook import Analysis
    from doe_ml.results.results import Note
    from doe_ml.store.queries import read_stale
    from doe_ml.study.file.load import load_study

    if maximize and minimize:
        raise DoeError(
            "give --maximize or --minimize, not both. For two metrics there is --pareto."
        )
    study = load_study(path)
    state = StudyState(study)
    if not state.outcomes:
        orphans = left_behind(study)
        advice = rename_notice(study, orphans) if orphans else f"Start them with `doe run {path}`."
        raise DoeError(f"{path}: no trial has finished yet. {advice}")
    goal = (metric, bool(maximize)) if (metric := maximize or minimize) else None
    findings = state.findings(goal=goal, **model)
    if changed := read_stale(study, Layout.beside(path)):
        stale = Note("stale", stale_notice(changed))
        findings = replace(findings, warnings=(stale, *findings.warnings))
    return Analysis.of(findings, study)
