"""Whole studies whose truth is known: every score, penalty and idle factor."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import landscapes
import numpy as np
from generated_tasks import GeneratedTask
from recorded_tasks import GRID, grid_losses, grid_noise
from surrogate_tasks import Factor, Settings
from tuners import study_of

STEPS = 101  # along a range
TROUBLES = ("spikes", "splits", "luck", "tilt")


@dataclass(frozen=True)
class Problem:
    factors: dict[str, Any]  # as in a study file, without the idle ones
    truth: Callable[[Settings], float]  # NaN where training fails
    noise: Callable[[Settings], float]  # the standard deviation of one run
    noise_at_best: float
    run: Callable[[Settings, np.random.Generator], float] | None = None  # else normal noise
    idle: tuple[str, ...] = tuple(landscapes.IDLE)
    goal: str = "maximize"
    trouble: str | None = None

    def study(self, **keys: Any) -> dict[str, Any]:
        return {"factors": self.factors | landscapes.IDLE, self.goal: "y", **keys}

    def train(self, seed: int, **settings: Any) -> float:
        """A seed shifts all its runs by as much as their own noise."""
        own = np.random.default_rng([seed, zlib.crc32(repr(sorted(settings.items())).encode())])
        if self.run:
            return self.run(settings, own)
        shift = np.random.default_rng(seed).normal()
        score = self.truth(settings) + self.noise(settings) * (shift + own.normal())
        match self.trouble:  # in s.d. of the noise
            case "spikes":  # 7% of runs go wrong by chance
                extra = -(own.random() < 0.07) * own.uniform(15, 150)
            case "splits":  # the seed moves all scores alike
                extra = 15 * shift
            case "luck":  # each seed favours one level of an idle category
                extra = 5 * np.random.default_rng([seed, settings["i3"] == "a", 1]).normal()
            case "tilt":  # and here one end of an idle range
                extra = 7 * np.random.default_rng([seed, 2]).normal() * (settings["i1"] - 0.5)
            case _:
                extra = 0
        return score + extra * self.noise_at_best

    def penalty(self, settings: Settings, name: str) -> float:
        """The most that the score worsens along one factor; NaN if training fails on the way."""
        line = [self.truth({**settings, name: level}) for level in self.levels(name)]
        sign = 1 if self.goal == "maximize" else -1
        return float(np.max(sign * (self.truth(settings) - np.array(line)), initial=0))

    def levels(self, name: str) -> list[Any]:
        section = (landscapes.IDLE | self.factors)[name]
        if isinstance(section, list) or "levels" in section:
            return section if isinstance(section, list) else section["levels"]
        span = Factor(name, **{key: value for key, value in section.items() if key != "when"})
        return list(dict.fromkeys(map(span.at, np.linspace(0, 1, STEPS).tolist())))


def landscape(name: str) -> Problem:
    response = getattr(landscapes, name)
    factors = {key: one for key, one in landscapes.FACTORS.items() if key not in landscapes.IDLE}
    unused = {"window": ("wd", "width"), "enabling": ("width",)}.get(name, ())
    return Problem(
        factors,
        lambda settings: float(response(**settings)),
        lambda settings: landscapes.NOISE,
        landscapes.NOISE,
        idle=(*landscapes.IDLE, *unused),
    )


def generated(family: str, index: int) -> Problem:
    """Five factors, and in `branching` a choice of model. Odd ones are noisier where worse."""
    task = GeneratedTask(family, 3 + 18 * index)
    median, best = task.scale
    size = (best - median) * (0.005, 0.01, 0.03)[index % 3]

    def truth(settings: Settings) -> float:
        score = task.accuracy(settings)
        return np.nan if family == "diverging" and score == 0 else score

    def noise(settings: Settings) -> float:
        behind = min((best - task.accuracy(settings)) / (best - median), 1)
        return size * (1 + 2 * behind * (index % 2))

    names, points = [f.name for f in task.factors], np.random.default_rng(0).random((200, 6))
    points = points[:, : len(names)]
    moved = (np.where(np.array(names) == name, points[::-1], points) for name in names)
    same = [np.array_equal(task._truth(one), task._truth(points)) for one in moved]
    unused = [name for name, idle in zip(names, same, strict=True) if idle]
    return Problem(
        study_of(task, 0, 0)["factors"], truth, noise, size, idle=(*landscapes.IDLE, *unused)
    )


def recorded(name: str) -> Problem:
    """Nine factors. A trial is one of four real runs, whose mean is the truth."""
    losses = partial(grid_losses, name)
    return Problem(
        GRID,
        lambda settings: float(losses(settings).mean()),
        lambda settings: float(losses(settings).std(ddof=1)),
        grid_noise(name),
        lambda settings, rng: float(rng.choice(losses(settings))),
        goal="minimize",
    )


LANDSCAPES = ("smooth", "cliff", "plateau", "window", "enabling")
GENERATED = ("training", "branching", "diverging", "bowl", "hills")
SUITES = ("landscapes", "generated", "recorded")


@cache
def problem(suite: str, index: int) -> tuple[str, Problem]:
    """A suite's problems come round in turn. Generated ones never repeat."""
    if suite == "landscapes":
        return (name := LANDSCAPES[index % 5]), landscape(name)
    if suite == "generated":
        return (name := GENERATED[index % 5]), generated(name, index // 5)
    return (name := ("protein", "slice")[index % 2]), recorded(name)
