"""A run's progress on standard error: a bar on a terminal, and a few plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from doe_ml.campaign.early_failures import kind_of
from doe_ml.campaign.progress import RunProgress, Watcher
from doe_ml.report.terminal.console import console, text
from doe_ml.report.terminal.status import duration, short_path
from doe_ml.store.paths import Layout
from doe_ml.study.levels import spell_settings

REDRAW = 0.1  # seconds between two drawings of the bar
FIRST_PAUSE, LONGEST_PAUSE = 5, 300  # seconds between plain lines; the pause doubles
FAILURES_SHOWN = 5  # kinds; `doe status` has them all


@contextmanager
def showing_progress() -> Iterator[Watcher]:
    display = _Display()
    try:
        yield display.update
    finally:
        with suppress(OSError):
            display.close()


def summary(progress: RunProgress) -> str:
    bound = "at most " if progress.open_ended and progress.study.budget else ""
    parts = [f"{progress.finished:,} of {bound}{progress.total:,} trials"]
    if progress.failed:
        parts.append(f"{progress.failed:,} failed")
    if progress.best is not None:
        parts.append(f"best {progress.study.metric} {progress.best:.4g}")
    if progress.stalled:
        parts.append("waiting for a worker")
    elif left := progress.seconds_left:
        parts.append(f"{duration(left)} left")
    return ", ".join(parts)


class _Display:
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live = None
        if self._console.file.isatty() and self._console.is_interactive:
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._progress: RunProgress | None = None
        self._stage = ""
        self._due = 0.0
        self._pause = FIRST_PAUSE
        self._failures = 0
        self._kinds: set[str] = set()

    def update(self, progress: RunProgress) -> None:
        self._progress = progress
        with suppress(OSError):  # a closed terminal is no reason to stop days of training
            self._tell_new_failures(progress)
            if time.monotonic() >= self._due or progress.stage != self._stage:
                self._draw(progress)

    def close(self) -> None:
        if self._progress:
            self._draw(self._progress)
        if self._live:
            self._live.stop()

    def _draw(self, progress: RunProgress) -> None:
        self._stage = progress.stage
        self._due = time.monotonic() + (REDRAW if self._live else self._pause)
        if self._live is None:
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self._console.print(text(f"{progress.stage}: {summary(progress)}"))
            return
        line = Table.grid(padding=(0, 1))
        bar = ProgressBar(progress.total, progress.finished, max(self._console.width - 80, 10))
        line.add_row(text(progress.stage, "bold"), bar, text(summary(progress)))
        self._live.start()
        self._live.update(line, refresh=True)

    def _tell_new_failures(self, progress: RunProgress) -> None:
        """Each kind of failure once, as it happens, so that a user can stop a doomed run."""
        for trial, outcome in progress.failures[self._failures :]:
            kind = kind_of(outcome.status, outcome.error)
            if kind in self._kinds or len(self._kinds) >= FAILURES_SHOWN:
                continue
            self._kinds.add(kind)
            told = f"{outcome.status}: {spell_settings(trial.settings)}: {outcome.error}"
            self._console.print(text(told, "red"))
            if path := progress.study.path:
                log = short_path(Layout.beside(path).log(trial.id))
                self._console.print(text(f"  log: {log}"), soft_wrap=True)
        self._failures = len(progress.failures)
