"""The shape of a study file. Its JSON Schema is made from these classes."""

import re
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from doe_ml.study.file.slurm_time import limit_seconds, slurm_seconds
from doe_ml.study.space import MAX_TRIALS, Role

DesignType: TypeAlias = Literal[
    "auto", "ofat", "factorial", "fractional", "plackett_burman", "definitive", "ccd",
    "box_behnken", "optimal", "sobol", "latin_hypercube",
]  # fmt: skip

MAX_FACTORS = 200
Count = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]
Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]


def _optional(description: str, **limits: Any) -> Any:
    return Field(default=None, description=description, **limits)


class Section(BaseModel):
    # Strict, or `replicates: true` would count as 1 and `.nan` as a bound.
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)


class DomainSection(Section):
    levels: list[Any] | None = _optional("The values to try.", min_length=1)
    low: float | None = _optional("The lower end of a range.")
    high: float | None = _optional("The upper end of a range.")
    log: bool | None = _optional("Spread and model the values on a log scale.")
    integer: bool | None = _optional("Take only whole numbers from the range.")
    categorical: bool | None = _optional("The listed numbers are only labels.")
    when: dict[str, Any] = Field(
        default={}, description="Exists only at these levels of other factors."
    )


class FactorSection(DomainSection):
    role: Role | None = _optional("tune, context (never chosen) or compare.")
    cases: list[DomainSection] | None = _optional(
        "Another range or list for each branch.", min_length=1
    )


class DesignSection(Section):
    type: DesignType = "auto"
    levels: int | None = _optional("Levels taken from each range.", ge=2, le=1000)
    resolution: int | None = _optional("Of a fractional design.", ge=3, le=8)
    runs: Count | None = _optional("Design points, before replicates and contexts.")
    terms: list[str] | None = _optional("What an optimal design must estimate.")


class RefineSection(Section):
    method: Literal["kriging", "quadratic"] = "kriging"
    batch: int = Field(default=1, ge=1, le=1000, description="Candidates in a round.")
    patience: Count | None = _optional("Rounds without gain before it stops.")
    tolerance: float | None = _optional("The least gain; default: margin.", ge=0)


def _size(given: Any) -> str:
    if isinstance(given, str) and re.fullmatch(r"(?i)\d+(\.\d+)? ?[mgt](i?b)?", given):
        return given
    raise PydanticCustomError("size", "must be a size with its unit, such as 16GB")


def _walltime(given: Any) -> str:
    if type(given) in (int, str) and slurm_seconds(str(given)) is not None:
        return str(given)
    raise PydanticCustomError("time", "must be minutes, or a time such as 04:00:00 or 2-00:00:00")


def _digits(given: Any) -> Any:
    return str(given) if type(given) is int else given


_Size = Annotated[str, BeforeValidator(_size)]
_Walltime = Annotated[str, BeforeValidator(_walltime, json_schema_input_type=str | int)]
_Label = Annotated[Line, BeforeValidator(_digits, json_schema_input_type=Line | int)]


class ClusterSection(Section):
    """Keys that dask-jobqueue has too bear its names."""

    type: Literal["slurm"] = "slurm"
    jobs: int = Field(default=1, ge=1, le=1024, description="The most at once; one trial in each.")
    cores: int = Field(default=1, ge=1, description="For each job.")
    memory: _Size | None = _optional("For each job: 16GB.")
    gpus: int = Field(default=0, ge=0, description="For each job.")
    queue: _Label | None = _optional("The partition.")
    account: _Label | None = None
    walltime: _Walltime | None = _optional("A job's limit: minutes, or as in 04:00:00.")
    interface: Line | None = _optional("The network that the nodes share; default: loopback only.")
    scheduler_interface: Line | None = _optional("That network's name here, if it differs.")
    python: Line | None = _optional("On the nodes; default: this one's path.")
    job_extra_directives: list[Line] = Field(default=[], description="More options for sbatch.")
    job_script_prologue: list[str] = Field(default=[], description="Shell lines that start a job.")

    @field_validator("job_extra_directives")
    @classmethod
    def _one_kind_of_memory(cls, directives: list[str], info: ValidationInfo) -> list[str]:
        if info.data.get("memory") and (other := re.search(r"--mem-per-\w+", " ".join(directives))):
            raise PydanticCustomError(
                "memory", f"has {other[0]}, which Slurm refuses beside `memory`. Keep one of them"
            )
        return directives


def _short_for(key: str, kind: type, section: Any, short: Any) -> BeforeValidator:
    """Lets a bare value stand for a section that has only `key`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, kind) else value,
        json_schema_input_type=section | short,
    )


_Factor = Annotated[FactorSection, _short_for("levels", list, FactorSection, list[Any])]
_Design = Annotated[DesignSection, _short_for("type", str, DesignSection, DesignType)]
_Runner = Annotated[dict[str, Any], _short_for("type", str, dict[str, Any], str)]
_Refine = Annotated[
    RefineSection | None,
    BeforeValidator(
        lambda value: ({} if value else None) if isinstance(value, bool) else value,
        json_schema_input_type=RefineSection | bool,
    ),
]


class StudyFile(Section):
    """A study for doe: the factors to vary, the metric to improve, and how to run a trial."""

    factors: dict[Name, _Factor] = Field(min_length=1, max_length=MAX_FACTORS)
    maximize: Name | None = _optional("The metric to raise.")
    minimize: Name | None = _optional("The metric to lower.")
    runner: _Runner | None = _optional("What runs a trial: `type`, and its options.")
    baseline: dict[str, Any] = Field(
        default={}, description="Today's settings, to compare against."
    )
    fixed: dict[str, Any] = Field(default={}, description="Settings given to every trial.")
    constraints: list[str] = Field(
        default=[], max_length=200, description="Rules that each trial meets."
    )
    require: list[str] = Field(
        default=[], max_length=50, description="Bounds on other metrics, which the winner meets."
    )
    design: _Design = DesignSection()
    replicates: Count | None = _optional("Paired seeds at each point; default 1.")
    seeds: list[Seed] | None = _optional("The seeds themselves.", min_length=1)
    budget: Count | None = _optional("The most trials, all stages together.")
    refine: _Refine = _optional("Default: true with a budget and a numeric factor.")
    probe: bool | None = _optional("Move each factor from the best. Default: true if it refines.")
    confirm: int | None = _optional("Fresh seeds for the winner.", ge=0, le=10_000)
    margin: float | None = _optional("The smallest change worth having.", gt=0)
    timeout: float | None = _optional("Seconds that a trial may take.", gt=0)
    cluster: ClusterSection | None = _optional("Run the trials on Slurm.")
    seed: int = Field(
        default=0, ge=0, description="Decides the design, the run order and the seeds."
    )
    test_fraction: float | None = _optional(
        "The test share, where each seed re-splits one data set.", gt=0, lt=1
    )
    aggregate: Literal["mean", "rank"] = Field(
        default="mean", description="Over the context levels."
    )

    @field_validator("cluster")
    @classmethod
    def _outlasts_a_trial(
        cls, cluster: ClusterSection | None, info: ValidationInfo
    ) -> ClusterSection | None:
        timeout, walltime = info.data.get("timeout"), cluster and cluster.walltime
        if timeout and walltime and timeout > (limit := limit_seconds(walltime)):
            raise PydanticCustomError(
                "walltime",
                f"has a walltime of {limit:,.0f} s, so its jobs would end before the timeout of "
                f"{timeout:,g} s. Raise the walltime, or lower the timeout",
            )
        return cluster
