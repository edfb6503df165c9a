"""What a report takes from a study's own files: its question, its design and its text."""

import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from doe_ml.campaign.state import StudyState
from doe_ml.secrets import masked
from doe_ml.store.paths import Layout
from doe_ml.study.file.source import read_source
from doe_ml.study.levels import Settings, identity
from doe_ml.study.study import Study

# Plain words only: any other comment might be a secret that was switched off.
_QUESTION = re.compile(r"# *((?:[^\W_][\w'-]{0,19},? ){2,30}[\w'-]{1,20}\?)(?!\S)")


@dataclass(frozen=True)
class Origin:
    study: Study
    design: str  # the family's name
    points: int
    question: str | None  # with which the file's first comment opens
    text: str | None  # the file without its comments and secrets; a mapping has none
    winners_files: list[tuple[Settings, Path]]  # one trial's folder in each context


def read_origin(study: Study, winner: Settings) -> Origin:
    state = StudyState(study)
    design = state.design
    question, text, folders = None, None, []
    if study.path:
        text = _dump(masked(read_source(study.path)[0]))
        opening = _QUESTION.match(study.path.read_text("utf-8-sig", errors="replace"))
        question = opening[1] if opening else None
        layout, wanted = Layout.beside(study.path), [*map(identity, study.space.cross([winner]))]
        found = {
            key: (trial.settings, layout.files(trial.id))
            for trial in sorted(state.trials(), key=lambda one: -one.replicate)
            if (key := identity(trial.settings)) in wanted
            if trial.id in state.outcomes and state.outcomes[trial.id].status == "done"
        }
        folders = [found[key] for key in wanted if key in found]
    return Origin(study, design.type, len(design.points), question, text, folders)


def _dump(data: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 100
    yaml.dump(data, text := StringIO())
    return text.getvalue()
