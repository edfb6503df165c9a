"""From a table to a network's inputs, and from its scores to predictions.

All of it is learned from the fitting rows. Inputs are standardised, and decreasing ones are
negated, so that to a network "monotone" always means "never falling".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doe_ml.errors import TableError, suggestion
from doe_ml.models.constrained.objective import Link
from doe_ml.models.constrained.table import Table
from doe_ml.models.metrics import log_loss
from doe_ml.models.settings.constrained import Direction

Floats = NDArray[np.float64]

MAX_INPUTS = 2000
FARTHEST = 1e6  # standard deviations; beyond this, single precision could overflow
SIGNS = {"increasing": 1, "decreasing": -1, "free": 0}


@dataclass(frozen=True)
class Input:
    """One input of a network: a numeric column, or an indicator of a gap or of a category."""

    column: str
    kind: str  # number, gap or category
    label: str = ""  # of a category
    median: float = 0.0  # what fills a gap in a number
    monotone: bool = False
    centre: float = 0.0
    scale: float = 1.0  # multiplies: negative for a decreasing column, and 0 for a constant one

    def read(self, table: Table) -> Floats:
        values, labels = table.column(self.column), table.labels.get(self.column)
        if self.kind == "category":
            if labels is None:  # such as rows whose codes all look like numbers
                return np.asarray(values == _number(self.label), float)
            return np.isin(values, np.flatnonzero(labels == self.label)).astype(float)
        if labels is not None:
            raise TableError(f"{self.column} held numbers in training, but here it holds text.")
        known = np.isfinite(values)
        return (
            (~known).astype(float) if self.kind == "gap" else np.where(known, values, self.median)
        )

    def natural(self, encoded: NDArray[Any]) -> Floats:
        return np.asarray(encoded.astype(float) / self.scale + self.centre)


def learn_inputs(table: Table, monotone: Mapping[str, Direction], flip: bool) -> tuple[Input, ...]:
    """Choose a network's inputs, with their medians and scales, from the fitting rows."""
    check_directions(table, monotone)
    inputs = []
    for name in table.names:
        values = table.column(name)
        if name in table.labels:
            inputs += _categories(name, values, table.labels[name], table.indicators[name])
            continue
        known = np.isfinite(values)
        median = float(np.median(values[known])) if known.any() else 0.0
        filled, sign = np.where(known, values, median), SIGNS[monotone.get(name, "free")]
        scale = ((-sign if flip else sign) or 1) / filled.std() if np.ptp(filled) else 0.0
        inputs.append(Input(name, "number", "", median, bool(sign), filled.mean(), scale))
        if table.indicators[name]:
            inputs.append(_indicator(name, "gap", "", 1 - known.mean()))
    if not inputs:
        raise TableError("no column holds numbers, or a category that occurs twice.")
    if len(inputs) > MAX_INPUTS:
        raise TableError(
            f"the columns give {len(inputs):,} inputs, and the limit is {MAX_INPUTS:,}. Drop some."
        )
    return tuple(inputs)


def check_directions(table: Table, monotone: Mapping[str, Direction]) -> None:
    for name, direction in monotone.items():
        table.column(name)
        if direction not in SIGNS:
            raise TableError(f"{name} cannot be {direction}. {suggestion(direction, SIGNS)}")
        if name in table.labels and direction != "free":
            raise TableError(
                f"{name} holds categories, which have no order, so it cannot be {direction}. "
                "Write its values as numbers."
            )


def encode(inputs: tuple[Input, ...], table: Table) -> NDArray[np.float32]:
    x = np.empty((len(table), len(inputs)), np.float32)
    for index, one in enumerate(inputs):
        x[:, index] = ((one.read(table) - one.centre) * one.scale).clip(-FARTHEST, FARTHEST)
    return x


@dataclass(frozen=True)
class Output:
    """What a score f stands for: a logit, or the target in standard deviations from its mean."""

    kind: str  # logit, or the link of a regression
    mean: float = 0.0
    sd: float = 1.0

    @property
    def classify(self) -> bool:
        return self.kind == "logit"

    @property
    def link(self) -> Link:
        floor = -self.mean / self.sd if self.kind in ("softplus", "relu") else -np.inf
        return Link(floor, self.kind == "softplus")

    def predictions(self, scores: Floats) -> Floats:
        """Turn scores into the target's units, or a classifier's probability of 1."""
        with np.errstate(invalid="ignore"):  # a model that diverged scores NaN
            if self.classify:
                return np.exp(-np.logaddexp(0, -scores))
            values: Floats = self.mean + self.sd * self.link(scores, np)
        return values if self.kind == "linear" else values.clip(0)  # rounding can leave -1e-16

    def loss(self, target: Floats, scores: Floats) -> float:
        if self.classify:
            return log_loss(target, scores)
        return float(np.mean((self.predictions(scores) - target) ** 2))


def learn_output(target: Floats, classify: bool, link: str) -> Output:
    if classify:
        return Output("logit")
    if link != "linear" and target.mean() <= 0:
        raise TableError(
            f"output {link} cannot go below 0, but the target's mean is {target.mean():.3g}. "
            "Use output linear."
        )
    return Output(link, float(target.mean()), float(target.std()) if np.ptp(target) else 1.0)


def _categories(name: str, codes: Floats, labels: NDArray[np.object_], wanted: int) -> list[Input]:
    """A gap, a rare category and a new one all leave every indicator off."""
    counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(labels))
    commonest = np.argsort(-counts, kind="stable")[:wanted]
    shares = np.where(counts > 1, counts / len(codes), 0)  # a single row could only be memorised
    return [_indicator(name, "category", labels[code], shares[code]) for code in commonest]


def _indicator(column: str, kind: str, label: str, share: Any) -> Input:
    # Divided by its standard deviation, a rare indicator would shout down the other inputs.
    return Input(column, kind, label, centre=float(share), scale=float(0 < share < 1))


def _number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return np.nan
