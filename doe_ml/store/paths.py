"""Where a study's files are. Every path in `NAME.doe/` comes from here."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    folder: Path

    @classmethod
    def beside(cls, study_file: Path) -> "Layout":
        return cls(study_file.resolve().with_suffix(".doe"))

    @property
    def database(self) -> Path:
        return self.folder / "results.sqlite"

    @property
    def spool(self) -> Path:
        """Results that are on their way into the database."""
        return self.folder / "spool.jsonl"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    @property
    def earlier(self) -> Path:
        """What `--restart` has set aside."""
        return self.folder / "earlier"

    @property
    def outputs(self) -> Path:
        """The ledger of the tables that `ask` and `export` have written."""
        return self.folder / "outputs"

    @property
    def jobs(self) -> Path:
        """The logs of a cluster's jobs."""
        return self.folder / "jobs"

    def log(self, trial: str) -> Path:
        return self.folder.joinpath("logs", f"{trial}.log")

    def files(self, trial: str) -> Path:
        """The folder for a trial's own files."""
        return self.folder.joinpath("trials", trial)
