"""The front door for Python: whatever the command line does, a notebook can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from doe_ml.errors import DoeError, suggestion

if TYPE_CHECKING:
    from pandas import DataFrame

    from doe_ml.analysis.transforms import Transform
    from doe_ml.analysis.value import Analysis

Names = str | Sequence[str]
STUDY_SUFFIXES = (".yaml", ".yml")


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
    from doe_ml.campaign import run_study
    from doe_ml.study.load import load_study

    return run_study(
        load_study(study),
        function,
        workers=workers,
        gpus=gpus,
        scheduler=scheduler,
        retry_failed=retry_failed,
        keep_results=keep_results,
        restart=restart,
    )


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
    test_fraction: float | None = None,
) -> "Analysis":
    """Analyse a frame, a table's file, or what a study file has run so far.

    The keywords are the options of `doe analyze`. Lists of names may be comma-separated text.
    """
    from doe_ml.analysis.analyze import analyze as analyze_results
    from doe_ml.analysis.transforms import Transform

    if ss not in (1, 2, 3):
        raise DoeError(f"the type of sums of squares must be 1, 2 or 3 (got {ss!r}).")
    if transform not in (None, *get_args(Transform)):
        raise DoeError(
            f"unknown transform {transform}. {suggestion(transform, get_args(Transform))}"
        )
    if isinstance(terms, str):
        terms = terms.split(",")
    spelt = [term.strip() for term in terms or () if term.strip()] or None
    table_options: dict[str, Any] = {
        "maximize": maximize, "minimize": minimize, "factors": factors, "categorical": categorical,
        "log": log, "block": block, "baseline": baseline, "margin": margin,
        "test_fraction": test_fraction,
    }  # fmt: skip
    table = Path(data) if isinstance(data, str | PathLike) else data
    if isinstance(table, Path) and table.suffix.lower() in STUDY_SUFFIXES:
        return _analyze_study(table, table_options, terms=spelt, ss=ss, transform=transform)

    from doe_ml.tables.results import load_table

    results = load_table(table, terms=spelt, **table_options)
    return analyze_results(results, terms=spelt, ss=ss, transform=transform)


def _analyze_study(path: Path, table_options: Mapping[str, Any], **model: Any) -> "Analysis":
    from doe_ml.stages.schedule import Schedule
    from doe_ml.store.stored import read_stored
    from doe_ml.study.load import load_study

    if given := [name for name, value in table_options.items() if value not in (None, ())]:
        raise DoeError(
            f"{path}: --{given[0].replace('_', '-')} is for tables, as a study's file says that "
            "itself. Edit the file, or analyse what `doe export` writes."
        )
    study = load_study(path)
    stored = read_stored(study)
    if not stored.outcomes:
        raise DoeError(f"{path}: no trial has finished yet. Start them with `doe run {path}`.")
    schedule = Schedule(replace(study, overlap=stored.overlap))
    return schedule.findings(stored.rounds, stored.outcomes, **model)
