"""Optuna's journal file: a line of JSON for each operation, replayed as Optuna does."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from doe_ml.errors import TableError
from doe_ml.tables.read.formats import decode, json_lines
from doe_ml.tables.tools.optuna import METRIC_NAMES, StoredStudy, StoredTrial

_STATES = ("RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING")
_DIRECTIONS = ("not_set", "minimize", "maximize")


class _Operation(IntEnum):
    CREATE_STUDY = 0
    DELETE_STUDY = 1
    STUDY_SYSTEM_ATTRIBUTE = 3
    CREATE_TRIAL = 4
    PARAMETER = 5
    STATE = 6
    INTERMEDIATE_VALUE = 7
    USER_ATTRIBUTE = 8
    SYSTEM_ATTRIBUTE = 9


def is_journal(data: bytes) -> bool:
    return b'{"op_code"' in data[:100].replace(b"\0", b"")  # also in UTF-16


def read_journal(data: bytes) -> list[StoredStudy]:
    replay = _Replay()
    for line, entry in json_lines(decode(data), growing=True):
        try:
            replay.apply(entry)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise TableError(
                f"line {line} is no operation of Optuna's journal ({error!r}). "
                "A table will do, such as `study.trials_dataframe()`."
            ) from None
    return [study for study in replay.studies if study]


@dataclass
class _Replay:
    """Ids count the operations that took effect. Workers race, so some take none."""

    studies: list[StoredStudy | None] = field(default_factory=list)  # None once deleted
    trials: list[StoredTrial] = field(default_factory=list)

    def apply(self, entry: dict[str, Any]) -> None:
        code = entry["op_code"]
        if code == _Operation.CREATE_STUDY:
            if all(study.name != entry["study_name"] for study in self.studies if study):
                directions = [_DIRECTIONS[at] for at in entry["directions"]]
                self.studies.append(StoredStudy(entry["study_name"], directions))
        elif "trial_id" in entry:
            if (trial := self.trials[entry["trial_id"]]).state in ("RUNNING", "WAITING"):
                _update(trial, entry)
        elif "study_id" not in entry or not (study := self.studies[entry["study_id"]]):
            return
        elif code == _Operation.DELETE_STUDY:
            self.studies[entry["study_id"]] = None
        elif code == _Operation.STUDY_SYSTEM_ATTRIBUTE:
            study.metric_names = entry["system_attr"].get(METRIC_NAMES, study.metric_names)
        elif code == _Operation.CREATE_TRIAL:
            self.trials.append(_created(entry))
            study.trials.append(self.trials[-1])


def _created(entry: dict[str, Any]) -> StoredTrial:
    """A new trial, which `add_trial` gives all its contents at once."""
    trial = StoredTrial(_STATES[entry.get("state", 0)])
    trial.values = dict(enumerate(entry.get("values") or [entry.get("value")]))
    trial.curve = {int(at): float(x) for at, x in entry.get("intermediate_values", {}).items()}
    for name, stored in entry.get("params", {}).items():
        trial.set_parameter(name, stored, entry["distributions"][name])
    for owner in ("user_attrs", "system_attrs"):
        trial.cells |= {f"{owner}_{name}": x for name, x in entry.get(owner, {}).items()}
    return trial


def _update(trial: StoredTrial, entry: dict[str, Any]) -> None:
    match entry["op_code"]:
        case _Operation.PARAMETER:
            stored = entry["param_value_internal"]
            trial.set_parameter(entry["param_name"], stored, entry["distribution"])
        case _Operation.STATE:
            trial.state = _STATES[entry["state"]]
            trial.values |= enumerate(entry["values"] or ())
        case _Operation.INTERMEDIATE_VALUE:
            trial.curve[int(entry["step"])] = float(entry["intermediate_value"])
        case _Operation.USER_ATTRIBUTE | _Operation.SYSTEM_ATTRIBUTE:
            owner = "user_attr" if "user_attr" in entry else "system_attr"
            trial.cells |= {f"{owner}s_{name}": x for name, x in entry[owner].items()}
