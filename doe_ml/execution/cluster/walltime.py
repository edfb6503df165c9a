"""How long each Slurm job has left, so that no trial starts on a job that would end under it."""

import time
from dataclasses import dataclass, field

FRESH = 10  # seconds for which a new job takes any trial, as no other job would last longer
SLACK = 5  # seconds by which Slurm's clock and ours may differ


@dataclass(frozen=True)
class Walltime:
    """A job's limit as Slurm spells it, and the seconds that it had left at the time `seen`."""

    limit: str
    left: float
    seen: float = field(default_factory=time.monotonic)

    def allows(self, seconds: float) -> bool:
        """Whether a trial that may take so long should start on the job now."""
        age = time.monotonic() - self.seen
        return age < FRESH or seconds + SLACK < self.left - age

    @property
    def reached(self) -> bool:
        return time.monotonic() - self.seen > self.left - SLACK
