"""The folder of a Ray Tune experiment. Only its JSON is read, and none of its pickles."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from doe_ml.errors import TableError, listing
from doe_ml.tables.read.file import check_size, contents
from doe_ml.tables.read.formats import check_shape, flattened, json_lines
from doe_ml.tables.tools.ray import PLANNED_ID, STATUS

_REPORTS = "result.json"


def folder_frame(folder: Path) -> pd.DataFrame:
    """A row for each report of each trial, and one for each trial that made none."""
    files = sorted(folder.glob(f"*/{_REPORTS}"))
    if not files:
        inner = sorted({file.parents[1].name for file in folder.glob(f"*/*/{_REPORTS}")})
        raise TableError(
            f"it holds the Ray Tune experiments {listing(inner, limit=40)}. Give the folder of one."
            if inner
            else f"it is a folder, but not a Ray Tune experiment's, whose trials each have a "
            f"{_REPORTS}. Give a table's file or a study's."
        )
    check_size(sum(file.stat().st_size for file in files if file.exists()))
    statuses = _statuses(folder)
    rows = [row for file in files for row in _rows(file, statuses.get(file.parent.name))]
    check_shape(len(rows), len(set().union(*rows)))
    labels = pd.Index([row["trial_id"] for row in rows], name="row")
    return pd.DataFrame(rows, index=labels, dtype=object).infer_objects()


def _rows(file: Path, status: str | None) -> list[dict[str, Any]]:
    try:
        text = contents(file).decode(errors="replace")
        reports = [report for _, report in json_lines(text, growing=True)]
        if not reports and (file := file.with_name("params.json")).exists():
            reports = [{"config": json.loads(contents(file))}]
    except (TableError, ValueError) as error:
        raise TableError(f"{file.parent.name}/{file.name}: {error}") from None
    if reports and reports[-1].get("done") and status != "ERROR":
        status = "TERMINATED"  # the experiment's state is saved only now and then
    status = status or ("ERROR" if file.with_name("error.txt").exists() else "TERMINATED")
    numbered = re.search(PLANNED_ID, file.parent.name)
    own = {"trial_id": numbered[0] if numbered else file.parent.name, "training_iteration": None}
    return [own | flattened(report, "/") | {STATUS: status} for report in reports]


def _statuses(folder: Path) -> dict[str, str]:
    """Each trial's, by the name of its folder. Ray's format is private, so any fault gives none."""
    try:
        state = json.loads(contents(max(folder.glob("experiment_state-*.json"))))
        trials = [json.loads(trial) for trial, _ in state["trial_data"]]
        return {trial["relative_logdir"]: trial["status"] for trial in trials}
    except (TableError, ValueError, LookupError, TypeError):
        return {}
