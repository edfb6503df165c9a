"""`doe status` for a person."""

from dataclasses import asdict
from pathlib import Path

from doe_ml.campaign.early_failures import kind_of
from doe_ml.campaign.notices import stale_notice
from doe_ml.campaign.status import Failure, Status
from doe_ml.designs.design import counted
from doe_ml.report.terminal.console import console, table, text
from doe_ml.study.levels import spell_settings

KINDS_SHOWN = 10
TRIALS_SHOWN = 3  # of each kind of failure


def print_status(status: Status) -> None:
    out = console()
    out.print(text(_headline(status), "bold"))
    if status.stale:
        out.print(text(stale_notice(status.stale), "red"))
    if status.seconds_left is not None:
        out.print(text(f"The planned trials need about {duration(status.seconds_left)} more."))
    if best := status.best:
        found = f"{status.response} {best.value:.6g} at {spell_settings(best.settings)}"
        out.print(text(f"Best single trial so far (observed, not confirmed): {found}."))
    if status.outside:
        outside = counted(status.outside, "trial")
        out.print(text(f"Stored, but outside the edited study and not analysed: {outside}."))

    shown = [name for name, count in asdict(status.trials).items() if count or name == "done"]
    rows = [
        [stage, *(f"{getattr(counts, name):,}" for name in shown)]
        for stage, counts in status.stages.items()
    ]
    out.print()
    out.print(table(["stage", *shown], rows))
    if "probe" in status.stages:
        out.print(text("A probe moves one factor from the best settings, so it may score badly."))
    _print_failures(status.failures)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def short_path(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _headline(status: Status) -> str:
    counts = status.trials
    ended = counts.total - counts.pending - counts.running
    total = counted(counts.total, "trial")
    share = f"{ended:,} of {total} finished"
    if ended > counts.done:
        share += f", {ended - counts.done:,} of them without a result"
    match status.state:
        case "not started":
            return f"Not started: {total} pending. `doe run` starts the study."
        case "running":
            return f"Running in {status.holder}: {share}."
        case "unfinished":
            return f"Not running: {share}. `doe run` continues the study."
        case "finished":
            reason = f" Refinement stopped: {status.stopped}." if status.stopped else ""
            return f"Finished: {share}.{reason}"


def _print_failures(failures: list[Failure]) -> None:
    out = console()
    kinds: dict[str, list[Failure]] = {}
    for failure in failures:
        kinds.setdefault(kind_of(failure.status, failure.error), []).append(failure)
    for alike in sorted(kinds.values(), key=len, reverse=True)[:KINDS_SHOWN]:
        out.print()
        count = counted(len(alike), "trial")
        out.print(text(f"{alike[0].status}, {count}: {alike[0].error}", "red"))
        for failure in alike[:TRIALS_SHOWN]:
            out.print(text(f"  {spell_settings(failure.settings)}, seed={failure.seed}"))
            if failure.log:
                out.print(text(f"    {short_path(Path(failure.log))}"), soft_wrap=True)
    if failures:
        out.print()
        out.print(text("`--json` lists every failure. `doe run --retry-failed` runs them again."))
