"""Which tool wrote a file or a table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from doe_ml.errors import TableError
from doe_ml.tables.read import file
from doe_ml.tables.tools import ax, doe_export, mlflow, optuna, ray, scikit_learn, wandb
from doe_ml.tables.tools.optuna_database import is_database, read_database
from doe_ml.tables.tools.optuna_journal import is_journal, read_journal
from doe_ml.tables.tools.ray_console import console_frame, is_console
from doe_ml.tables.tools.ray_folder import folder_frame
from doe_ml.tables.tools.source import Reader, Request, SourceTable, find_response

READERS: tuple[Reader, ...] = (
    doe_export.read,
    optuna.read,
    scikit_learn.read,
    mlflow.read_search,
    mlflow.read_download,
    ax.read,
    wandb.read_api,
    ray.read_frame,
    ray.read_console,
    wandb.read_download,
)


def recognise(frame: pd.DataFrame, request: Request) -> SourceTable:
    """The table as the first reader that knows it gives it, or else as it stands."""
    found = next(filter(None, (read(frame, request) for read in READERS)), None)
    return found or SourceTable(frame, find_response(frame, request.response))


def open_table(path: Path, must_have: Sequence[str], study: str | None) -> pd.DataFrame:
    """Like `read_table`, but also for the files and folders that tools keep for themselves."""
    data = b"" if path.is_dir() else file.contents(path)
    if is_database(data):
        return optuna.study_frame(read_database(path, data), study)
    if is_journal(data):
        return optuna.study_frame(read_journal(data), study)
    if study is not None:
        raise TableError("--study picks from Optuna's database or journal, and this is neither.")
    if path.is_dir():
        return folder_frame(path)
    return console_frame(data) if is_console(data) else file.parse(data, must_have)
