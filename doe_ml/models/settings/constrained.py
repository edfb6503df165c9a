"""What can be varied. This imports no JAX, so that a study is checked quickly."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

Direction: TypeAlias = Literal["increasing", "decreasing", "free"]
Task: TypeAlias = Literal["regression", "classification"]
Interpolation: TypeAlias = Literal["multilinear", "simplex"]
Embedding: TypeAlias = Literal["linear", "relu", "softplus", "clamped"]

VALIDATION = 0.2  # of the training rows


class Settings(BaseModel):
    """A setting that does not apply to the chosen model has no effect."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)

    model: Literal["lattice", "mlp", "dln", "smm"] = "lattice"
    enforce: bool = True
    directions: Literal["given", "flipped"] = "given"

    knots: int = Field(default=8, ge=2, le=256)
    lattices: int = Field(default=8, ge=1, le=1024)
    lattice_dim: int = Field(default=4, ge=1, le=8)
    interpolation: Interpolation = "multilinear"
    width: int = Field(default=32, ge=1, le=4096)
    depth: int = Field(default=2, ge=1, le=32)
    groups: int = Field(default=6, ge=1, le=256)

    mono_weight: float = Field(default=0.0, ge=0)
    mono_form: Literal["per_feature", "divergence"] = "per_feature"
    penalty_points: Literal["mixed", "data"] = "mixed"
    smooth_weight: float = Field(default=0.0, ge=0)

    output: Literal["linear", "softplus", "relu"] = "linear"
    embedding: Embedding = "linear"

    lr: float = Field(default=0.01, gt=0)
    steps: int = Field(default=1000, ge=1, le=100_000_000)
    batch: int = Field(default=64, ge=1, le=65_536)
