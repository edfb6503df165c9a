"""What each stage issued, and what it decided. The store keeps rounds as they are, in order.

A round holds points, not trials, so that it follows a study that gains a replicate. The names of
the fields are part of the store's format.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

from doe_ml.results.results import Note
from doe_ml.study.levels import Settings

Stopped: TypeAlias = Literal["no improvement", "budget"]


@dataclass(frozen=True)
class Choice:
    """The winner as a candidate: its settings without the context factors."""

    settings: Settings
    predicted: float | None = None
    stopped: Stopped | None = None
    rivals: tuple[Settings, ...] = ()  # each compared level's own winner
    notes: tuple[Note, ...] = ()
    meets: bool = True  # False: nothing met the requirements, and this came nearest


@dataclass(frozen=True)
class DesignRound:
    stage: ClassVar = "design"
    points: tuple[Settings, ...]  # in every context
    type: str  # the family
    reason: str
    key: str  # a digest of the parts of the study that it was made for
    digest: str  # of the points


@dataclass(frozen=True)
class RefineRound:
    stage: ClassVar = "refine"
    points: tuple[Settings, ...]  # candidates
    fixed: str = ""  # a digest of the fixed settings, and the first seed: whose round it is
    seed: int = 0
    aimed: bool = True  # False where the points only complete a second-order design
    fits: Mapping[str, list[float]] = field(default_factory=dict)  # each arm's hyperparameters
    once: bool = False  # the trials ignore their seed, so each point runs on the first alone


@dataclass(frozen=True)
class ProbeRound:
    stage: ClassVar = "probe"
    points: tuple[Settings, ...]  # candidates: the best, and it with one factor moved
    fixed: str = ""
    seed: int = 0
    repeat: int = 0  # which set of fresh seeds they run on
    once: bool = False


@dataclass(frozen=True)
class ConfirmRound:
    stage: ClassVar = "confirm"
    points: tuple[Settings, ...]  # candidates
    fixed: str
    seed: int
    seeds: int  # the fresh ones that it was run on
    refined: int  # the candidates of the search that it followed
    searched: str  # a digest of that search's trials
    evidence: str  # a digest of all that the choice rested on
    choice: Choice
    once: bool = False


SearchRound: TypeAlias = RefineRound | ProbeRound
Round: TypeAlias = DesignRound | SearchRound | ConfirmRound


def encode_round(one: Round) -> tuple[str, str, str]:
    """The columns `stage`, `points` and `notes` of the store."""
    notes = {name: value for name, value in vars(one).items() if name != "points"}
    if not notes.get("once"):
        notes.pop("once", None)
    if isinstance(one, DesignRound):
        notes["points"] = notes.pop("digest")
    if isinstance(one, ConfirmRound):
        notes["choice"] = vars(one.choice) | {"notes": [[n.code, n.text] for n in one.choice.notes]}
    return one.stage, json.dumps(one.points), json.dumps(notes)


def decode_round(stage: str, points_json: str, notes_json: str) -> Round:
    """The inverse of `encode_round`."""
    points, notes = tuple(json.loads(points_json)), json.loads(notes_json)
    if stage == "design":
        return DesignRound(points, digest=notes.pop("points"), **notes)
    if stage == "refine":
        return RefineRound(points, **notes)
    if stage == "probe":
        return ProbeRound(points, **notes)
    choice = notes.pop("choice")
    choice |= {"rivals": tuple(choice["rivals"]), "notes": tuple(Note(*n) for n in choice["notes"])}
    return ConfirmRound(points, choice=Choice(**choice), **notes)
