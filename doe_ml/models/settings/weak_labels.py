"""How to learn, and from how poor a set of labels. Importing this loads neither JAX nor NumPy."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

Method: TypeAlias = Literal[
    "supervised", "pseudo_label", "entropy", "consistency", "teacher",
    "logistic", "self_training", "graph", "projection", "metric", "mixture",
]  # fmt: skip
LossName: TypeAlias = Literal["ce", "mae", "nce", "rce", "nce_rce", "gce"]
NoiseKind: TypeAlias = Literal["symmetric", "pair"]
ShiftKind: TypeAlias = Literal["imbalance", "offset", "foreign"]

_NET = ("loss", "q", "a", "b", "steps", "lr", "batch", "width")

SETTINGS_OF: dict[Method, tuple[str, ...]] = {
    "supervised": _NET,
    "pseudo_label": (*_NET, "weight", "threshold"),
    "entropy": (*_NET, "weight"),
    "consistency": (*_NET, "weight", "radius"),
    "teacher": (*_NET, "C"),
    "logistic": ("C",),
    "self_training": ("C", "threshold"),
    "graph": ("neighbours", "alpha", "C"),  # C is its control's
    "projection": ("projection", "components", "neighbours", "C"),
    "metric": ("pretrain", "adapt"),
    "mixture": ("rounds", "shrinkage"),
}


class _Settings(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)


class Learner(_Settings):
    """A method, with the settings of all methods. `SETTINGS_OF` says which of them it reads."""

    method: Method = "supervised"
    loss: LossName = "ce"
    q: float = Field(default=0.7, ge=1e-6, le=1)
    a: float = Field(default=1, ge=0)
    b: float = Field(default=1, ge=0)
    steps: int = Field(default=1000, ge=1, le=10_000_000)
    lr: float = Field(default=0.003, gt=0)
    batch: int = Field(default=64, ge=1, le=65_536)
    width: int = Field(default=64, ge=1, le=8192)
    weight: float | None = Field(default=None, ge=0)  # None: 0.3 for entropy, else 1
    threshold: float | None = Field(default=None, ge=0, le=1)  # None: 0.95, or 0.9 to self-train
    radius: float = Field(default=1, ge=0)
    C: float = Field(default=10, gt=0)
    neighbours: int = Field(default=10, ge=2, le=1000)
    alpha: float = Field(default=0.9, gt=0, lt=1)
    projection: Literal["isomap", "pca"] = "isomap"
    components: int = Field(default=10, ge=1)
    pretrain: bool = True
    adapt: Literal["none", "select", "full"] = "none"
    rounds: int = Field(default=20, ge=0, le=10_000)
    shrinkage: float = Field(default=0.3, gt=0)

    def control(self) -> "Learner":
        """The same learner without the idea under test. A control is its own control."""
        changes: dict[str, object]
        match self.method:
            case "supervised" | "pseudo_label" | "entropy" | "consistency":
                changes = {"method": "supervised"}
            case "logistic" | "self_training" | "graph" | "projection":
                changes = {"method": "logistic"}
            case "teacher":
                changes = {"loss": "ce"}
            case "metric":
                changes = {"pretrain": False, "adapt": "none"}
            case "mixture":
                changes = {"rounds": 0}
        return self.model_copy(update=changes).essentials()

    def essentials(self) -> "Learner":
        """Reset the settings that the method ignores, so that like learners compare equal."""
        return Learner(**self.model_dump(include={"method", *SETTINGS_OF[self.method]}))


class Scenario(_Settings):
    """How few and how wrong the labels are, and how far the pool is from the rows to predict."""

    labels: float | None = Field(default=None, gt=0)  # a count or, up to 1, a fraction
    validation: float = Field(default=0, ge=0, lt=1)  # the share of the labels that is held out
    pool_fraction: float = Field(default=1, ge=0, le=1)
    noise_rate: float = Field(default=0, ge=0, le=1)
    noise_kind: NoiseKind = "symmetric"
    shift: float = Field(default=0, ge=0)
    shift_kind: ShiftKind = "imbalance"
    overlap: float = Field(default=0.1, ge=0)  # the noise of the two moons
