"""What can be chosen about a model and its training. The defaults are the authors' own."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from doe_ml.errors import DoeError, suggestion

MAX_HIDDEN_LAYERS = 8


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers and arrays


def _sequence(value: Any) -> Any:
    """Widths may be written `[12, 6]`, `12-6` or, for one layer, `12`."""
    if isinstance(value, str) and re.fullmatch(r"\d+(-\d+)*", value):
        return tuple(map(int, value.split("-")))
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _layer_numbers(value: Any) -> Any:
    match value:
        case "all":
            return tuple(range(MAX_HIDDEN_LAYERS + 1))
        case "none":
            return ()
        case list() | tuple() | str():
            return _sequence(value)
    # A bare 2 could mean the first two layers, or the third.
    raise ValueError("must list layers, counted from 0, such as [0, 1], or be all or none")


Count = Annotated[int, Field(ge=1)]
Widths = Annotated[
    tuple[Annotated[Count, Field(le=1024)], ...],
    Field(max_length=MAX_HIDDEN_LAYERS),
    BeforeValidator(_sequence),
]
LayerNumbers = Annotated[
    tuple[Annotated[int, Field(ge=0, le=MAX_HIDDEN_LAYERS)], ...], BeforeValidator(_layer_numbers)
]


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)

    model: Literal["karsein", "kan", "dnn"] = "karsein"
    towers: Literal["both", "explicit", "implicit"] = "both"
    join: Literal["sigmoid", "sum"] = "sigmoid"  # logit = explicit + sigmoid(implicit), or the sum
    embedding_dim: Count = Field(default=16, le=512)
    explicit_widths: Widths = (12, 6)
    implicit_widths: Widths | None = None  # the baselines' hidden layers too
    product_layers: LayerNumbers = _layer_numbers("all")
    grid: Count = Field(default=10, le=64)
    degree: Count = Field(default=2, le=5)
    lr: float = Field(default=0.003, gt=0)
    reg: float = Field(default=0.01, ge=0)
    weight_decay: float = Field(default=1e-5, ge=0)
    batch: Count = Field(default=512, le=2**16)
    epochs: Count = Field(default=6, le=10_000)
    vocabulary: Count = 100_000  # the most values of a field that get a vector of their own

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        if self.implicit_widths is not None:
            return self.implicit_widths
        return (32, 32) if self.model == "karsein" else (64, 64)


def read_settings(given: dict[str, Any]) -> Settings:
    """Validate the settings. Raises `DoeError` for the first that is unknown or unfit."""
    try:
        return Settings.model_validate({name: _plain(value) for name, value in given.items()})
    except ValidationError as error:
        fault = error.errors()[0]
    name = str(fault["loc"][0])
    if name not in Settings.model_fields:
        raise DoeError(f"KarSein has no setting {name}. {suggestion(name, Settings.model_fields)}")
    demand = re.sub(r"^(Input|Tuple) should|^Value error, must", "must", fault["msg"])
    if len(fault["loc"]) > 1:
        demand = f"is written like [12, 6] or 12-6, and each number {demand}"
    elif fault["type"] == "int_type":
        demand = "must be a whole number, so a range needs `integer: true`"
    raise DoeError(f"{name} {demand} (got {given[name]!r}).")
