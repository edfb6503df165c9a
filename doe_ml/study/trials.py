"""Trials and outcomes as values. Workers import this, so it needs no heavy package."""

from base64 import b32encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Literal, TypeAlias

from doe_ml.study.levels import Settings, identity

Stage: TypeAlias = Literal["design", "refine", "probe", "confirm"]
Ending: TypeAlias = Literal["done", "failed", "timeout", "crashed"]
Stamp: TypeAlias = tuple[int, int]  # when a file last changed, in nanoseconds, and its size


@dataclass(frozen=True, slots=True)
class Trial:
    """One training run. `settings` holds the factors that exist, without the fixed settings."""

    id: str
    stage: Stage
    replicate: int
    seed: int
    settings: Settings


@dataclass(frozen=True, slots=True)
class PastTrial:
    """A trial that an earlier version of the study ran. `settings` has the fixed ones too."""

    id: str
    seed: int
    settings: Settings


@dataclass(frozen=True, slots=True)
class FileUse:
    """The files that a trial used, each as it was when first met."""

    started: int  # in nanoseconds
    read: dict[str, Stamp] = field(default_factory=dict)
    # On a command line or in a shell script, and so perhaps read.
    named: dict[str, Stamp] = field(default_factory=dict)
    opened: dict[str, Stamp] = field(default_factory=dict)  # while it ran, by whichever process
    written: set[str] = field(default_factory=set)
    writable: set[str] = field(default_factory=set)  # opened so that it may write them unseen
    listed: set[str] = field(default_factory=set)  # patterns, such as `data/*.csv`


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a trial ended. It is `done` only if the objective is a finite number."""

    status: Ending
    metrics: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    seconds: float | None = None
    files: FileUse | None = field(default=None, compare=False, repr=False)  # on its way to the run


def trial_id(settings: Settings, fixed: Settings, seed: int) -> str:
    """A trial is its typed settings, the fixed ones included, and its seed. Stores rely on this."""
    digest = blake2b(identity([{**fixed, **settings}, seed]).encode(), digest_size=10).digest()
    return "t" + b32encode(digest)[:12].decode().lower()  # the t keeps it text in a spreadsheet


def derive_seed(*parts: object) -> int:
    """A seed that every library accepts, the same on any machine and in any release."""
    digest = blake2b(identity(parts).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1
