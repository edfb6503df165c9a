"""Trials for another scheduler to run, and their results back: `doe ask` and `doe tell`."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from doe_ml.campaign.notices import check_renamed
from doe_ml.campaign.state import StudyState, open_study
from doe_ml.errors import DoeError, TableError
from doe_ml.outputs import TableLedger
from doe_ml.store.reader import UNSCORED, judged
from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome, Trial

if TYPE_CHECKING:
    from pandas import DataFrame

    from doe_ml.tables.tell import ToldRow

FAULTS_SHOWN = 8
SAME = 1e-9  # a spreadsheet keeps 15 digits


@dataclass(frozen=True)
class Receipt:
    """What became of a table's rows, and what the study still needs."""

    stored: int
    failed: int  # of those stored
    known: int  # told before
    blank: int  # no result yet
    pending: int  # 0 once the study is finished
    notes: tuple[str, ...] = ()
    replaced: int = 0  # of those stored


def ask_study(
    study: Study, retry_failed: bool = False, notify: Callable[[str], object] = lambda notice: None
) -> list[Trial]:
    """The trials that have no result yet, which are the same until results are told."""
    with _opened(study, notify) as state:
        return _exchange(state, (), _failed(state) if retry_failed else ())


def tell_study(study: Study, table: "Path | DataFrame", correct: bool = False) -> Receipt:
    """Store all of a table's new results, or none: one that is unknown or conflicts is refused.

    With `correct`, a result that conflicts with the store takes the place of the stored one.
    """
    from doe_ml.tables.tell import read_told_rows

    rows, notes = read_told_rows(table, study)
    ended = [row for row in rows if row.outcome]
    notices: list[str] = []
    with _opened(study, notices.append) as state:
        trials = {trial.id: trial for trial in state.trials()}
        if faults := list(_faults(rows, trials, state.outcomes, study, correct)):
            more = [f"and {len(faults) - FAULTS_SHOWN:,} more."] * (len(faults) > FAULTS_SHOWN)
            head = f"{table if isinstance(table, Path) else 'the table'} was refused"
            lines = [f"{head}, and nothing of it was stored.", *faults[:FAULTS_SHOWN], *more]
            lines += notices
            raise TableError("\n  ".join(lines))
        new: dict[str, tuple[Trial, Outcome, str | None]] = {}
        corrected = set()
        for row in ended:
            name, known = row.trial, state.outcomes.get(row.trial)
            if name in trials and (outcome := _news(row, known, study)):
                if known and _difference(outcome, known, study):
                    corrected.add(name)
                new[name], state.outcomes[name] = (trials[name], outcome, row.host), outcome
        pending = _exchange(state, new.values(), (), corrected)
        if isinstance(table, Path) and state.store and not notes and all(r.whole for r in rows):
            TableLedger(state.store.layout.outputs).release(table)
        return Receipt(
            stored=len(new),
            failed=sum(state.outcomes[name].status != "done" for name in new),
            known=len(ended) - len(new),
            blank=sum(row.trial not in state.outcomes for row in rows),
            pending=len(pending),
            notes=(*notices, *notes),
            replaced=len(corrected),
        )


def _opened(study: Study, notify: Callable[[str], object]) -> AbstractContextManager[StudyState]:
    if study.path is None:
        raise DoeError("ask and tell keep results beside the study's file. Give its path.")
    check_renamed(study, "move that folder away", notify)
    return open_study(study, short=True)


def _failed(state: StudyState) -> list[str]:
    ended = (trial.id for trial in state.trials() if trial.id in state.outcomes)
    return [trial for trial in ended if state.outcomes[trial].status != "done"]


def _exchange(
    state: StudyState,
    told: Collection[tuple[Trial, Outcome, str | None]],
    again: Sequence[str],
    corrected: Collection[str] = (),
) -> list[Trial]:
    """Store the told results, each with its host, and give the trials that are then pending."""
    store = state.store
    assert store, "a study from a file has one"
    # The code of the last `doe run` is handed on, so that the next one still notices an edit.
    state.begin(last.code if (last := store.last_run()) else {}, again, runs_trials=False)
    store.record_all(told, corrected)
    step = state.advance()
    store.end("waiting" if step.pending else "finished", step.stopped)
    if not step.pending and len(failed := _failed(state)) == len(state.trials()):
        raise DoeError(
            f"all {len(failed):,} trials failed, so the study cannot go on. The failures are "
            "stored: `doe status` shows them, and `doe ask --retry-failed` gives them again."
        )
    return step.pending


def _faults(
    rows: Sequence["ToldRow"],
    trials: Mapping[str, Trial],
    stored: Mapping[str, Outcome],
    study: Study,
    correct: bool,
) -> Iterator[str]:
    first: dict[str, ToldRow] = {}
    for row in rows:
        name, told, where = row.trial, row.outcome, f"row {row.row}"
        if name not in trials and name not in stored:
            yield f"{where}: {name} is not a trial of this study. Was it edited since `doe ask`?"
        elif name in trials and (problem := row.contradiction(trials[name], study)):
            yield f"{where}: {problem}. Mend the row, or drop the column if saving has changed it."
        elif told:
            earlier = first.setdefault(name, row)
            if name in stored and (difference := _difference(told, stored[name], study)):
                if name not in trials:
                    yield f"{where}: {name} has {difference} in the store, and has left the study."
                elif not correct:
                    yield f"{where}: {name} has {difference} in the store. --replace corrects it."
            if difference := _difference(told, earlier.outcome or told, study):
                yield f"{where}: {name} has {difference} in row {earlier.row}."
    done = [r.outcome for r in rows if r.outcome and r.outcome.status == "done"]
    earlier_results = [stored[r.trial] for r in rows if r.trial in stored]
    known = {name for outcome in done + earlier_results for name in outcome.metrics}
    for metric in sorted({rule.metric for rule in study.require} - known if done else ()):
        yield f"no row has a number for {metric}, which the study requires. Add that column."


def _news(row: "ToldRow", known: Outcome | None, study: Study) -> Outcome | None:
    """The result to store: a first one, a correction, or a known one that has gained a metric."""
    told = row.outcome and judged(row.outcome, study.metric)
    if not (told and known):
        return told
    if _difference(told, known, study):
        kept = known.metrics if told.status == known.status else {}
        seconds = known.seconds if told.seconds is None else told.seconds
        return replace(told, metrics={**kept, **told.metrics}, seconds=seconds)
    if told.metrics.keys() <= known.metrics.keys():
        return None
    return judged(replace(known, metrics={**told.metrics, **known.metrics}), study.metric)


def _difference(told: Outcome, other: Outcome, study: Study) -> str | None:
    told, other = judged(told, study.metric), judged(other, study.metric)
    # A result from before the objective was edited may gain the new one.
    gains = told.status == "done" and (other.error or "").startswith(UNSCORED)
    if told.status != other.status and not gains:
        return f"the status {told.status} here, but {other.status}"
    for name, value in told.metrics.items():
        known = other.metrics.get(name, value)
        if not (math.isclose(value, known, rel_tol=SAME) or str(value) == str(known)):
            return f"{name} {value} here, but {known}"
    return None
