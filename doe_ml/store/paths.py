"""Where a study's files are. Every path in `NAME.doe/` comes from here."""

from dataclasses import dataclass
from pathlib import Path

from doe_ml.errors import StoreError

STUDY_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Layout:
    folder: Path

    @classmethod
    def beside(cls, study_file: Path) -> "Layout":
        """Raises `StoreError` where two study files would share the store."""
        own = study_file.resolve()
        layout = cls(own.with_suffix(".doe"))
        if others := [path for path in layout.owners if path.resolve() != own]:
            raise StoreError(
                f"{study_file}: {others[0].name} lies beside it, and both would keep their results "
                f"in {layout.folder.name}. Rename one. Stored results stay with the other."
            )
        return layout

    @property
    def owners(self) -> list[Path]:
        """The study files that this store belongs to by its name."""
        paths = (self.folder.with_suffix(suffix) for suffix in STUDY_SUFFIXES)
        return [path for path in paths if path.is_file()]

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
    def scrubbed(self) -> Path:
        """An empty file that says that the logs have been masked, so that they are read once."""
        return self.folder / "scrubbed"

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

    @property
    def logs(self) -> Path:
        return self.folder / "logs"

    def log(self, trial: str) -> Path:
        return self.folder.joinpath("logs", f"{trial}.log")

    def files(self, trial: str) -> Path:
        """The folder for a trial's own files."""
        return self.folder.joinpath("trials", trial)
